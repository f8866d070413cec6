"""Finding copies of a recording by the peaks of its spectrogram, after Wang, ISMIR 2003.

The peaks survive lossy coding, resampling, gain, trimming and light noise. Two takes of one sentence share few of
them, because no speaker repeats pitch and timing that exactly. Clips that share triplets of peaks are looked up in a
sorted index, and only those are compared.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FRAME, HOP = 384, 64  # samples at 8 kHz: 48 ms, every 8 ms
FRAMES_A_SECOND = 8000 // HOP
LOW_BIN, HIGH_BIN = 12, 164  # 250 to 3,400 Hz, which a phone line keeps
BINS = 256  # a peak is stored as frame * BINS + bin
PEAKS_A_SECOND = 30
RANGE_DB = 35  # below the strongest peak; fainter ones would drown in light noise

PARTNERS = 4  # the following peaks that a peak forms triplets with
PLACE_BITS = 29  # an index entry is a triplet's hash, and below it the place of its first peak
NEIGHBOURS = 6  # the most clips that a triplet is paired with, which keeps the search linear
MIN_VOTES = 2
# Where two clips overlap, copies share more than this part of their peaks, by more than chance would give.
SHARE, BEYOND_CHANCE = 0.5, 6

_WINDOW = np.hanning(FRAME).astype(np.float32)
_TILT = np.arange(LOW_BIN, HIGH_BIN, dtype=np.float32)  # or all peaks would lie in the first formant
_ADJACENT = np.array([frames * BINS + bins for frames in (-1, 0, 1) for bins in (-1, 0, 1)])

Pair = tuple[int, int]


def find_peaks(samples: np.ndarray) -> np.ndarray:
    """Return the strongest spectral peaks of 16 kHz samples, in order of time."""
    halved = samples[: len(samples) - 1 : 2] + samples[1::2]
    if len(halved) < FRAME:
        return np.zeros(0, np.int32)
    frames = sliding_window_view(halved - halved.mean(), FRAME)[::HOP]
    spectrum = np.fft.rfft(frames * _WINDOW)[:, LOW_BIN:HIGH_BIN]
    power = (spectrum.real**2 + spectrum.imag**2) * _TILT
    is_strong = power > power.max() * 10 ** (-RANGE_DB / 10)
    is_highest = power == _maximum_of_nine(_maximum_of_nine(power).T).T
    places = np.flatnonzero(is_strong & is_highest)
    limit = max(PEAKS_A_SECOND, PEAKS_A_SECOND * len(frames) // FRAMES_A_SECOND)
    strongest = places[np.argsort(-power.ravel()[places])[:limit]]
    frame, bin_ = np.divmod(np.sort(strongest), power.shape[1])
    return (frame * BINS + bin_ + 1).astype(np.int32)


def _maximum_of_nine(values: np.ndarray) -> np.ndarray:
    """Take the running maximum along the first axis."""
    padded = np.pad(values, [(4, 4), (0, 0)])
    threes = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
    return np.maximum(np.maximum(threes[:-6], threes[3:-3]), threes[6:])


class Index:
    """The peaks of many clips, which are known by their place in the list. With `matching`, it serves only that."""

    def __init__(self, clips: Sequence[np.ndarray], matching: "Index | None" = None) -> None:
        self.clips = clips
        self.clip = np.repeat(np.arange(len(clips)), [len(peaks) for peaks in clips])
        self.frame, self.bin = np.divmod(np.concatenate([np.zeros(0, np.int64), *clips]), BINS)
        triplets = []
        for near in range(1, PARTNERS):
            first = np.arange(len(self.bin)) if matching is None else self._begun_as_in(matching, near)
            triplets += [self._triplets(first, near, far) for far in range(near + 1, PARTNERS + 1)]
        self.entries = np.concatenate(triplets)
        self.entries.sort()

    def copies_within(self) -> set[Pair]:
        """Return pairs of copies. Among many copies of one clip, they are enough to link all."""
        hashes, places = np.divmod(self.entries, 2**PLACE_BITS)
        ours, theirs = [], []
        for step in range(1, NEIGHBOURS + 1):
            equal = np.flatnonzero(hashes[:-step] == hashes[step:])
            first, second = places[equal], places[equal + step]
            apart = self.clip[first] != self.clip[second]
            ours.append(first[apart])
            theirs.append(second[apart])
        return self._confirmed(np.concatenate(ours), self, np.concatenate(theirs))

    def copies_in(self, other: "Index") -> set[Pair]:
        """Return the pairs of one of our clips and its copy in the other index."""
        hashes, places = np.divmod(self.entries, 2**PLACE_BITS)
        starts = other.entries.searchsorted(hashes << PLACE_BITS)
        counts = other.entries.searchsorted((hashes + 1) << PLACE_BITS) - starts
        ours, theirs = [], []
        for step in range(NEIGHBOURS):
            ours.append(places[counts > step])
            theirs.append(other.entries[starts[counts > step] + step] % 2**PLACE_BITS)
        return self._confirmed(np.concatenate(ours), other, np.concatenate(theirs))

    def _begun_as_in(self, other: "Index", near: int) -> np.ndarray:
        """Find the peaks that, with the one `near` places on, have the first two bins of a triplet of the other's."""
        is_wanted = np.zeros(BINS * BINS, bool)
        for step in range(1, PARTNERS):
            is_wanted[other.bin[:-step] * BINS + other.bin[step:]] = True
        return np.flatnonzero(is_wanted[self.bin[:-near] * BINS + self.bin[near:]])

    def _triplets(self, first: np.ndarray, near: int, far: int) -> np.ndarray:
        """Make an entry of each of these peaks with the two that come `near` and `far` places after it."""
        first = first[first + far < len(self.clip)]
        first = first[self.clip[first] == self.clip[first + far]]
        hashes = self.bin[first]
        for later in (first + near, first + far):
            delay = np.minimum((self.frame[later] - self.frame[first]) // 2, 15)
            hashes = (hashes * BINS + self.bin[later]) * 16 + delay
        return (hashes << PLACE_BITS) + first

    def _confirmed(self, ours: np.ndarray, other: "Index", theirs: np.ndarray) -> set[Pair]:
        """Compare the clips in which several equal triplets lie at about the same distance in time."""
        pairs = self.clip[ours] * len(other.clips) + other.clip[theirs]
        shifts = self.frame[ours] - other.frame[theirs]
        order = np.lexsort([shifts, pairs])
        pairs, shifts = pairs[order], shifts[order]
        is_new = (np.diff(pairs, prepend=-1) != 0) | (np.diff(shifts, prepend=0) > 1)
        starts = np.flatnonzero(is_new)
        votes = np.diff(starts, append=len(pairs))
        middles = (starts + votes // 2)[votes >= MIN_VOTES]

        confirmed = set()
        for pair, shift in zip(pairs[middles].tolist(), shifts[middles].tolist(), strict=True):
            first, second = divmod(pair, len(other.clips))
            if (first, second) not in confirmed and _agree(self.clips[first], other.clips[second] + shift * BINS):
                confirmed.add((first, second))
        return confirmed


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two aligned clips have the same peaks where they overlap."""
    overlap = [max(first[0], second[0]) - 2 * BINS, min(first[-1], second[-1]) + 2 * BINS]
    first = first[slice(*first.searchsorted(overlap))]
    second = second[slice(*second.searchsorted(overlap))]
    needed = SHARE * min(len(first), len(second)) + BEYOND_CHANCE
    if min(len(first), len(second)) < needed:
        return False
    adjacent = second[:, None] + _ADJACENT
    nearest = first.take(first.searchsorted(adjacent), mode="clip")
    return bool((nearest == adjacent).any(axis=1).sum() >= needed)
