"""Finding the stretches of speech in audio as it comes, from a file or a live stream, in bounded memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from emotion.media.audio import SAMPLE_RATE
from emotion.media.silero import CONTEXT, FRAME, Silero

# Lengths are in the detector's frames of 32 ms, and its verdicts in log-odds.
PAUSE = 14  # a shorter gap is part of the speech
LONGEST = 312  # unbroken speech is cut into stretches of at most 10 s
MARGIN = 10  # the detector is late, and leaves out sighs and soft endings
MAYBE, SURE, ENOUGH = -2.0, 2.5, 0.35
EVIDENCE = 16  # the frames in a row that a stretch is judged by
SLOWER = 1.25

# The detector is deaf to faint speech, so each frame is scaled by the loudest one near it.
LEVEL, LOOK_BACK, LOOK_AHEAD = 0.15, 250, 3
FAINTEST = 1e-7
SOUND_DB = 35  # where any sound counts: below the loudest nearby frame

_LOW_PASS = (np.hanning(65) / np.hanning(65).sum()).astype(np.float32)


class Stretch(NamedTuple):
    """Its samples reach beyond the speech by a margin. Places count samples from the start of the recording."""

    samples: np.ndarray
    offset: int  # of the first sample
    start: int  # of the speech
    end: int

    def shifted(self, samples: int) -> "Stretch":
        return Stretch(self.samples, self.offset + samples, self.start + samples, self.end + samples)

    def between(self, start: int, end: int) -> "Stretch":
        """Return a part of the speech, with a margin only where it ends as the whole does."""
        low = self.offset if start <= self.start else start
        high = self.offset + len(self.samples) if end >= self.end else end
        return Stretch(self.samples[low - self.offset : high - self.offset], low, start, end)


class Segmenter:
    """Feed it 16 kHz samples in pieces of any size. The stretches do not depend on those sizes."""

    def __init__(self, speech_only: bool = True, margin_s: float = 0.0) -> None:
        self.detector = Silero() if speech_only else None
        self.margin = max(MARGIN, round(margin_s * SAMPLE_RATE / FRAME))
        self.pause = max(PAUSE, self.margin)
        self.received = 0  # samples
        self._samples = np.zeros(CONTEXT, np.float32)  # from CONTEXT before the first held frame
        self._first = 0  # the number of the first held frame
        self._levels = np.zeros(0, np.float32)  # of each held frame
        self._earlier_levels = np.zeros(LOOK_BACK, np.float32)
        self._odds = np.zeros(0, np.float32)  # of the held frames that have been judged
        self._next = 0  # the first held frame that a further stretch can start at
        self._done = 0  # where the last stretch ended, which no margin reaches back over

    @property
    def settled(self) -> int:
        """The sample before which no further stretch will start."""
        return (self._first + self._next) * FRAME

    def push(self, samples: np.ndarray) -> list[Stretch]:
        """Take more audio, and return the stretches that have ended."""
        if not self.received and len(samples):
            self._samples[:] = samples[0]  # or an offset would begin with a step
        self.received += len(samples)
        self._samples = np.concatenate([self._samples, samples], dtype=np.float32)
        self._judge(LOOK_AHEAD)
        return self._harvest(is_final=False)

    def finish(self) -> list[Stretch]:
        """Return the stretch that the end of the audio ends."""
        self._samples = np.pad(self._samples, (0, -self.received % FRAME), mode="edge")
        self._judge(0)
        return self._harvest(is_final=True)

    def _judge(self, waiting: int) -> None:
        """Get the odds of speech for all but the last `waiting` frames."""
        count = (len(self._samples) - CONTEXT) // FRAME
        new = self._samples[CONTEXT:][len(self._levels) * FRAME : count * FRAME]
        self._levels = np.concatenate([self._levels, new.reshape(-1, FRAME).std(axis=1)])
        first, last = len(self._odds), count - waiting
        if last <= first:
            return
        levels = np.concatenate([self._earlier_levels, self._levels, np.zeros(LOOK_AHEAD, np.float32)])
        nearby = sliding_window_view(levels, LOOK_BACK + 1 + LOOK_AHEAD)[first:last]
        loudest = np.maximum(nearby.max(axis=1), FAINTEST)
        if self.detector:
            odds = self.detector(_scaled(_frames(self._samples)[first:last], loudest[:, None]))
        else:
            odds = np.where(self._levels[first:last] > loudest * 10 ** (-SOUND_DB / 20), SURE, -np.inf)
        self._odds = np.concatenate([self._odds, odds])

    def _harvest(self, is_final: bool) -> list[Stretch]:
        stretches = []
        while True:
            active = self._next + np.flatnonzero(self._odds[self._next :] > MAYBE)
            if not len(active):
                self._next = len(self._odds)
                break
            run = np.split(active, np.flatnonzero(np.diff(active) > PAUSE) + 1)[0]
            first, last = int(run[0]), int(run[-1]) + 1
            if last - first > LONGEST:
                last = high = self._quietest(first + LONGEST // 3, first + LONGEST * 5 // 6)
            elif is_final or len(self._odds) - last >= self.pause:
                high = int(np.min(active[len(run) :], initial=last + self.margin))
            else:  # it may go on
                self._next = first
                break
            stretches += self._take(first, last, high)
            self._next = last
        self._drop(max(0, self._next - self.margin))
        return stretches

    def _quietest(self, first: int, last: int) -> int:
        return first + 1 + int(np.convolve(self._levels[first:last], np.ones(3), "valid").argmin())

    def _take(self, first: int, last: int, high: int) -> list[Stretch]:
        """Give out the frames from `first` to `last` as a stretch, if they are speech."""
        low = max(first - self.margin, self._done)
        offset = (self._first + low) * FRAME
        samples = self._samples[CONTEXT:][low * FRAME : high * FRAME][: self.received - offset].copy()
        if self.detector and not _is_speech(samples, self._odds[low:high]):
            return []
        self._done = last
        end = min((self._first + last) * FRAME, self.received)
        return [Stretch(samples, offset, (self._first + first) * FRAME, end)]

    def _drop(self, frames: int) -> None:
        self._earlier_levels = np.concatenate([self._earlier_levels, self._levels[:frames]])[-LOOK_BACK:]
        self._samples = self._samples[frames * FRAME :]
        self._levels, self._odds = self._levels[frames:], self._odds[frames:]
        self._first += frames
        self._next -= frames
        self._done = max(0, self._done - frames)


def find_stretches(blocks: Iterable[np.ndarray], segmenter: Segmenter | None = None) -> Iterator[Stretch]:
    segmenter = segmenter or Segmenter()
    for block in blocks:
        yield from segmenter.push(block)
    yield from segmenter.finish()


def _is_speech(samples: np.ndarray, odds: np.ndarray) -> bool:
    """Hear a doubtful stretch again, slower and without rumble, which helps a scream or a mumble and no sneeze."""
    evidence = _evidence(odds)
    if evidence >= SURE:
        return True
    centred = samples - samples.mean()
    rumble = np.convolve(centred, _LOW_PASS)[len(_LOW_PASS) // 2 :][: len(centred)]
    slow = soxr.resample(centred - rumble, SAMPLE_RATE, SAMPLE_RATE * SLOWER)
    frames = _frames(np.pad(slow, (CONTEXT, FRAME)))
    second = _evidence(Silero()(_scaled(frames, max(frames.std(axis=1).max(), FAINTEST))))
    return (evidence + second) / 2 >= ENOUGH


def _evidence(odds: np.ndarray) -> float:
    """Return the highest mean of the log-odds over EVIDENCE frames."""
    return float(sliding_window_view(odds, min(EVIDENCE, len(odds))).mean(axis=1).max())


def _frames(samples: np.ndarray) -> np.ndarray:
    return sliding_window_view(samples, CONTEXT + FRAME)[::FRAME]


def _scaled(frames: np.ndarray, loudest: np.ndarray | float) -> np.ndarray:
    return (frames - frames.mean(axis=1, keepdims=True)) * np.float32(LEVEL) / loudest
