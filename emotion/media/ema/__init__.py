"""Electromagnetic articulography (EMA): where sensors on the tongue and lips were, frame by frame."""

from collections.abc import Sequence

import numpy as np

from emotion.errors import require, some
from emotion.media.audio import segment
from emotion.media.ema.formats import EMA_SUFFIXES, Track, read_track
from emotion.utterance import Utterance

__all__ = ["EMA_SUFFIXES", "Track", "load_ema", "read_track"]


def load_ema(utterance: Utterance, sensors: Sequence[str] = (), max_gap: float = 0.1) -> Track:
    """Read the utterance's track, with drop-outs of up to `max_gap` seconds interpolated."""
    assert utterance.ema is not None
    positions, rate, names = read_track(utterance.ema)
    index = {name.casefold(): number for number, name in enumerate(names)}
    missing = [name for name in sensors if name.casefold() not in index]
    require(not missing, f"it has no signal from the sensor {some(missing)}; it has {some(names, 24)}")
    chosen = [index[name.casefold()] for name in sensors or names]
    positions = positions[segment(utterance, len(positions), rate), chosen]
    require(len(positions) > 1, "it has fewer than two frames")

    frames = np.arange(len(positions))
    for number, sensor in zip(chosen, positions.swapaxes(0, 1), strict=True):
        known = frames[np.isfinite(sensor).all(axis=1)]
        if len(known) < len(frames):
            gap = (np.diff(known, prepend=-1, append=len(frames)).max() - 1) / rate
            require(
                len(known) and gap <= max_gap,
                f"the sensor {names[number]} drops out for {gap:.2f} s. Leave it out of "
                "features.ema_stats.sensors, or raise features.ema_stats.max_gap",
            )
            for axis in sensor.T:
                axis[:] = np.interp(frames, known, axis[known])
    return Track(positions, rate, [names[number] for number in chosen])
