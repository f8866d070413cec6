"""Cutting a recording of any length into stretches of speech, holding a minute or two at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from emotion.audio import HOP, SAMPLE_RATE, frame_energy, loud_span, stream_audio
from emotion.utterance import Utterance

# Lengths are in frames of 10 ms.
PAUSE = 45  # a shorter gap is part of the speech
SHORTEST, LONGEST = 25, 1000
NOISE_REACH, PEAK_REACH = 300, 100  # how far the noise floor and the loudest frame are looked for
HELD = 2 * LONGEST  # a stretch this near the end of what was read may still grow
ABOVE_NOISE_DB, SURELY_ABOVE_NOISE_DB, BELOW_PEAK_DB = 6, 12, 40
STEADY_DB = 6  # syllables rise and fall by more; noise does not, even where a dip in it lowered the floor
SILENT_DB, FAINTEST_DB = -110, -65  # digital silence; the least that a stretch must reach


def segments(utterance: Utterance, margins: Iterable[float]) -> Iterator[Utterance]:
    """Each has the start and end of its speech, and samples that reach into the quiet around it.

    `margins` are the seconds of quiet that the model's training clips had before and after their speech.
    """
    before, after = (round(seconds * SAMPLE_RATE) for seconds in margins)
    samples, offset, done = np.zeros(0, np.float32), round((utterance.start or 0) * SAMPLE_RATE), 0
    for block in chain(stream_audio(utterance), [None]):
        samples = samples if block is None else np.concatenate([samples, block])
        if len(samples) < (SHORTEST if block is None else 2 * HELD) * HOP:
            continue
        level = 10 * np.log10(frame_energy(samples) + 1e-12)
        spans, settled = speech_spans(level, done), len(level) - (0 if block is None else HELD)
        edges = [(0, done), *spans, (len(level), 0)]
        for (_, previous), (first, last), (following, _) in zip(edges, spans, edges[2:], strict=False):
            if first >= settled:
                break
            done, (loud, quiet) = last, loud_span(samples[first * HOP : last * HOP])
            low = max(previous * HOP, first * HOP + min(0, loud - before))
            high = min(following * HOP, max(last * HOP, first * HOP + quiet + after))
            clip = _without_pauses(samples[low:high], before, after).copy()
            start, end = (round((offset + frame * HOP) / SAMPLE_RATE, 3) for frame in (first, last))
            yield replace(utterance, samples=clip, start=start, end=end, text=None, given={})
        dropped = max(0, max(done, settled) - NOISE_REACH)
        samples, offset, done = samples[dropped * HOP :], offset + dropped * HOP, max(0, done - dropped)


def _without_pauses(clip: np.ndarray, before: int, after: int) -> np.ndarray:
    """Digital silence that starts abruptly was put there later. What a recording fades into is its own, and stays."""

    def added(samples: np.ndarray, margin: int) -> int:
        zeros = int(np.flatnonzero(samples)[0])
        fades = (samples[zeros : zeros + 2 * HOP] == 0).mean() > 0.5
        return 0 if fades and zeros > margin / 5 else zeros

    return clip[added(clip, before) : len(clip) - added(clip[::-1], after)]


def speech_spans(level: np.ndarray, after: int = 0) -> list[tuple[int, int]]:
    """The frames, from `after` on, that stand out from the noise around them. `level` is in dB."""
    near_silence = minimum_filter1d(level, 7) < SILENT_DB
    noise = minimum_filter1d(np.where(near_silence, np.inf, level), 2 * NOISE_REACH + 1)
    peak = maximum_filter1d(level, 2 * PEAK_REACH + 1)
    active = np.flatnonzero((level > noise + ABOVE_NOISE_DB) & (level > peak - BELOW_PEAK_DB))
    sure, spans = (level > noise + SURELY_ABOVE_NOISE_DB) & (level > FAINTEST_DB), list[tuple[int, int]]()
    active = active[active >= after]
    for run in np.split(active, np.flatnonzero(np.diff(active) > PAUSE) + 1):
        enough = len(run) and run[-1] - run[0] >= SHORTEST and sure[run].sum() >= SHORTEST / 2
        if enough and np.ptp(np.percentile(level[run[0] : run[-1]], [10, 95])) > STEADY_DB:
            spans += pairwise(_cuts(level, int(run[0]), int(run[-1]) + 1))
    return spans


def _cuts(level: np.ndarray, first: int, last: int) -> list[int]:
    """Unbroken speech is cut where it is quietest."""
    cuts = [first]
    while last - cuts[-1] > LONGEST:
        low, high = cuts[-1] + LONGEST // 3, min(cuts[-1] + LONGEST, last - LONGEST // 3)
        cuts.append(low + int(np.convolve(level[low:high], np.ones(9), "valid").argmin()) + 4)
    return [*cuts, last]
