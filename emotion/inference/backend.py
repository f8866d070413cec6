"""The one interface through which the predictor calls a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from emotion.corpora.origin import Origin
from emotion.errors import EmotionError
from emotion.inference.answers import Answer, AnswerFormat
from emotion.media.front_end import FrontEnd
from emotion.utterance import Utterance


@dataclass(frozen=True)
class ModelInfo:
    """What the predictor has to know about a model."""

    name: str
    answers: AnswerFormat
    sources: frozenset[str]  # the fields of an utterance that it reads
    front_end: FrontEnd
    origin: Origin
    needs_enrolment: bool = False
    optional_slots: bool = False  # it can answer without some of its sources, and says which were missing
    any_source: bool = False  # each file is an input of its own, as for a converter
    task: dict[str, Any] = field(default_factory=dict)  # its record, for scoring
    card: str = ""  # what it is, and what it must not be used for


class Output(NamedTuple):
    values: np.ndarray  # probabilities or scores
    missing: tuple[str, ...] = ()  # the slots that it was made without


class Backend(Protocol):
    info: ModelInfo

    @property
    def digest(self) -> str:
        """A hash of the model, which is the same on every machine."""

    def predict(self, utterances: Sequence[Utterance]) -> list[Output | EmotionError]:
        """Return an output or an error for each utterance. Their audio is decoded, and its speech is marked."""

    def nearest(self, utterance: Utterance) -> list[Answer]:
        """List the most similar clips of the model's run, if it has kept them."""

    def enrolled(self, utterances: Sequence[Utterance]) -> "Backend":
        """Return the model as it is adapted to the speaker of these utterances."""
