"""Seeded changes to a waveform. Their `repr` is part of the cache key."""

from dataclasses import dataclass, field

import numpy as np
import soxr

from emotion.errors import require


@dataclass(frozen=True)
class Perturbation:
    speed: float = 1.0  # as of a tape, so the pitch moves with it
    semitones: float = 0.0
    gain_db: float = 0.0
    snr_db: float | None = None  # over the whole clip
    noise: str = "white"  # or "pink", or the hash of `recording`
    recording: np.ndarray | None = field(default=None, compare=False, repr=False)
    seed: int = 0

    def apply(self, samples: np.ndarray, rate: int) -> np.ndarray:
        if self.semitones:
            from librosa.effects import pitch_shift

            padded = np.pad(samples, (0, max(0, 512 - len(samples))))
            samples = pitch_shift(padded, sr=rate, n_steps=self.semitones, n_fft=512)[: len(samples)]
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate)
        if self.snr_db is not None:
            noise = self._noise(len(samples))
            require(noise.any(), "the stretch of noise drawn for it is silent")
            samples = samples + noise * np.sqrt(samples.var() / noise.var() / 10 ** (self.snr_db / 10))
        return (samples * 10 ** (self.gain_db / 20)).astype(np.float32)

    def _noise(self, length: int) -> np.ndarray:
        random = np.random.default_rng(self.seed)
        if self.recording is not None:
            return self.recording.take(random.integers(len(self.recording)) + np.arange(length), mode="wrap")
        white = random.normal(size=length)
        if self.noise == "white":
            return white
        # Power falls as 1/f, from about 20 Hz: below that it would count in the ratio without being heard.
        frequencies = np.fft.rfftfreq(length)
        return np.fft.irfft(np.fft.rfft(white) * (frequencies > 1 / 800) / np.sqrt(frequencies + 1e-9), length)
