"""Starting a linear model from the ready one or another, where that leaks nothing."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from emotion.corpora.base import Corpus
from emotion.corpora.names import matching_labels
from emotion.data.survey import Survey
from emotion.features.base import Feature
from emotion.features.preprocessor import Preprocessor
from emotion.features.table import Slots
from emotion.runtime.progress import notify
from emotion.saving.model import SavedModel
from emotion.saving.ready import READY_ENCODER, READY_FOLDER


@dataclass(frozen=True)
class Start:
    slot: str
    weights: Tensor  # (labels, layers, values), from unscaled features to logits; 0 for a label that it lacks
    digest: str

    @classmethod
    def find(cls, corpus: Corpus, slots: Slots, survey: Survey) -> Self | None:
        """Return the ready model's weights for the corpus's labels, if they fit its features and may be used."""
        named = [slot for slot, features in slots.items() if _has_its_encoder(features)]
        if not named or corpus.synthetic:
            return None
        ready = SavedModel.load(READY_FOLDER)
        (feature,), (its_feature,) = slots[named[0]], ready.preprocessor.features
        start = cls.of(ready, corpus.labels, named[0])
        if start is None or feature.recipe()["layers"] != its_feature.recipe()["layers"]:
            return None
        if _has_heard(ready, corpus, survey):
            notify("The ready model trained on some of these clips or speakers, so this run does not start from it.")
            return None
        return start

    @classmethod
    def of(cls, probe: SavedModel, labels: list[str], slot: str) -> Self | None:
        """Return the weights of a frozen probe with one encoder, if it has two or more of these labels."""
        theirs = probe.model.task.classes()
        names = matching_labels(labels, theirs)
        if len(set(names.values())) < 2 or len(probe.preprocessor.slots) > 1:
            return None
        scale = probe.preprocessor.scaler["x"].scale
        by_label = probe.model.get_parameter("head.weight").detach().view(-1, *scale.shape) / scale
        by_label = by_label / probe.model.task.record()["temperature"]
        weights = torch.zeros(len(labels), *scale.shape)
        places = [labels.index(label) for label in names]
        matched = by_label[[theirs.index(name) for name in names.values()]]
        weights[places] = matched - matched.mean(dim=0)
        return cls(slot, weights, probe.digest)

    def scaled_for(self, preprocessor: Preprocessor) -> dict[str, Tensor]:
        """Give the weights of the slot's standardised values."""
        return {self.slot: self.weights * preprocessor.scaler[self.slot].scale}


def _has_its_encoder(features: list[Feature]) -> bool:
    names = [(feature.registered_name, getattr(feature, "encoder", None)) for feature in features]
    return names == [("speech_encoder", READY_ENCODER)]


def _has_heard(ready: SavedModel, corpus: Corpus, survey: Survey) -> bool:
    origin = ready.origin
    if not set(origin.corpora).isdisjoint(corpus.parts):
        return True
    return any(map(origin.has_recording, survey.hashes.values())) or bool(origin.copies(survey.audio))
