"""Containers through PyAV: their tracks, and sampled pictures."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from emotion.errors import Absent, EmotionError, require

SLACK_S = 0.5  # between the length that a track declares and what it holds
ESTIMATED = ("aac", "ac3", "amr", "mp3")  # formats whose length is guessed from the bit rate


@contextmanager
def opened(path: Path, kind: str) -> Iterator[tuple[Any, Any]]:
    """The container and its first "audio" or "video" track."""
    import av

    require(path.stat().st_size, "the file is empty")
    try:
        # The whitelist keeps a playlist in disguise from opening the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as file:
            tracks = getattr(file.streams, kind)
            if not tracks:
                raise Absent(f"the file has no {'sound' if kind == 'audio' else 'picture'} track")
            yield file, tracks[0]
    except (av.FFmpegError, ValueError) as error:
        raise EmotionError(f"the file is not {kind}, or is damaged or truncated") from error


def lacks_track(path: Path, kind: str) -> bool:
    """False for a file that cannot be read: that is reported when it is used."""
    try:
        with opened(path, kind):
            return False
    except (EmotionError, OSError) as error:
        return isinstance(error, Absent)


def declared_seconds(track: Any) -> float | None:
    if track.duration:
        return float(track.duration * track.time_base)
    return track.container.duration / 1e6 if track.container.duration else None


def delay(track: Any) -> float:
    """Seconds by which the track starts after the file does. A codec's few milliseconds do not count."""
    seconds = float((track.start_time or 0) * track.time_base) - (track.container.start_time or 0) / 1e6
    return seconds if seconds > 0.1 else 0.0


def require_whole(track: Any, reached: float, end: float | None = None) -> None:
    declared = declared_seconds(track) or 0
    needed = 0 if track.container.format.name in ESTIMATED else min(declared, end or math.inf) - SLACK_S
    if reached < needed and not track.duration:  # the length is the file's, and another track may be the longer
        with opened(Path(track.container.name), track.type) as (file, _):
            reached = max((float(p.pts * p.time_base) for p in file.demux() if p.pts is not None), default=0)
    require(reached >= needed, f"the file is truncated: it ends at {reached:.1f} s of {declared:.1f} s")


def pictures(path: Path, start: float | None, end: float | None, rate: float, limit: int) -> Iterator[np.ndarray]:
    """Upright RGB pictures (height, width, 3), `rate` a second, or as sparse as keeps them to `limit`."""
    with opened(path, "video") as (file, track):
        track.cctx.thread_type = "AUTO"
        first, zero = start or 0.0, float((track.start_time or 0) * track.time_base)
        step = max(1 / rate, ((end or declared_seconds(track) or 0) - first) / limit)
        if first:
            file.seek(int((zero + first) / track.time_base), stream=track)
        due, reached = first, 0.0
        for number, frame in enumerate(file.decode(track)):
            time = number / float(track.guessed_rate or 25) if frame.time is None else frame.time - zero
            reached = time + float((frame.duration or 0) * track.time_base)
            if end is not None and time >= end:
                return
            if time >= due - 1e-6:
                due = first + step * (math.floor((time - first) / step + 1e-3) + 1)
                shrink = min(1, 540 / min(frame.width, frame.height))  # faces are cropped far smaller
                width = frame.width * shrink * float(track.sample_aspect_ratio or 1)
                picture = frame.to_ndarray(format="rgb24", width=round(width), height=round(frame.height * shrink))
                yield np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))
        require_whole(track, reached, end)
        require(due > first, f"the file ends at {reached:.2f} s")
