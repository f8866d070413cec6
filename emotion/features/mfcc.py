"""Mel-frequency cepstral coefficients, by frame and as the statistics of Li et al. (2023)."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emotion.audio import SAMPLE_RATE, load_audio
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


@dataclass
class MFCC(Feature):
    """(frames, n_mfcc), as librosa computes them."""

    n_mfcc: int = 12
    n_mels: int = 64
    n_fft: int = 512
    hop: int = 160
    htk: bool = True

    def __post_init__(self) -> None:
        require(1 <= self.n_mfcc <= self.n_mels, "n_mfcc must be from 1 to n_mels.")
        require(self.hop >= 1 and self.n_fft >= 16, "hop must be at least 1, and n_fft at least 16.")
        with warnings.catch_warnings(action="ignore"):
            self._mfcc = torchaudio.transforms.MFCC(
                SAMPLE_RATE,
                self.n_mfcc,
                melkwargs={
                    "n_fft": self.n_fft,
                    "hop_length": self.hop,
                    "n_mels": self.n_mels,
                    "mel_scale": "htk" if self.htk else "slaney",
                    "norm": "slaney",
                    "pad_mode": "constant",
                },
            )
        filters = self._mfcc.MelSpectrogram.mel_scale.fb
        require(filters.any(dim=0).all(), f"n_fft={self.n_fft} is too small for {self.n_mels} mel bands.")

    @property
    def sequence(self) -> bool:
        return True

    def __call__(self, utterance: Utterance) -> Tensor:
        # One clip at a time: in a batch, torchaudio would floor the decibels by the loudest clip.
        return self._mfcc(torch.from_numpy(load_audio(utterance))).T


@dataclass
class MFCCStats(MFCC):
    """(5 * n_mfcc,): the skewness, kurtosis, mean, variance and median of each coefficient."""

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
