"""A model's output values as the fields of an answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emotion.corpora.names import matching_labels
from emotion.errors import EmotionError, require, unknown

NO_LABELS_TO_CHOOSE = "--labels and --reference need a model that answers with a label."
SYNTHETIC = "SYNTHETIC: made with the demo corpus. This says nothing about real speech."

Answer = dict[str, Any]  # as JSON gives it to the user


class AnswerFormat(ABC):
    names: Any  # of the output's values

    @property
    @abstractmethod
    def size(self) -> int:
        """How many values an output has."""

    @abstractmethod
    def describe(self, values: np.ndarray) -> Answer: ...

    def places(self, labels: Sequence[str]) -> list[int]:
        """Find these labels among an output's values."""
        raise EmotionError(NO_LABELS_TO_CHOOSE)

    def empty(self, reason: str) -> Answer:
        """Return the answer for an input that gets none."""
        return dict.fromkeys(self.describe(np.zeros(self.size))) | {"reason": reason}


@dataclass(frozen=True)
class Labels(AnswerFormat):
    names: list[str]

    @property
    def size(self) -> int:
        return len(self.names)

    def describe(self, values: np.ndarray) -> Answer:
        probabilities = dict(zip(self.names, values.tolist(), strict=True))
        return {"label": self.names[values.argmax()], "probabilities": probabilities}

    def places(self, labels: Sequence[str]) -> list[int]:
        names = matching_labels(labels, self.names)
        for label in labels:
            if label not in names:
                raise unknown("label", label, self.names)
        places = sorted({self.names.index(name) for name in names.values()})
        require(len(places) > 1, "--labels needs two or more labels to choose from.")
        return places


@dataclass(frozen=True)
class Scores(AnswerFormat):
    names: list[str]

    @property
    def size(self) -> int:
        return len(self.names)

    def describe(self, values: np.ndarray) -> Answer:
        if len(self.names) == 1:
            return {"score": values.item()}
        return {"score": dict(zip(self.names, values.tolist(), strict=True))}


@dataclass(frozen=True)
class Vectors(AnswerFormat):
    """The output joins several vectors, with NaN in one that could not be made."""

    names: dict[str, list[str]]  # of each vector's values

    @property
    def size(self) -> int:
        return sum(map(len, self.names.values()))

    def describe(self, values: np.ndarray) -> Answer:
        answer = {}
        for vector, names in self.names.items():
            own, values = values[: len(names)], values[len(names) :]
            if np.isfinite(own).all():
                answer[vector] = dict(zip(names, own.tolist(), strict=True))
        return answer


def flattened(answer: Answer) -> dict[str, Any]:
    """Give each value a column of its own, such as p_angry."""
    row: dict[str, Any] = {}
    for key, value in answer.items():
        if isinstance(value, dict):
            prefix = "p" if key == "probabilities" else key
            row |= {f"{prefix}_{name}": number for name, number in value.items()}
        else:
            row[key] = " ".join(value) if isinstance(value, list) else value
    return row
