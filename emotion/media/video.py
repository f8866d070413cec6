"""Sampled pictures of a video."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from emotion.errors import require
from emotion.media.containers import declared_seconds, last_timestamp, open_track, require_whole

LARGEST = 540  # pixels on a picture's shorter side; faces are cropped far smaller


def pictures(path: Path, start: float | None, end: float | None, rate: float, limit: int) -> Iterator[np.ndarray]:
    """Yield upright RGB pictures (height, width, 3), `rate` a second, or as sparse as keeps them to `limit`."""
    with open_track(path, "video") as track:
        track.cctx.thread_type = "AUTO"
        first = start or 0.0
        last = end or declared_seconds(track) or last_timestamp(path, "video") + 0.001
        step = max(1 / rate, (last - first) / limit)
        zero = float((track.start_time or 0) * track.time_base)
        if first:
            track.container.seek(int((zero + first) / track.time_base), stream=track)
        due, reached = first, 0.0
        for number, frame in enumerate(track.container.decode(track)):
            time = number / float(track.guessed_rate or 25) if frame.time is None else frame.time - zero
            reached = time + float((frame.duration or 0) * track.time_base)
            if end is not None and time >= end:
                return
            if due - 1e-6 <= time and due < first + step * (limit - 0.5):
                due = first + step * (math.floor((time - first) / step + 1e-3) + 1)
                yield _upright(frame, float(track.sample_aspect_ratio or 1))
        require_whole(path, track, reached)
        require(due > first, f"the file ends at {reached:.2f} s")


def _upright(frame: Any, pixel_aspect: float) -> np.ndarray:
    shrink = min(1, LARGEST / min(frame.width, frame.height))
    width, height = round(frame.width * shrink * pixel_aspect), round(frame.height * shrink)
    picture = frame.to_ndarray(format="rgb24", width=width, height=height)
    return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))
