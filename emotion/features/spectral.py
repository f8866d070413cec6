"""Spectral features, with the values that librosa gives.

Clips go one at a time: in a batch, the decibels would be floored by the loudest clip.
"""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion.errors import EmotionError, require
from emotion.features.base import AudioFeature
from emotion.features.waveform import trim_silence
from emotion.media.audio import SAMPLE_RATE
from emotion.pretrained.spectrum import PowerSpectrum

try:
    import torchaudio
except (OSError, RuntimeError) as error:
    raise EmotionError(
        f"torchaudio does not load beside torch {torch.__version__}. Install both from one place, as in "
        "`pip install --force-reinstall torch torchaudio`."
    ) from error

TOP_DB = 80  # the range kept below a clip's loudest value
WINDOWS = {"hann": torch.hann_window, "hamming": torch.hamming_window}
STATISTICS = ("skewness", "kurtosis", "mean", "variance", "median")
COMPRESSED = ("asinh_skewness", "log_kurtosis", "mean", "log_variance", "median")


def mel_bank(n_fft: int, n_mels: int, htk: bool = True) -> Tensor:
    """Make the filters, as (bins, n_mels)."""
    require(n_mels >= 1, "n_mels must be at least 1.")
    with warnings.catch_warnings(action="ignore"):
        bank = torchaudio.functional.melscale_fbanks(
            n_fft // 2 + 1, 0, SAMPLE_RATE / 2, n_mels, SAMPLE_RATE, "slaney", "htk" if htk else "slaney"
        )
    require(bank.any(dim=0).all(), f"n_fft={n_fft} is too small for {n_mels} mel bands.")
    return bank


def deltas(frames: Tensor) -> Tensor:
    """Take the slope over five frames."""
    padded = torch.cat([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


class Power(nn.Module):
    """From a waveform to (frames, bins)."""

    def __init__(self, options: "Spectral") -> None:
        super().__init__()
        self.trim, self.preemphasis = options.trim, options.preemphasis
        self.spectrum = PowerSpectrum(options.n_fft, options.hop, WINDOWS[options.window](options.frame))

    def forward(self, waveform: Tensor) -> Tensor:
        if self.trim:
            waveform = trim_silence(waveform)
        if self.preemphasis:
            waveform = waveform - self.preemphasis * pad(waveform, (1, 0))[:-1]
        half = self.spectrum.n_fft // 2
        return self.spectrum(pad(waveform, (half, half))[None])[0].T


class Product(nn.Module):
    """It multiplies each frame by a fixed matrix."""

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self.matrix = nn.Buffer(matrix, persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        return frames @ self.matrix


class Decibels(nn.Module):
    def forward(self, power: Tensor) -> Tensor:
        level = 10 * power.clamp(min=1e-10).log10()
        return torch.maximum(level, level.max() - TOP_DB)


class DeltaPlanes(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        first = deltas(frames)
        return torch.stack([frames, first, deltas(first)], dim=1)


class BranchesWithDeltas(nn.ModuleList):
    """It joins each branch's values and their deltas."""

    def forward(self, power: Tensor) -> Tensor:
        outputs = [branch(power) for branch in self]
        return torch.cat([values for output in outputs for values in (output, deltas(output))], dim=1)


class Statistics(nn.Module):
    """From (frames, values) to each of the STATISTICS of each value."""

    def __init__(self, compress: bool) -> None:
        super().__init__()
        self.compress = compress

    def forward(self, frames: Tensor) -> Tensor:
        values = frames.T.contiguous()
        ordered, count = values.sort(dim=1).values, values.shape[1]
        median = (ordered[:, (count - 1) // 2].double() + ordered[:, count // 2].double()) / 2
        mean = values.double().mean(dim=1)
        centred = values.double() - mean[:, None]
        variance = centred.square().mean(dim=1) + 1e-8
        scores = centred / variance.sqrt()[:, None]
        cubes = scores * scores * scores
        skewness = cubes.mean(dim=1)
        kurtosis = (cubes * scores).mean(dim=1).clamp(min=1)
        if self.compress:
            skewness = (skewness + (skewness.square() + 1).sqrt()).log()  # asinh, which the exporter lacks
            kurtosis, variance = kurtosis.log(), variance.log()
        return torch.cat([skewness, kurtosis, mean, variance, median]).float()


@dataclass(kw_only=True)
class Spectral(AudioFeature):
    n_fft: int = 512
    frame: int = 400  # samples
    hop: int = 160
    window: Literal["hann", "hamming"] = "hamming"
    preemphasis: float = 0.97
    trim: bool = False

    def __post_init__(self) -> None:
        require(self.hop >= 1 and self.frame >= 16, "hop must be at least 1, and frame at least 16.")
        require(self.frame <= self.n_fft, f"n_fft must be at least the frame of {self.frame} samples.")
        _ = self.transform  # building it checks the other options

    @property
    def sequence(self) -> bool:
        return True


@dataclass
class Spectrogram(Spectral):
    """It gives (frames, bins) in decibels, unscaled, for a model that learns its own filters."""

    standardise: ClassVar = False

    def build_transform(self) -> nn.Sequential:
        return nn.Sequential(Power(self), Decibels())


@dataclass
class Mel(Spectral):
    """It gives (frames, n_mels) in decibels."""

    n_mels: int = 64
    htk: bool = True

    def build_transform(self) -> nn.Sequential:
        return nn.Sequential(Power(self), self._bands(self.n_mels))

    def _bands(self, count: int) -> nn.Sequential:
        return nn.Sequential(Product(mel_bank(self.n_fft, count, self.htk)), Decibels())

    def _cepstrum(self, count: int) -> nn.Module:
        require(1 <= count <= self.n_mels, f"{count} MFCCs need from that many mel bands up, and at least 1.")
        return Product(torchaudio.functional.create_dct(count, self.n_mels, "ortho"))


class MelDeltas(Mel):
    """It gives (frames, 3, n_mels): the bands with their first and second deltas."""

    def build_transform(self) -> nn.Sequential:
        return super().build_transform().append(DeltaPlanes())


class MelMFCC(Mel):
    """It gives (frames, 80) as in Zhu et al. (2021): 15 MFCCs and 25 mel bands, each with its delta."""

    def build_transform(self) -> nn.Sequential:
        mfcc = self._bands(self.n_mels).append(self._cepstrum(15))
        return nn.Sequential(Power(self), BranchesWithDeltas([mfcc, self._bands(25)]))


@dataclass
class MFCC(Mel):
    """It gives (frames, n_mfcc), from the zeroth coefficient up."""

    n_mfcc: int = 12
    _: KW_ONLY
    n_mels: int = 64
    htk: bool = True
    frame: int = 512
    window: Literal["hann", "hamming"] = "hann"
    preemphasis: float = 0.0

    def build_transform(self) -> nn.Sequential:
        return super().build_transform().append(self._cepstrum(self.n_mfcc))


@dataclass
class MFCCStats(MFCC):
    """It gives (5 * n_mfcc,): five statistics of each coefficient over time (Li et al., 2023)."""

    compress: bool = True  # skewness, kurtosis and variance have long tails

    @property
    def sequence(self) -> bool:
        return False

    def build_transform(self) -> nn.Sequential:
        return super().build_transform().append(Statistics(self.compress))

    def names(self) -> list[str]:
        statistics = COMPRESSED if self.compress else STATISTICS
        return [f"mfcc{number}_{statistic}" for statistic in statistics for number in range(self.n_mfcc)]
