"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from emotion.corpora.base import Corpus
from emotion.features.inputs import Batch, Inputs
from emotion.options import TrainOptions
from emotion.utterance import Utterance

Columns = dict[str, list[Any]]  # a table with one row per utterance
Scores = dict[str, float | None]  # None where the rows do not define a score


class Examples(NamedTuple):
    """One side of a fold, as a baseline sees it."""

    inputs: Batch  # each slot as flat vectors
    truth: Tensor
    utterances: list[Utterance]

    @property
    def vectors(self) -> Tensor:
        return torch.cat(list(self.inputs.values()), dim=1)


@dataclass
class Task(ABC):
    """A dataclass of JSON-able fields, saved with the model."""

    titles: ClassVar[dict[str, str]]  # the scores to print, the headline first
    unit: ClassVar[str] = ""  # of the printed scores
    shares: ClassVar[tuple[str, ...]] = ()  # the scores that lie between 0 and 1, and are shown as percentages
    any_slot: ClassVar[bool] = False  # whether one input is enough to predict from
    example: ClassVar[str] = "emodb"  # real data to suggest after a run on the demo corpus

    @classmethod  # noqa: B027
    def check(cls, corpus: Corpus) -> None:
        """Refuse a corpus that lacks what the task needs."""

    @classmethod
    @abstractmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], inputs: Inputs, options: TrainOptions) -> Self: ...

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many values a model gives for an utterance."""

    @abstractmethod
    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        """What a batch holds besides the inputs."""

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Batch) -> Tensor: ...

    @abstractmethod
    def decode(self, outputs: Tensor) -> Tensor:
        """From a model's outputs to predictions, which can be averaged over models."""

    def calibrated(self, predictions: Tensor, truth: Tensor) -> Self:
        """With whatever is fitted on the validation side's predictions."""
        return self

    def points(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """For the report's scatter plots: (n, 2) of true and predicted values, by title."""
        return {}

    def record(self) -> dict[str, Any]:
        return {"name": type(self).__name__, **asdict(self)}

    def truth(self, batch: Batch) -> Tensor:
        return batch["target"]

    @abstractmethod
    def monitor(self, predictions: Tensor, truth: Tensor) -> dict[str, float]:
        """Figures for each epoch. The epoch with the lowest "error" is kept."""

    @abstractmethod
    def columns(self, predictions: Tensor, truth: Tensor) -> Columns:
        """The task's part of predictions.csv, from which its scores are computed."""

    @abstractmethod
    def scores(self, columns: Columns) -> Scores: ...

    @abstractmethod
    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        """Predictions for the test side from simple rivals, by name."""

    @abstractmethod
    def describe(self, prediction: Tensor) -> dict[str, Any]:
        """One prediction as a user gets it."""
