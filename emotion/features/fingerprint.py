"""Hashes of decoded signals, which find one recording under two names or in two lossless formats."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.audio import SAMPLE_RATE, load_audio, segment
from emotion.ema import read_track
from emotion.features.base import Feature
from emotion.utterance import Utterance


class Fingerprint(NamedTuple):
    digest: str
    seconds: float


@dataclass
class AudioFingerprint(Feature):
    def __call__(self, utterance: Utterance) -> Tensor:
        return _pack(load_audio(utterance), SAMPLE_RATE)


@dataclass
class EMAFingerprint(Feature):
    source: ClassVar = "ema"

    def __call__(self, utterance: Utterance) -> Tensor:
        assert utterance.ema is not None
        positions, rate, _ = read_track(utterance.ema)
        return _pack(positions[segment(utterance, len(positions), rate)], rate)


def _pack(signal: np.ndarray, rate: float) -> Tensor:
    digest = hashlib.sha256(np.ascontiguousarray(signal).data).digest()
    return torch.tensor([*digest[:12], len(signal) / rate])


def unpack(value: Tensor) -> Fingerprint:
    *digest, seconds = value.tolist()
    return Fingerprint(bytes(map(int, digest)).hex(), seconds)
