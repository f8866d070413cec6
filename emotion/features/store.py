"""The feature values of a list of utterances, each computed at most once."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from emotion.errors import EmotionError, require
from emotion.features import cache
from emotion.features.base import Feature, on_all_cores
from emotion.files import digest, file_digest
from emotion.progress import progress_bar
from emotion.utterance import Utterance

MEMORY_BYTES = 2**30  # cached values beyond this are read from disk each time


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
        require(not store.failures, store.failures.get(0, ""))
        return store.value(self, 0)


class FeatureStore:
    """Utterances are known by their row in the list. Those that cannot be read end up in `failures`."""

    def __init__(
        self, utterances: Sequence[Utterance], *, cached: bool = True, enrolment: "FeatureStore | None" = None
    ) -> None:
        self.utterances = list(utterances)
        self.failures: dict[int, str] = {}
        self.own_clips: dict[int, Sequence[int]] = {}  # for enrolment: the rows that stand for a row's speaker
        self._cached = cached
        self._values: dict[str, dict[int, Tensor | Path]] = {}
        self._digests: dict[Path, str | EmotionError] = {}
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
                values.update(zip(todo, feature.derive(self, todo), strict=True))
            return
        self.failures |= {
            row: f"it has no {feature.source} file" for row in todo if not self.utterances[row].has(feature.source)
        }
        todo = [row for row in todo if row not in self.failures]
        entries = self._entries(feature, todo) if self._cached else {}
        for row, entry in entries.items():
            if (value := cache.read(entry)) is not None:
                values[row] = self._hold(value, entry)
        todo = [row for row in todo if row not in values and row not in self.failures]
        if not todo:
            return
        with progress_bar(title or "", len(todo) if title else 0) as advance:
            for row, result in zip(todo, feature.extract([self.utterances[r] for r in todo]), strict=True):
                advance()
                if isinstance(result, EmotionError):
                    self._fail(feature, row, result)
                elif not result.isfinite().all():
                    self._fail(feature, row, "its features are not finite")
                elif self._cached:
                    cache.write(entries[row], result := result.contiguous())
                    values[row] = self._hold(result, entries[row])
                else:
                    values[row] = result

    def value(self, feature: Feature, row: int) -> Tensor:
        held = self._values[feature.key][row]
        if isinstance(held, Tensor):
            return held
        value = cache.read(held)
        return feature(self.utterances[row]) if value is None else value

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

    def _fail(self, feature: Feature, row: int, cause: object) -> None:
        utterance = self.utterances[row]
        file = getattr(utterance, feature.source)
        self.failures[row] = f"{file}: {cause}" if file and str(file) != utterance.id else str(cause)

    def _hold(self, value: Tensor, entry: Path) -> Tensor | Path:
        self.nbytes += value.nbytes
        return value if self.nbytes <= MEMORY_BYTES else entry

    def _entries(self, feature: Feature, rows: list[int]) -> dict[int, Path]:
        """Cache entries, named by the files' bytes: a name or a date can outlive a rewrite."""
        files = {row: getattr(self.utterances[row], feature.source) for row in rows}
        new = list(set(files.values()) - self._digests.keys())
        self._digests.update(zip(new, on_all_cores(file_digest, new), strict=True))
        folder, entries = cache.folder(feature.key), {}
        for row, file in files.items():
            utterance, content = self.utterances[row], self._digests[file]
            if isinstance(content, EmotionError):
                self._fail(feature, row, content)
            else:
                changes = (
                    repr(utterance.perturbations) if utterance.perturbations and feature.source == "audio" else None
                )
                entries[row] = folder / digest(content, utterance.start, utterance.end, changes)
        return entries
