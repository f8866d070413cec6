"""A hash of the decoded samples, which finds one recording under two names or in two lossless formats."""

import hashlib
from dataclasses import dataclass

import torch
from torch import Tensor

from emotion.audio import load_audio
from emotion.features.base import Feature
from emotion.utterance import Utterance


@dataclass
class AudioFingerprint(Feature):
    def __call__(self, utterance: Utterance) -> Tensor:
        return torch.tensor(list(hashlib.sha256(load_audio(utterance).data).digest()[:12]), dtype=torch.uint8)
