"""The record that every corpus is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emotion.errors import EmotionError, NotGiven

if TYPE_CHECKING:
    from emotion.media.perturbation import Perturbation

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".sph"}
    | {".mp3", ".mp2", ".mpga", ".ogg", ".oga", ".opus", ".spx", ".weba", ".mka", ".m4a", ".m4b", ".m4r", ".aac"}
    | {".3ga", ".amr", ".awb", ".gsm", ".wma", ".ac3", ".eac3", ".dts", ".wv", ".ape", ".tta", ".voc"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv", ".mpg", ".mpeg", ".wmv", ".asf", ".3gp", ".3g2", ".3gpp"}
    | {".mts", ".m2ts", ".ts", ".vob", ".ogv", ".mxf"}
)
MEDIA_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES

Span = tuple[int, int]  # from one sample to another


class Pcm(NamedTuple):
    """Decoded audio, as (frames, channels) at any rate."""

    frames: np.ndarray
    rate: float


class Values(NamedTuple):
    """Features that were computed elsewhere."""

    array: np.ndarray
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Utterance:
    """One clip or row of a corpus. All but its id may be missing."""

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
    votes: dict[str, float] = field(default_factory=dict, hash=False)  # of raters, by label; `label` is the majority
    columns: dict[str, str] = field(default_factory=dict, compare=False)  # whatever else is known, such as "sex"
    given: dict[str, Values | Path] = field(default_factory=dict, compare=False, repr=False)
    corpus: str = field(default="", compare=False)  # `read_corpus` fills it in
    perturbations: tuple["Perturbation", ...] = ()  # of an augmented or noisy copy

    # Audio in memory stands in for the file: decoded to mono at 16 kHz, or as a user handed it over.
    samples: np.ndarray | None = field(default=None, compare=False, repr=False)
    recording: bytes | Pcm | None = field(default=None, compare=False, repr=False)
    spans: tuple[Span, ...] | None = field(default=None, compare=False, repr=False)  # of its speech, once found

    def __post_init__(self) -> None:
        if not self.video and self.audio and Path(self.audio).suffix.lower() in VIDEO_SUFFIXES:
            object.__setattr__(self, "video", self.audio)

    @property
    def file(self) -> Path | None:
        """The file that the utterance is named after."""
        return self.audio or self.video or self.ema or self.openface

    def content(self, source: str) -> Any:
        """Return a field, or the values of "given.NAME", or None where the utterance lacks that."""
        if source == "audio" and self.samples is not None:
            return Values(self.samples)
        if source == "audio" and self.recording is not None:
            return self.recording
        if source.startswith("given."):
            return self.given.get(source.removeprefix("given."))
        return getattr(self, source)

    def has(self, source: str) -> bool:
        return self.content(source) is not None

    def require(self, source: str) -> None:
        if not self.has(source):
            raise NotGiven(f"it has no {describe_source(source)}")

    def blamed(self, error: EmotionError, source: str) -> EmotionError:
        """Put the file's name before an error, unless the utterance's id is that name."""
        file = self.content(source)
        return type(error)(f"{file}: {error}") if isinstance(file, Path) and str(file) != self.id else error

    def without_audio(self) -> "Utterance":
        return replace(self, audio=None, samples=None, recording=None)


def describe_source(source: str) -> str:
    if source.startswith("given."):
        return f"values in data.{source}"
    return "text" if source == "text" else f"{source} file"


def files_of(utterances: Iterable[Utterance]) -> list[Path]:
    """List every file that the utterances name."""
    contents = (content for u in utterances for content in (u.audio, u.video, u.ema, u.openface, *u.given.values()))
    return [content for content in contents if isinstance(content, Path)]
