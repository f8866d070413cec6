"""The frame features of Zhang et al. (2024), with the values that librosa gives."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion.errors import EmotionError, require
from emotion.features.base import AudioFeature, Feature
from emotion.features.waveform import framed
from emotion.media.audio import SAMPLE_RATE, load_audio
from emotion.utterance import Utterance


class ZeroCrossings(nn.Module):
    def __init__(self, frame: int, hop: int) -> None:
        super().__init__()
        self.frame, self.hop = frame, hop

    def forward(self, waveform: Tensor) -> Tensor:
        is_negative = (waveform < -1e-10).float()
        crossings = (is_negative[1:] - is_negative[:-1]).abs()
        half = self.frame // 2
        return framed(pad(crossings, (half, half)), self.frame - 1, self.hop).sum(dim=1, keepdim=True) / self.frame


class Burg(nn.Module):
    """It finds each Hamming frame's linear prediction coefficients by Burg's method."""

    def __init__(self, order: int, frame: int, hop: int) -> None:
        super().__init__()
        self.order, self.frame, self.hop = order, frame, hop
        self.window = nn.Buffer(torch.hamming_window(frame, periodic=False, dtype=torch.float64), persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        half = self.frame // 2
        frames = framed(pad(waveform, (half, half)), self.frame, self.hop).double() * self.window
        forward, backward = frames[:, 1:], frames[:, :-1]
        coefficients = torch.ones_like(frames[:, :1])
        for _ in range(self.order):
            energy = (forward.square() + backward.square()).sum(dim=1, keepdim=True)
            reflection = -2 * (forward * backward).sum(dim=1, keepdim=True) / (energy + 1e-30)
            coefficients = torch.cat([coefficients, torch.zeros_like(reflection)], dim=1)
            coefficients = coefficients + reflection * coefficients.flip(1)
            forward, backward = (forward + reflection * backward)[:, 1:], (backward + reflection * forward)[:, :-1]
        return coefficients[:, 1:].float()


@dataclass(kw_only=True)
class Framed(Feature):
    hop: int = 512  # samples

    def __post_init__(self) -> None:
        require(self.hop >= 1, "hop must be at least 1.")

    @property
    def sequence(self) -> bool:
        return True


@dataclass
class ZCR(Framed, AudioFeature):
    """It gives (frames, 1): the zero-crossing rate."""

    frame: int = 2048

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.frame >= 2, "frame must be at least 2.")

    def build_transform(self) -> nn.Module:
        return ZeroCrossings(self.frame, self.hop)


@dataclass
class LPC(Framed, AudioFeature):
    """It gives (frames, order): linear prediction coefficients, without the leading 1."""

    order: int = 16
    frame: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.order < self.frame - 1, "order must be at least 1, and less than the frame.")

    def build_transform(self) -> nn.Module:
        return Burg(self.order, self.frame, self.hop)


@dataclass
class CQT(Framed):
    """It gives (frames, n_bins) in decibels, by semitone from C1. It runs in librosa, so it cannot be exported."""

    n_bins: int = 84

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.n_bins <= 94, "n_bins must be from 1 to 94.")

    def extract(self, utterances: Sequence[Utterance]) -> Iterable[Tensor | EmotionError]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "n_fft=.* is too large")  # a short clip's low octaves are padded
            return list(super().extract(utterances))

    def __call__(self, utterance: Utterance) -> Tensor:
        import librosa

        samples = load_audio(utterance)
        padded = np.pad(samples, (0, max(0, 1024 - len(samples))))
        transform = librosa.cqt(padded, sr=SAMPLE_RATE, hop_length=self.hop, n_bins=self.n_bins)
        return torch.from_numpy(librosa.amplitude_to_db(abs(transform)).T[: len(samples) // self.hop + 1])
