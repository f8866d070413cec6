"""The record that every corpus is read into."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emotion.perturbation import Perturbation


@dataclass(frozen=True)
class Utterance:
    id: str
    audio: Path | None = None
    label: str | None = None
    speaker: str | None = None
    session: str | None = None
    subset: str | None = None  # "train", "validation" or "test" in the corpus's official split
    start: float | None = None  # seconds into the file
    end: float | None = None
    ema: Path | None = None
    text: str | None = None
    perturbations: tuple[Perturbation, ...] = ()  # of an augmented or noisy copy
    samples: np.ndarray | None = field(default=None, compare=False, repr=False)  # 16 kHz, in place of `audio`

    @property
    def file(self) -> Path | None:
        """The file that the utterance is named after."""
        return self.audio or self.ema

    def has(self, source: str) -> bool:
        return getattr(self, source) is not None or (source == "audio" and self.samples is not None)
