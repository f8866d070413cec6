"""Adapting any classifier's answers, with no training: to some of its labels, and to a voice or a microphone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotion.corpora.names import emotion_key
from emotion.errors import EmotionError, require
from emotion.inference.answers import NO_LABELS_TO_CHOOSE, Answer, Labels
from emotion.inference.backend import Backend, ModelInfo, Output
from emotion.storage.files import digest
from emotion.utterance import Utterance

LabelNames = str | Sequence[str] | None  # a list, or one text with commas

# Both were chosen on corpora that the ready model was not trained on.
NEUTRAL_LEAD = 1.5  # the logits by which ordinary speech should favour neutral over each other label
TRUST = 0.7  # the share of the way there that the answers are moved


class Adapted:
    """It shifts another back end's logits, and keeps the labels at some places."""

    def __init__(self, backend: Backend, shift: np.ndarray, places: list[int]) -> None:
        self.backend, self.shift, self.places = backend, shift, places
        names = labels_of(backend.info)
        self.info = replace(backend.info, answers=Labels([names[place] for place in places]))

    @property
    def digest(self) -> str:
        return digest(self.backend.digest, self.shift.round(2).tolist(), self.places)

    def predict(self, utterances: Sequence[Utterance]) -> list[Output | EmotionError]:
        return [self._adapted(r) if isinstance(r, Output) else r for r in self.backend.predict(utterances)]

    def nearest(self, utterance: Utterance) -> list[Answer]:
        return self.backend.nearest(utterance)

    def enrolled(self, utterances: Sequence[Utterance]) -> "Adapted":
        return Adapted(self.backend.enrolled(utterances), self.shift, self.places)

    def _adapted(self, output: Output) -> Output:
        return output._replace(values=narrowed(output.values * np.exp(self.shift), self.places))


def labels_of(info: ModelInfo) -> list[str]:
    if not isinstance(info.answers, Labels):
        raise EmotionError(NO_LABELS_TO_CHOOSE)
    return info.answers.names


def label_list(labels: str | Sequence[str]) -> list[str]:
    names = labels.split(",") if isinstance(labels, str) else labels
    return [name.strip() for name in names if name.strip()]


def narrowed(probabilities: np.ndarray, places: list[int]) -> np.ndarray:
    kept = probabilities[..., places].clip(min=1e-30)
    return kept / kept.sum(axis=-1, keepdims=True)


def neutral_place(info: ModelInfo) -> int:
    keys = [emotion_key(label) for label in labels_of(info)]
    require("neutral" in keys, "--reference takes neutral speech, and this model has no neutral label.")
    return keys.index("neutral")


def reference_shift(probabilities: np.ndarray, neutral: int) -> np.ndarray:
    """Find the shift of the logits that takes ordinary speech, given as (clips, labels), toward neutral."""
    wanted = NEUTRAL_LEAD * np.eye(probabilities.shape[1])[neutral]
    shift = TRUST * (wanted - np.log(probabilities.clip(min=1e-30)).mean(axis=0))
    return shift - shift.max()
