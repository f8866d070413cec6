"""The versions of each utterance that a run needs: itself, its augmented copies, and itself under a condition."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from emotion.config.options import DataOptions
from emotion.data.augment import augmented_copies
from emotion.data.conditions import Condition
from emotion.data.survey import Survey
from emotion.utterance import Utterance


class RowsOfOne(NamedTuple):
    """The rows that stand for one utterance in each split."""

    train: list[int]
    validation: list[int]
    test: list[int]


class Versions:
    def __init__(
        self, originals: Sequence[Utterance], trained: Collection[str], survey: Survey, options: DataOptions
    ) -> None:
        self.utterances: list[Utterance] = []
        self.rows: dict[str, RowsOfOne] = {}
        condition = Condition(options) if options.has_condition else None
        for original in originals:
            seed = survey.content(original.id)[0]
            copies = augmented_copies(original, seed, options) if original.id in trained else []
            versions = [original, *copies]
            if condition and options.noise_side == "both":
                versions = [condition.added_to(version, seed) for version in versions]
            train = [self._add(version) for version in versions]
            if condition and options.noise_side == "test":
                test = [self._add(condition.added_to(original, seed))]
            else:
                test = train[:1]
            self.rows[original.id] = RowsOfOne(train, train[:1], test)

    def rows_of(self, keys: Collection[str], split: str) -> list[int]:
        return [row for key in keys for row in getattr(self.rows[key], split)]

    def _add(self, utterance: Utterance) -> int:
        self.utterances.append(utterance)
        return len(self.utterances) - 1
