"""What tells one recording from another."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from emotion.media.audio import SAMPLE_RATE
from emotion.media.landmarks import find_peaks
from emotion.utterance import Span


@dataclass(frozen=True)
class Fingerprint:
    digest: str  # of the decoded signal, so it is the same under any name and in any lossless format
    seconds: float
    peaks: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))  # they also find changed copies
    speech: tuple[Span, ...] = ()  # where a survey has looked for it
    damage: str | None = None

    @classmethod
    def of_audio(cls, samples: np.ndarray) -> Self:
        return cls(signal_digest(samples), len(samples) / SAMPLE_RATE, find_peaks(samples))

    def to_bytes(self) -> bytes:
        return json.dumps([self.digest, self.seconds, self.peaks.tolist(), self.speech, self.damage]).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        digest, seconds, peaks, speech, damage = json.loads(stored)
        return cls(digest, seconds, np.array(peaks, np.int32), tuple(map(tuple, speech)), damage)


def signal_digest(signal: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(signal).data).hexdigest()[:24]
