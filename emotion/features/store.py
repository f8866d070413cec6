"""The feature values of a list of utterances, each computed at most once."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion import ranks
from emotion.errors import Absent, EmotionError
from emotion.features import cache
from emotion.features.base import Feature
from emotion.files import digest, file_digest
from emotion.progress import progress_bar
from emotion.utterance import Utterance, Values, describe_source

MEMORY_BYTES = 2**30  # cached values beyond this are read from disk each time


class OnDisk(NamedTuple):
    entry: Path
    shape: torch.Size


class Derived(Feature):
    """Computed from other features' values, which the store extracts first."""

    @property
    @abstractmethod
    def parents(self) -> list[Feature]: ...

    @abstractmethod
    def derive(self, store: "FeatureStore", rows: Sequence[int]) -> Tensor: ...

    def __call__(self, utterance: Utterance) -> Tensor:
        store = FeatureStore([utterance], cached=False)
        store.extract(self, [0])
        if store.failures:
            raise store.failures[0]
        return store.value(self, 0)


class FeatureStore:
    """Utterances are known by their row in the list. Those that cannot be read end up in `failures`."""

    def __init__(
        self, utterances: Sequence[Utterance], *, cached: bool = True, enrolment: "FeatureStore | None" = None
    ) -> None:
        self.utterances = list(utterances)
        self.failures: dict[int, EmotionError] = {}
        self.own_clips: dict[int, Sequence[int]] = {}  # for enrolment: the rows that stand for a row's speaker
        self._cached = cached
        self._values: dict[str, dict[int, Tensor | OnDisk]] = {}
        self._digests: dict[Path, str] = {}
        self.nbytes = 0
        self._enrolment = enrolment
        self._means: dict[tuple[str, int], Tensor] = {}

    def add(self, utterance: Utterance) -> int:
        self.utterances.append(utterance)
        return len(self.utterances) - 1

    def extract(self, feature: Feature, rows: Iterable[int], title: str | None = None) -> None:
        values = self._values.setdefault(feature.key, {})
        todo = [row for row in rows if row not in values and row not in self.failures]
        if isinstance(feature, Derived):
            for parent in feature.parents:
                self.extract(parent, todo, title)
            if todo := [row for row in todo if row not in self.failures]:
                for row, value in zip(todo, feature.derive(self, todo), strict=True):
                    self._hold(feature, row, value)
            return
        for row in todo:
            if not self.utterances[row].has(feature.source):
                self.failures[row] = Absent(f"it has no {describe_source(feature.source)}")
        if self._cached and todo and ranks.count() > 1:  # each rank caches a share, and then reads the others'
            self._fill(feature, todo[ranks.rank() :: ranks.count()], title)
            ranks.gathered()
        self._fill(feature, [row for row in todo if row not in values], title)

    def _fill(self, feature: Feature, rows: list[int], title: str | None) -> None:
        entries = self._entries(feature, [row for row in rows if row not in self.failures]) if self._cached else {}
        for row, entry in entries.items():
            if (value := cache.read(entry)) is not None:
                self._hold(feature, row, value, entry)
        todo = [row for row in rows if row not in self._values[feature.key] and row not in self.failures]
        if not todo:
            return
        with progress_bar(title or "", len(todo) if title else 0) as advance:
            for row, result in zip(todo, feature.extract([self.utterances[r] for r in todo]), strict=True):
                advance()
                if isinstance(result, EmotionError):
                    self._fail(feature, row, result)
                elif not np.isfinite((result := torch.as_tensor(result)).numpy()).all():
                    self._fail(feature, row, EmotionError("its features are not finite"))
                else:
                    if row in entries:
                        cache.write(entries[row], result := result.contiguous())
                    self._hold(feature, row, result, entries.get(row))

    def value(self, feature: Feature, row: int) -> Tensor:
        held = self._values[feature.key][row]
        if isinstance(held, Tensor):
            return held
        value = cache.read(held.entry)
        return feature(self.utterances[row]) if value is None else value

    def length(self, feature: Feature, row: int) -> int:
        return self._values[feature.key][row].shape[0]

    def content(self, source: str, row: int) -> str:
        """A hash of what the row's features are made from. A file goes by its bytes: a date can outlive a rewrite."""
        content = self.utterances[row].content(source)
        if isinstance(content, Path):
            if content not in self._digests:
                self._digests[content] = file_digest(content)
            return self._digests[content]
        return digest(hashlib.sha256(content.array.tobytes()).hexdigest() if isinstance(content, Values) else content)

    def speaker_mean(self, feature: Feature, row: int) -> Tensor:
        """Over the enrolment store if there is one, and else over the row's `own_clips`."""
        store = self._enrolment or self
        rows = self.own_clips[row] if store is self else range(len(store.utterances))
        if (feature.key, rows[0]) not in store._means:
            values = (store.value(feature, n) for n in rows)
            store._means[feature.key, rows[0]] = torch.stack(
                [v.mean(0) if feature.sequence else v for v in values]
            ).mean(0)
        return store._means[feature.key, rows[0]]

    def problem(self, row: int) -> str:
        return f"{self.utterances[row].id}: {self.failures[row]}"

    def _fail(self, feature: Feature, row: int, cause: EmotionError) -> None:
        utterance = self.utterances[row]
        file = utterance.content(feature.source)
        named = not isinstance(file, Path) or str(file) == utterance.id or str(file) in str(cause)
        self.failures[row] = cause if named else type(cause)(f"{file}: {cause}")

    def _hold(self, feature: Feature, row: int, value: Tensor, entry: Path | None = None) -> None:
        self.nbytes += value.nbytes
        self._values[feature.key][row] = OnDisk(entry, value.shape) if entry and self.nbytes > MEMORY_BYTES else value

    def _entries(self, feature: Feature, rows: list[int]) -> dict[int, Path]:
        folder, entries = cache.folder(feature.key), {}
        for row in rows:
            utterance = self.utterances[row]
            changes = repr(utterance.perturbations) if utterance.perturbations and feature.source == "audio" else None
            try:
                if not isinstance(utterance.content(feature.source), Values):  # those are in memory already
                    content = self.content(feature.source, row)
                    entries[row] = folder / digest(content, utterance.start, utterance.end, changes)
            except OSError as error:
                self._fail(feature, row, EmotionError(error.strerror))
        return entries
