"""Frame features from librosa, as in Zhang et al. (2024)."""

import warnings
from dataclasses import dataclass

import librosa
import numpy as np
import torch
from torch import Tensor

from emotion.audio import SAMPLE_RATE, load_audio
from emotion.errors import require
from emotion.features.base import Feature
from emotion.utterance import Utterance


@dataclass(kw_only=True)
class Framed(Feature):
    hop: int = 512  # samples

    def __post_init__(self) -> None:
        require(self.hop >= 1, "hop must be at least 1.")

    @property
    def sequence(self) -> bool:
        return True


@dataclass
class ZCR(Framed):
    """(frames, 1): the zero-crossing rate."""

    frame: int = 2048

    def __call__(self, utterance: Utterance) -> Tensor:
        require(self.frame >= 2, "frame must be at least 2")
        rate = librosa.feature.zero_crossing_rate(load_audio(utterance), frame_length=self.frame, hop_length=self.hop)
        return torch.from_numpy(rate.T).float()


@dataclass
class CQT(Framed):
    """(frames, n_bins): the constant-Q transform in decibels, by semitone from C1."""

    n_bins: int = 84

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.n_bins <= 94, "n_bins must be from 1 to 94.")
        warnings.filterwarnings("ignore", "n_fft=.* is too large")  # a short clip's low octaves are padded

    def __call__(self, utterance: Utterance) -> Tensor:
        samples = load_audio(utterance)
        padded = np.pad(samples, (0, max(0, 1024 - len(samples))))
        transform = librosa.cqt(padded, sr=SAMPLE_RATE, hop_length=self.hop, n_bins=self.n_bins)
        return torch.from_numpy(librosa.amplitude_to_db(abs(transform)).T[: len(samples) // self.hop + 1])


@dataclass
class LPC(Framed):
    """(frames, order): linear prediction coefficients of Hamming frames, without the leading 1."""

    order: int = 16
    frame: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.order < self.frame - 1, "order must be at least 1, and less than the frame.")

    def __call__(self, utterance: Utterance) -> Tensor:
        samples = np.pad(load_audio(utterance).astype(np.float64), self.frame // 2)
        frames = librosa.util.frame(samples, frame_length=self.frame, hop_length=self.hop, axis=0)
        return torch.from_numpy(librosa.lpc(frames * np.hamming(self.frame), order=self.order)[:, 1:]).float()
