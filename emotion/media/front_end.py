"""Which samples of a clip a model hears: the same in training, in prediction and in timelines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from emotion.media.audio import MIN_SAMPLES, SAMPLE_RATE, load_audio
from emotion.media.segmenter import Stretch, find_stretches
from emotion.utterance import Span, Utterance

VERSION = 1  # part of the cache key of every audio feature
HOP = SAMPLE_RATE // 100  # lengths below are in these frames of 10 ms
QUIET_DB = 40  # below the loud frames of the speech
ABOVE_NOISE_DB, LOUDEST_NOISE_DB = 6, 20
SHORTEST_PAUSE = 12  # a shorter gap is the closure of a consonant
SHORTEST_NOISE = 8  # of a margin that the noise is measured in
SHORTEST_SOUND = 3


@dataclass(frozen=True)
class FrontEnd:
    raw: bool = False  # the model hears a clip as it is, with its pauses and at its own level
    speech_only: bool = True  # it trained on speech alone, and has no answer for other sounds
    margin_s: float = 0.0  # kept around each sound: an encoder hears emotion in breaths, and statistics only silence

    def cut(self, utterance: Utterance) -> np.ndarray:
        """Return the samples that the model hears. A clip without speech gives its other sounds."""
        samples = load_audio(utterance)
        if self.raw:
            return samples
        spans = None if utterance.perturbations else utterance.spans
        if spans is None and self.speech_only:
            spans = speech_spans(samples)
        margin = round(self.margin_s * SAMPLE_RATE)
        is_kept = np.zeros(len(samples), bool)
        for first, last in spans or sound_spans(samples):
            is_kept[max(0, first - margin) : last + margin] = True
        kept = samples[is_kept]
        return np.pad(kept, (0, max(0, MIN_SAMPLES - len(kept))), mode="edge")


def speech_spans(samples: np.ndarray) -> tuple[Span, ...]:
    """Find the speech in a clip, without its margins and pauses."""
    return without_pauses(list(find_stretches([samples])))


def sound_spans(samples: np.ndarray) -> tuple[Span, ...]:
    """Find whatever sounds in a clip, speech or not."""
    return without_pauses([Stretch(samples, 0, 0, len(samples))])


def without_pauses(stretches: Sequence[Stretch]) -> tuple[Span, ...]:
    """Narrow the stretches to their audible parts.

    The detector says where speech is, but not to the frame, and the statistics of a clip change with every frame of
    silence or room tone that is left in it.
    """
    if not stretches:
        return ()
    energies = [_energy(stretch.samples) for stretch in stretches]
    loud = max(np.percentile(_smoothed(energy), 95) for energy in energies)
    spans = []
    for stretch, energy in zip(stretches, energies, strict=True):
        for first, last in _audible(stretch, energy, loud):
            spans.append((stretch.offset + first * HOP, stretch.offset + last * HOP))
    return tuple(spans) or tuple((stretch.start, stretch.end) for stretch in stretches)


def _audible(stretch: Stretch, energy: np.ndarray, loud: float) -> Iterable[Span]:
    """Return the runs of frames that stand above the quiet, from the first to the last that stand above the noise."""
    smooth, quiet = _smoothed(energy), loud * 10 ** (-QUIET_DB / 10)
    before = smooth[: (stretch.start - stretch.offset) // HOP]
    after = smooth[(stretch.end - stretch.offset) // HOP :]
    starts = np.flatnonzero(smooth > max(quiet, _above_noise(before, loud)))
    ends = np.flatnonzero(smooth > max(quiet, _above_noise(after, loud)))
    if not len(starts) or not len(ends):
        return []
    frames = np.flatnonzero((smooth > quiet) & (energy > quiet / 10))
    frames = frames[(frames >= starts[0]) & (frames <= ends[-1])]
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > SHORTEST_PAUSE) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run) >= SHORTEST_SOUND]


def _above_noise(margin: np.ndarray, loud: float) -> float:
    if len(margin) < SHORTEST_NOISE:
        return 0.0
    return min(float(np.median(margin)) * 10 ** (ABOVE_NOISE_DB / 10), loud * 10 ** (-LOUDEST_NOISE_DB / 10))


def _energy(samples: np.ndarray) -> np.ndarray:
    whole = samples[: len(samples) // HOP * HOP]
    return whole.reshape(-1, HOP).var(axis=1) if len(whole) else np.zeros(1)


def _smoothed(energy: np.ndarray) -> np.ndarray:
    return np.convolve(energy, np.ones(3) / 3)[1:-1]
