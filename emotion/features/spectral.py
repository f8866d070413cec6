"""Spectral features, with the values that librosa gives.

Clips go one at a time: in a batch, torchaudio would floor the decibels by the loudest clip.
"""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from emotion.audio import SAMPLE_RATE, load_audio, trim_silence
from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.utterance import Utterance

try:
    import torchaudio
except (OSError, RuntimeError) as error:
    raise EmotionError(
        f"torchaudio does not load beside torch {torch.__version__}. Install both from one place, as in "
        "`pip install --force-reinstall torch torchaudio`."
    ) from error


TOP_DB = 80  # the range kept below a clip's loudest value


def mel_bank(n_fft: int, n_mels: int, htk: bool = True) -> Tensor:
    """(bins, n_mels)"""
    require(n_mels >= 1, "n_mels must be at least 1.")
    with warnings.catch_warnings(action="ignore"):
        bank = torchaudio.functional.melscale_fbanks(
            n_fft // 2 + 1, 0, SAMPLE_RATE / 2, n_mels, SAMPLE_RATE, "slaney", "htk" if htk else "slaney"
        )
    require(bank.any(dim=0).all(), f"n_fft={n_fft} is too small for {n_mels} mel bands.")
    return bank


def decibels(power: Tensor) -> Tensor:
    level = 10 * power.clamp(min=1e-10).log10()
    return level.clamp(min=level.max() - TOP_DB)


def deltas(frames: Tensor) -> Tensor:
    return torchaudio.functional.compute_deltas(frames.T).T


@dataclass(kw_only=True)
class Spectral(Feature):
    n_fft: int = 512
    frame: int = 400  # samples
    hop: int = 160
    window: Literal["hann", "hamming"] = "hamming"
    preemphasis: float = 0.97
    trim: bool = False

    def __post_init__(self) -> None:
        require(self.hop >= 1 and self.frame >= 16, "hop must be at least 1, and frame at least 16.")
        require(self.frame <= self.n_fft, f"n_fft must be at least the frame of {self.frame} samples.")
        window = {"hann": torch.hann_window, "hamming": torch.hamming_window}[self.window]
        self._power = torchaudio.transforms.Spectrogram(
            self.n_fft, self.frame, self.hop, window_fn=window, power=None, pad_mode="constant"
        )

    @property
    def sequence(self) -> bool:
        return True

    def power(self, utterance: Utterance) -> Tensor:
        """(frames, bins)"""
        samples = torch.from_numpy(trim_silence(load_audio(utterance)) if self.trim else load_audio(utterance))
        if self.preemphasis:
            samples = torchaudio.functional.preemphasis(samples, self.preemphasis)
        spectrum = self._power(samples).T
        return spectrum.real.square() + spectrum.imag.square()  # several times faster than abs()


@dataclass
class Spectrogram(Spectral):
    """(frames, bins) in decibels, unscaled, for a model that learns its own filters."""

    standardise: ClassVar = False

    def __call__(self, utterance: Utterance) -> Tensor:
        return decibels(self.power(utterance))


@dataclass
class Mel(Spectral):
    """(frames, n_mels) in decibels."""

    n_mels: int = 64
    htk: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._bank = mel_bank(self.n_fft, self.n_mels, self.htk)

    def __call__(self, utterance: Utterance) -> Tensor:
        return decibels(self.power(utterance) @ self._bank)


class MelDeltas(Mel):
    """(frames, 3, n_mels): the bands with their first and second deltas."""

    def __call__(self, utterance: Utterance) -> Tensor:
        mel = super().__call__(utterance)
        return torch.stack([mel, first := deltas(mel), deltas(first)], dim=1)


class MelMFCC(Mel):
    """(frames, 80) as in Zhu et al. (2021): 15 MFCCs and 25 mel bands, each with its delta."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.n_mels >= 15, "n_mels must be at least 15.")
        self._dct = torchaudio.functional.create_dct(15, self.n_mels, "ortho")
        self._coarse = mel_bank(self.n_fft, 25, self.htk)

    def __call__(self, utterance: Utterance) -> Tensor:
        power = self.power(utterance)
        mfcc, mel = decibels(power @ self._bank) @ self._dct, decibels(power @ self._coarse)
        return torch.cat([mfcc, deltas(mfcc), mel, deltas(mel)], dim=1)


@dataclass
class MFCC(Mel):
    """(frames, n_mfcc), from the zeroth coefficient up."""

    n_mfcc: int = 12
    _: KW_ONLY
    n_mels: int = 64
    htk: bool = True
    frame: int = 512
    window: Literal["hann", "hamming"] = "hann"
    preemphasis: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.n_mfcc <= self.n_mels, "n_mfcc must be from 1 to n_mels.")
        self._dct = torchaudio.functional.create_dct(self.n_mfcc, self.n_mels, "ortho")

    def __call__(self, utterance: Utterance) -> Tensor:
        return super().__call__(utterance) @ self._dct


@dataclass
class MFCCStats(MFCC):
    """(5 * n_mfcc,): the skewness, kurtosis, mean, variance and median of each coefficient (Li et al., 2023)."""

    compress: bool = True  # asinh of skewness, log of kurtosis and variance: they have long tails

    @property
    def sequence(self) -> bool:
        return False

    def __call__(self, utterance: Utterance) -> Tensor:
        mfcc = super().__call__(utterance).T.numpy().astype(np.float64, order="C")
        mean, variance = mfcc.mean(axis=1), mfcc.var(axis=1) + 1e-8
        scores = (mfcc - mean[:, None]) / np.sqrt(variance)[:, None]
        cubes = scores * scores * scores
        skewness, kurtosis = cubes.mean(axis=1), (cubes * scores).mean(axis=1).clip(min=1)
        if self.compress:
            skewness, kurtosis, variance = np.arcsinh(skewness), np.log(kurtosis), np.log(variance)
        return torch.from_numpy(np.concatenate([skewness, kurtosis, mean, variance, np.median(mfcc, 1)])).float()

    def names(self) -> list[str]:
        statistics = ["skewness", "kurtosis", "mean", "variance", "median"]
        if self.compress:
            statistics = ["asinh_skewness", "log_kurtosis", "mean", "log_variance", "median"]
        return [f"mfcc{number}_{statistic}" for statistic in statistics for number in range(self.n_mfcc)]
