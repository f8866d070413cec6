"""A seeded change to a waveform."""

from dataclasses import dataclass

import numpy as np
import soxr


@dataclass(frozen=True)
class Perturbation:
    speed: float = 1.0  # as of a tape, so the pitch moves with it
    semitones: float = 0.0
    gain_db: float = 0.0
    snr_db: float | None = None  # of added white noise
    seed: int = 0

    def apply(self, samples: np.ndarray, rate: int) -> np.ndarray:
        if self.semitones:
            from librosa.effects import pitch_shift

            padded = np.pad(samples, (0, max(0, 512 - len(samples))))
            samples = pitch_shift(padded, sr=rate, n_steps=self.semitones, n_fft=512)[: len(samples)]
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate)
        if self.snr_db is not None:
            noise = np.random.default_rng(self.seed).normal(size=len(samples))
            samples = samples + noise * np.sqrt(np.mean(samples**2) / np.mean(noise**2) / 10 ** (self.snr_db / 10))
        return (samples * 10 ** (self.gain_db / 20)).astype(np.float32)
