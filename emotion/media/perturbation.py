"""Seeded changes to a waveform. Their `repr` is part of the cache key."""

from dataclasses import dataclass, field

import numpy as np
import soxr

from emotion.errors import require

PHONE_RATE, PHONE_BAND, MU = 8000, (300, 3400), 255
SLOPES = {"white": 0.0, "pink": 1.0}  # the power of noise falls as 1 / f ** slope
LOWEST_NOISE_HZ = 20  # below it, noise would count in the ratio without being heard


@dataclass(frozen=True)
class Perturbation:
    """The changes are made in the order in which sound meets them: voice, room, noise, line, recorder."""

    speed: float = 1.0  # as of a tape, so the pitch moves with it
    semitones: float = 0.0
    reverb_s: float = 0.0  # the time in which the room's echo falls by 60 dB
    snr_db: float | None = None  # over the whole clip
    noise: str | float = "white"  # a colour, its slope, or the hash of `recording`
    recording: np.ndarray | None = field(default=None, compare=False, repr=False)
    phone: bool = False
    gain_db: float = 0.0
    seed: int = 0

    def apply(self, samples: np.ndarray, rate: int) -> np.ndarray:
        random = np.random.default_rng(self.seed)
        if self.semitones:
            samples = _shifted(samples, rate, self.semitones)
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate)
        if self.reverb_s:
            samples = _in_a_room(samples, rate, self.reverb_s, random)
        if self.snr_db is not None:
            noise = self._noise(len(samples), rate, random)
            require(noise.any(), "the stretch of noise drawn for it is silent")
            samples = samples + noise * np.sqrt(samples.var() / noise.var() / 10 ** (self.snr_db / 10))
        if self.phone:
            samples = _over_the_phone(samples, rate)
        return (samples * 10 ** (self.gain_db / 20)).astype(np.float32)

    def _noise(self, length: int, rate: int, random: np.random.Generator) -> np.ndarray:
        if self.recording is not None:
            return self.recording.take(random.integers(len(self.recording)) + np.arange(length), mode="wrap")
        slope = SLOPES[self.noise] if isinstance(self.noise, str) else self.noise
        if not slope:
            return random.normal(size=length)
        size = _fast_size(length)
        hertz = np.fft.rfftfreq(size, 1 / rate)
        shape = np.where(hertz > LOWEST_NOISE_HZ, np.maximum(hertz, 1) ** (-slope / 2), 0)
        noise = np.fft.irfft(np.fft.rfft(random.normal(size=size)) * shape)[:length]
        return noise - noise.mean()


def _shifted(samples: np.ndarray, rate: int, semitones: float) -> np.ndarray:
    from librosa.effects import pitch_shift

    padded = np.pad(samples, (0, max(0, 512 - len(samples))))
    return pitch_shift(padded, sr=rate, n_steps=semitones, n_fft=512)[: len(samples)]


def _in_a_room(samples: np.ndarray, rate: int, reverb_s: float, random: np.random.Generator) -> np.ndarray:
    """Add an echo of decaying noise, which is as strong as the direct sound at a reverberation time of 0.5 s."""
    seconds = np.arange(round(reverb_s * rate) + 1) / rate
    response = random.normal(size=len(seconds)) * 10 ** (-3 * seconds / reverb_s)
    response *= np.sqrt(2 * reverb_s / np.square(response).sum())
    response[0] = 1
    length = len(samples) + len(response) // 2
    size = _fast_size(len(samples) + len(response))
    wet = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[:length]
    return wet * (samples.std() / wet.std())


def _over_the_phone(samples: np.ndarray, rate: int) -> np.ndarray:
    """Pass the samples through a line's band, at 8 kHz in 8-bit mu-law."""
    narrow = soxr.resample(samples, rate, PHONE_RATE)
    size = _fast_size(len(narrow) + PHONE_RATE // 20)
    hertz = np.maximum(np.fft.rfftfreq(size, 1 / PHONE_RATE), 1)
    band = (1 + (PHONE_BAND[0] / hertz) ** 8 + (hertz / PHONE_BAND[1]) ** 32) ** -0.5
    narrow = np.fft.irfft(np.fft.rfft(narrow, size) * band)[: len(narrow)]
    full_scale = 2 * np.abs(narrow).max()
    codes = np.round(127 * np.log1p(MU * np.abs(narrow) / full_scale) / np.log1p(MU))
    decoded = np.sign(narrow) * np.expm1(codes / 127 * np.log1p(MU)) / MU * full_scale
    return soxr.resample(decoded, PHONE_RATE, rate)


def _fast_size(length: int) -> int:
    """Round up to a size whose Fourier transform is quick."""
    step = 2 ** max(1, length.bit_length() - 3)
    return -(-length // step) * step
