"""Several channels: mixing them down, and telling whether they hold different people."""

from collections.abc import Iterable

import numpy as np

FRAME = 512  # samples at 16 kHz
FRAMES_A_SECOND = 16_000 / FRAME
DEAD = 1 / 100  # of the loudest channel's range
LOUD_DB, FAINTEST_DB = 25, -70  # a loud frame lies within the first of its block's peak, and above the second
LEAD_DB = 10  # over all other channels, where a channel holds a voice of its own
LEAD_S = 0.3
UNDIVIDED_S = 120  # of sound in which no channel leads: then all hear the same
BLEED_DB, BLEED_FRAMES = 15, 9


def mix_down(frames: np.ndarray) -> np.ndarray:
    """Average (frames, channels), so that neither a dead nor an inverted channel takes from the sound."""
    if frames.shape[1] == 1:
        return frames[:, 0]
    channels = np.ascontiguousarray(frames.T)
    ranges = np.ptp(channels, axis=1)
    loudest = channels[ranges.argmax()]
    live = [_in_phase(channel, loudest) for channel in channels[ranges >= DEAD * ranges.max()]]
    return np.mean(live, axis=0)


def _in_phase(channel: np.ndarray, reference: np.ndarray) -> np.ndarray:
    ours, theirs = channel - channel.mean(), reference - reference.mean()
    is_inverted = (ours * theirs).mean() < -0.5 * ours.std() * theirs.std()
    return -channel if is_inverted else channel


def with_channels(frames: np.ndarray, count: int) -> np.ndarray:
    """Give the frames that many channels, where a recording changes its layout midway."""
    return frames if frames.shape[1] == count else np.repeat(mix_down(frames)[:, None], count, axis=1)


def are_separate(blocks: Iterable[np.ndarray]) -> bool:
    """Tell whether two or more channels each have sound that the others lack, reading no further than needed."""
    leading, sounding = np.zeros(1), 0.0
    for block in blocks:
        if block.shape[1] == 1:
            return False
        levels = _levels(block)
        is_loud = levels > max(levels.max(initial=FAINTEST_DB) - LOUD_DB, FAINTEST_DB)
        leads = is_loud & (levels > _loudest_other(levels) + LEAD_DB)
        leading = leading + leads.sum(axis=0) / FRAMES_A_SECOND
        sounding += is_loud.any(axis=1).sum() / FRAMES_A_SECOND
        if (leading >= LEAD_S).sum() > 1:
            return True
        if sounding > UNDIVIDED_S and leading.max() < LEAD_S:
            return False
    return False


def without_bleed(block: np.ndarray) -> np.ndarray:
    """Mute each channel while it only echoes a far louder one."""
    levels = _levels(block)
    if not len(levels):
        return block
    padded = np.pad(levels, [(BLEED_FRAMES // 2,) * 2, (0, 0)], mode="edge")
    nearby = np.lib.stride_tricks.sliding_window_view(padded, BLEED_FRAMES, axis=0).max(axis=2)
    is_own = nearby > _loudest_other(nearby) - BLEED_DB
    frame_of_sample = np.minimum(np.arange(len(block)) // FRAME, len(levels) - 1)
    return np.where(is_own[frame_of_sample], block, block.mean(axis=0))


def _levels(block: np.ndarray) -> np.ndarray:
    """Return the decibels of (frames, channels)."""
    count = len(block) // FRAME
    frames = np.ascontiguousarray(block[: count * FRAME].T).reshape(block.shape[1], count, FRAME)
    return 10 * np.log10(frames.var(axis=2).T + 1e-14)


def _loudest_other(levels: np.ndarray) -> np.ndarray:
    second, first = np.split(np.sort(levels, axis=1)[:, -2:], 2, axis=1)
    return np.where(levels == first, second, first)
