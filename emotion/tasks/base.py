"""The interface of a task."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from emotion import registry
from emotion.config.options import DataOptions, TrainOptions
from emotion.corpora.base import Corpus
from emotion.errors import EmotionError
from emotion.features.padding import Batch
from emotion.features.preprocessor import Preprocessor
from emotion.features.table import Rows
from emotion.inference.answers import NO_LABELS_TO_CHOOSE, AnswerFormat
from emotion.utterance import Utterance

Columns = dict[str, list[Any]]  # a table with one row per utterance
Scores = dict[str, float | None]  # None where the rows do not define a score


class Examples(NamedTuple):
    """One split of a fold, as a baseline sees it."""

    inputs: Batch  # each slot as flat vectors
    truth: Tensor
    utterances: list[Utterance]

    @property
    def vectors(self) -> Tensor:
        return torch.cat(list(self.inputs.values()), dim=1)


class Bin(NamedTuple):
    """The rows of about one confidence."""

    rows: int
    confidence: float
    accuracy: float


@dataclass
class Task(ABC):
    """A task is a dataclass of JSON-able fields, and is saved with the model."""

    titles: ClassVar[dict[str, str]]  # the scores to print, the headline first
    unit: ClassVar[str] = ""  # of the printed scores
    shares: ClassVar[tuple[str, ...]] = ()  # the scores that lie between 0 and 1, and are shown as percentages
    rankings: ClassVar[tuple[str, ...]] = ()  # the scores that compare rows with each other
    options: ClassVar[tuple[str, ...]] = ()  # those of the loss that it uses
    any_slot: ClassVar[bool] = False  # whether one input is enough to predict from
    example: ClassVar[str] = "emodb"  # real data to suggest after a run on the demo corpus

    # Training

    @classmethod  # noqa: B027
    def check(cls, corpus: Corpus) -> None:
        """Refuse a corpus that lacks what the task needs."""

    @classmethod
    @abstractmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], preprocessor: Preprocessor, options: TrainOptions) -> Self:
        """Make the task from the training split."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many values a model gives for an utterance."""

    @abstractmethod
    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        """Return what a batch holds besides the inputs."""

    def truth(self, batch: Batch) -> Tensor:
        return batch["target"]

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Batch) -> Tensor: ...

    def bounded(self, outputs: Tensor) -> Tensor:
        """Squash a model's outputs into the range of the targets, where they have one."""
        return outputs

    def least_squares(self, truth: Tensor) -> tuple[Tensor, Tensor]:
        """Return the targets and the row weights for a linear model."""
        raise EmotionError(f"{type(self).__name__} cannot be solved by least squares.")

    def least_squares_of(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the same for a batch, which may say more than its truth does."""
        return self.least_squares(self.truth(batch))

    @abstractmethod
    def monitor(self, predictions: Tensor, truth: Tensor) -> dict[str, float]:
        """Give the figures for an epoch. The epoch with the lowest "error" is kept."""

    def calibrated(self, predictions: Tensor, targets: Batch) -> Self:
        """Return the task with whatever it fits on the validation split's predictions."""
        return self

    # Predicting

    @abstractmethod
    def decode(self, outputs: Tensor) -> Tensor:
        """Turn a model's outputs into predictions, which can be averaged over models."""

    @abstractmethod
    def answer_format(self) -> AnswerFormat:
        """Say how a user gets a prediction."""

    def drift(self, first: Tensor, second: Tensor) -> Tensor:
        """Measure how far apart two predictions of each row are, as a share of all that they could be."""
        return (first - second).abs().amax(dim=1)

    def record(self) -> dict[str, Any]:
        """Return what `load_task` needs, as JSON."""
        return {"name": _name(type(self)), **asdict(self)}

    # Scoring

    def reading(self, options: DataOptions) -> DataOptions:
        """Complete the options that another corpus is read with, to be scored on."""
        return options

    def matched(self, corpus: Corpus) -> tuple[list[Utterance], list[str]]:
        """Return another corpus's utterances in this task's own terms, and notes on what that took."""
        return corpus.utterances, []

    def narrowed(self, labels: Sequence[str]) -> tuple[Self, list[int]]:
        """Return the task with only these of its labels, and their places among its outputs."""
        raise EmotionError(NO_LABELS_TO_CHOOSE)

    def scores_among_own_labels(self, columns: Columns) -> Scores | None:
        """Score rows that have only some of the labels as if the model had known which."""
        return None

    @abstractmethod
    def columns(self, predictions: Tensor, truth: Tensor) -> Columns:
        """Make the task's part of predictions.csv, from which its scores are computed."""

    @abstractmethod
    def scores(self, columns: Columns) -> Scores: ...

    @abstractmethod
    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        """Predict the test split with simple rivals, by name."""

    # The report, which leaves out what is empty

    def classes(self) -> list[str]:
        """List the labels, for the confusion matrix."""
        return []

    def reliability(self, columns: Columns) -> list[Bin]:
        """Gather the rows by their confidence, for the calibration plot."""
        return []

    def points(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """Give (n, 2) of true and predicted values for each scatter plot, by its title."""
        return {}

    def doubts(self, columns: Columns) -> list[float]:
        """Rate how likely each row's label is to be wrong, from predictions by models that never saw the row."""
        return []

    def mistakes(self, columns: Columns) -> Columns:
        """Pick the columns that show an error. The last is its size, which is None in a row without one."""
        return {}


def grouped(table: Columns, column: str) -> dict[Any, Columns]:
    """Split a table by the values in one of its columns."""
    rows = defaultdict(list)
    for row, value in enumerate(table[column]):
        rows[value].append(row)
    return {value: {name: [cells[row] for row in own] for name, cells in table.items()} for value, own in rows.items()}


def examples_of(rows: Rows, preprocessor: Preprocessor, task: Task) -> Examples:
    pooled = preprocessor.pooled(rows)
    return Examples(pooled, task.truth(pooled | task.targets(rows.utterances)), rows.utterances)


def load_task(record: dict[str, Any], model: str) -> Task:
    """Rebuild a saved task. A plugin's own comes with its model: no module is imported because a file names it."""
    name = record["name"]
    if ":" in name:
        registry.models.load(model)
    classes = {_name(task): task for task in _subclasses(Task)}
    if name not in classes:
        raise EmotionError(f"The model {model} no longer comes with its task, {name}.")
    return classes[name](**{key: value for key, value in record.items() if key != "name"})


def _name(task: type) -> str:
    is_built_in = task.__module__.startswith("emotion.")
    return task.__name__ if is_built_in else f"{task.__module__}:{task.__qualname__}"


def _subclasses(parent: type[Any]) -> Iterator[type]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)
