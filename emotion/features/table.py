"""The feature values of a fixed list of utterances, and views of them by a model's slots."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor

from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.features.extractor import Extractor, read_values
from emotion.features.padding import batches_by_length
from emotion.media.front_end import FrontEnd
from emotion.utterance import Utterance

MEMORY_BYTES = 2**30  # cached values beyond this are read from disk each time

Slots = dict[str, list[Feature]]
Failures = dict[int, EmotionError]  # by row
Enrolment = Mapping[str | None, dict[str, Tensor]]  # each speaker's mean of each slot, which is taken off its values


class OnDisk(NamedTuple):
    entry: Path
    shape: torch.Size


class Derived(Feature):
    """A feature that is computed from the values of other features."""

    @abstractmethod
    def derive(self, table: "FeatureTable") -> list[Tensor | EmotionError]:
        """Give a value or an error for each row."""

    def __call__(self, utterance: Utterance) -> Tensor:
        table = FeatureTable([utterance], Extractor(FrontEnd(raw=True)))
        table.fill([self])
        return table.value(self, 0)


class FeatureTable:
    """It has a row for each utterance and a column for each feature, which is extracted at most once."""

    def __init__(self, utterances: Sequence[Utterance], extractor: Extractor) -> None:
        self.utterances, self.extractor = utterances, extractor
        self.nbytes = 0
        self._columns: dict[str, dict[int, Tensor | OnDisk | EmotionError]] = {}

    def fill(self, features: Iterable[Feature], show_progress: bool = False) -> Failures:
        """Extract the features, and return the first error of each row that lacks one of them."""
        failures: Failures = {}
        for feature in features:
            if not self.has(feature):
                self._columns[feature.key] = self._extract(feature, show_progress)
            for row, cell in self._columns[feature.key].items():
                if isinstance(cell, EmotionError):
                    failures.setdefault(row, cell)
        return dict(sorted(failures.items()))

    def has(self, feature: Feature) -> bool:
        return feature.key in self._columns

    def describe(self, failures: Failures) -> list[str]:
        return list(dict.fromkeys(f"{self.utterances[row].id}: {error}" for row, error in failures.items()))

    def value(self, feature: Feature, row: int) -> Tensor:
        cell = self._columns[feature.key][row]
        if isinstance(cell, OnDisk):
            stored = read_values(cell.entry)
            cell = next(self.extractor.compute(feature, [self.utterances[row]])) if stored is None else stored
        if isinstance(cell, EmotionError):
            raise cell
        return cell

    def length(self, feature: Feature, row: int) -> int:
        cell = self._columns[feature.key][row]
        assert not isinstance(cell, EmotionError)
        return cell.shape[0]

    def _extract(self, feature: Feature, show_progress: bool) -> dict[int, Tensor | OnDisk | EmotionError]:
        if isinstance(feature, Derived):
            return dict(enumerate(feature.derive(self)))
        column: dict[int, Tensor | OnDisk | EmotionError] = {}
        for row, result in self.extractor.extract(feature, self.utterances, show_progress):
            if isinstance(result, EmotionError):
                column[row] = result
                continue
            self.nbytes += result.values.nbytes
            if result.entry and self.nbytes > MEMORY_BYTES:
                column[row] = OnDisk(result.entry, result.values.shape)
            else:
                column[row] = result.values
        return column


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, with the features of each slot joined."""

    table: FeatureTable
    slots: Slots
    numbers: Sequence[int]
    enrolment: Enrolment = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def utterances(self) -> list[Utterance]:
        return [self.table.utterances[row] for row in self.numbers]

    def only(self, numbers: Sequence[int]) -> Self:
        return replace(self, numbers=numbers)

    def with_slots(self, names: Iterable[str]) -> Self:
        return replace(self, slots={name: self.slots[name] for name in names})

    def values(self, slot: str) -> list[Tensor]:
        features = self.slots[slot]
        joined = [join(slot, features, [self.table.value(f, row) for f in features]) for row in self.numbers]
        if not self.enrolment:
            return joined
        return [values - self.enrolment[u.speaker][slot] for u, values in zip(self.utterances, joined, strict=True)]

    def lengths(self) -> Tensor:
        """Count the frames in each row's longest sequence, or 1 where it has none."""
        sequences = [features[0] for features in self.slots.values() if features[0].sequence]
        return torch.tensor([max((self.table.length(f, row) for f in sequences), default=1) for row in self.numbers])

    def by_length(self, frames: int = 16_384) -> list[Self]:
        """Split the rows into batches of similar lengths."""
        return [self.only(numbers) for numbers in batches_by_length(self.numbers, self.lengths(), frames)]

    def means(self) -> dict[str, Tensor]:
        """Average each slot over the rows, and over time."""
        means = {}
        for slot, features in self.slots.items():
            each = (self.only([row]).values(slot)[0] for row in self.numbers)
            means[slot] = torch.stack([v.mean(dim=0) if features[0].sequence else v for v in each]).mean(dim=0)
        return means

    def speaker_means(self) -> Enrolment:
        by_speaker = defaultdict(list)
        for row, utterance in zip(self.numbers, self.utterances, strict=True):
            by_speaker[utterance.speaker].append(row)
        return {speaker: self.only(numbers).means() for speaker, numbers in by_speaker.items()}

    def enrolled(self, enrolment: Enrolment) -> Self:
        return replace(self, enrolment=enrolment)


def join(slot: str, features: Sequence[Feature], values: list[Tensor]) -> Tensor:
    """Join one utterance's values of the features in a slot."""
    if len(values) == 1:
        return values[0]
    if not features[0].sequence:
        return torch.cat([part.flatten() for part in values])
    lengths = torch.stack([torch.as_tensor(part.shape[0]) for part in values])
    require(lengths.max() - lengths.min() <= 2, f"inputs.{slot} joins sequences of different frame rates.")
    return torch.cat([part[: lengths.min()].flatten(1) for part in values], dim=1)


def features_of(slots: Slots) -> list[Feature]:
    return [feature for features in slots.values() for feature in features]
