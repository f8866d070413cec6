"""Hashes of decoded signals, which find one recording under two names or in two lossless formats."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.audio import SAMPLE_RATE, load_audio, loud_span, segment
from emotion.ema import read_track
from emotion.features.base import Feature
from emotion.utterance import Utterance


class Fingerprint(NamedTuple):
    digest: str
    seconds: float
    before: float  # seconds of quiet at each end of the audio
    after: float


@dataclass
class AudioFingerprint(Feature):
    version: ClassVar = 2

    def __call__(self, utterance: Utterance) -> Tensor:
        samples = load_audio(utterance)
        first, last = loud_span(samples)
        return _pack(samples, SAMPLE_RATE, first, len(samples) - last)


@dataclass
class EMAFingerprint(Feature):
    source: ClassVar = "ema"
    version: ClassVar = 2

    def __call__(self, utterance: Utterance) -> Tensor:
        assert utterance.ema is not None
        positions, rate, _ = read_track(utterance.ema)
        return _pack(positions[segment(utterance, len(positions), rate)], rate)


def _pack(signal: np.ndarray, rate: float, before: int = 0, after: int = 0) -> Tensor:
    digest = hashlib.sha256(np.ascontiguousarray(signal).data).digest()
    return torch.tensor([*digest[:12], len(signal) / rate, before / rate, after / rate])


def unpack(value: Tensor) -> Fingerprint:
    *digest, seconds, before, after = value.tolist()
    return Fingerprint(bytes(map(int, digest)).hex(), seconds, before, after)
