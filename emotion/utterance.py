"""The record that every corpus is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emotion.perturbation import Perturbation

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma", ".amr"}
    | {".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".w64"}
)
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv", ".mpg", ".mpeg", ".wmv", ".3gp"})
MEDIA_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES


class Values(NamedTuple):
    """Features that were computed elsewhere."""

    array: np.ndarray
    names: tuple[str, ...] = ()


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
    video: Path | None = None
    openface: Path | None = None
    scores: dict[str, float] = field(default_factory=dict, hash=False)  # numeric targets, by name
    given: dict[str, Values | Path] = field(default_factory=dict, compare=False, repr=False)
    perturbations: tuple[Perturbation, ...] = ()  # of an augmented or noisy copy
    samples: np.ndarray | None = field(default=None, compare=False, repr=False)  # 16 kHz, in place of `audio`

    def __post_init__(self) -> None:
        if not self.video and self.audio and Path(self.audio).suffix.lower() in VIDEO_SUFFIXES:
            object.__setattr__(self, "video", self.audio)

    @property
    def file(self) -> Path | None:
        """The file that the utterance is named after."""
        return self.audio or self.video or self.ema or self.openface

    def content(self, source: str) -> Any:
        """A field, or "given.NAME". None where the utterance lacks it."""
        if source == "audio" and self.samples is not None:
            return Values(self.samples)
        return self.given.get(source[6:]) if source.startswith("given.") else getattr(self, source)

    def has(self, source: str) -> bool:
        return self.content(source) is not None


def describe_source(source: str) -> str:
    return f"values in data.{source}" if source.startswith("given.") else source + " file" * (source != "text")
