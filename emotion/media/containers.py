"""Files as FFmpeg reads them, through PyAV: their tracks, and sound at its own timestamps."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from emotion.errors import Absent, EmotionError, require

SLACK_S = 0.5  # between the length that a track declares and what it holds
JITTER_S = 0.1  # a smaller step in the timestamps is rounding, or a codec's delay
LONGEST_GAP_S = 3600  # a larger step is a clock that was set anew
MOST_DAMAGED = 0.2  # of a track's packets
ESTIMATED = ("aac", "ac3", "eac3", "dts", "amr", "wav")  # formats whose length is guessed from the bit rate
NOUNS = {"audio": "sound", "video": "picture"}

Source = Path | bytes  # a file, or what a file holds


def open_bytes(source: Source) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


@contextmanager
def open_track(source: Source, kind: str) -> Iterator[Any]:
    """Give the "audio" or "video" track that a player would choose."""
    import av

    # The whitelist keeps a playlist in disguise from opening the network, and an upload from opening files.
    if isinstance(source, Path):
        require(source.stat().st_size, "the file is empty")
        file, protocols = str(source.absolute()), "file"
    else:
        require(source, "the file is empty")
        file, protocols = io.BytesIO(source), "none"  # type: ignore[assignment]
    try:
        with av.open(file, "r", options={"protocol_whitelist": protocols}) as container:
            yield _default_track(getattr(container.streams, kind), kind)
    except (av.FFmpegError, ValueError) as error:
        raise EmotionError(f"the file is not {kind}, or is damaged or truncated") from error


def _default_track(tracks: Any, kind: str) -> Any:
    from av.stream import Disposition

    tracks = [track for track in tracks if not track.disposition & Disposition.attached_pic]
    if not tracks:
        raise Absent(f"the file has no {NOUNS[kind]} track")
    track = max(tracks, key=lambda track: bool(track.disposition & Disposition.default))
    require(track.cctx, f"its {NOUNS[kind]} is in a codec that FFmpeg cannot decode")
    return track


def lacks_track(path: Path, kind: str) -> bool:
    """Tell whether a readable file has no such track. An unreadable one is reported when it is used."""
    try:
        with open_track(path, kind):
            return False
    except (EmotionError, OSError) as error:
        return isinstance(error, Absent)


def declared_seconds(track: Any) -> float | None:
    if track.duration:
        return float(track.duration * track.time_base)
    return track.container.duration / 1e6 if track.container.duration else None


def stated_seconds(source: Source) -> float:
    """Return the length of the sound by the file's header, or 0 where that is missing or a guess."""
    with suppress(EmotionError), open_track(source, "audio") as track:
        return 0 if _length_is_a_guess(track) else declared_seconds(track) or 0
    return 0


def _length_is_a_guess(track: Any) -> bool:
    name = track.container.format.name
    # An MP3 without a header declares what its size and first bit rate suggest, and so never more than they hold.
    by_size = 8 * track.container.size / (track.cctx.bit_rate or 1)
    return name in ESTIMATED or (name == "mp3" and (declared_seconds(track) or 0) - SLACK_S < by_size)


def last_timestamp(source: Source, kind: str) -> float:
    """Read all packets for the time of the last one, in any track."""
    with open_track(source, kind) as track:
        packets = track.container.demux()
        return max((float(packet.pts * packet.time_base) for packet in packets if packet.pts is not None), default=0)


def require_whole(source: Source, track: Any, reached: float) -> None:
    """Refuse a file that ended before the length that it declares."""
    if track.container.format.name == "ogg":  # it declares whatever length is left
        require(_ends_with_whole_page(source), f"the file is truncated: it breaks off at {reached:.1f} s")
    if _length_is_a_guess(track):
        return
    declared = declared_seconds(track) or 0
    if reached < declared - SLACK_S and not track.duration:  # another track may be the longer
        reached = last_timestamp(source, track.type)
    require(reached >= declared - SLACK_S, f"the file is truncated: it ends at {reached:.1f} s of {declared:.1f} s")


def _ends_with_whole_page(source: Source) -> bool:
    with open_bytes(source) as file:
        file.seek(max(0, file.seek(0, io.SEEK_END) - 2**17))
        page = b"OggS" + file.read().rpartition(b"OggS")[2]
    if len(page) < 27:
        return False
    header = 27 + page[26]
    return len(page) >= header + sum(page[27:header])


def decode_sound(source: Source, on_damage: Callable[[str], None]) -> Iterator[tuple[np.ndarray, int]]:
    """Yield pieces of (frames, channels) with their rate, and silence wherever the timestamps skip."""
    with open_track(source, "audio") as track:
        clock = 0.0  # seconds that have been yielded
        origin = (track.container.start_time or 0) / 1e6  # times count from the start of the picture
        for frame in _frames(track, on_damage):
            gap = 0.0 if frame.time is None else frame.time - origin - clock
            if not -JITTER_S < gap < LONGEST_GAP_S:  # the next of several joined files
                origin += gap
            elif gap > JITTER_S:
                yield from _silence(round(gap * frame.rate), frame)
                clock += round(gap * frame.rate) / frame.rate
            yield as_floats(_by_channel(frame)), frame.rate
            clock += frame.samples / frame.rate
        require(clock, "the file is not audio, or holds no samples")
        require_whole(source, track, clock)


def _frames(track: Any, on_damage: Callable[[str], None]) -> Iterator[Any]:
    """Decode every packet that can be, and report the others."""
    import av

    packets, damaged = 0, []
    for packet in track.container.demux(track):
        if track.cctx.name.startswith("mp3") and bytes(packet).startswith((b"ID3", b"TAG")):  # between joined files
            continue
        packets += 1
        try:
            yield from packet.decode()
        except av.FFmpegError:
            damaged.append(float((packet.pts or 0) * packet.time_base))
    require(len(damaged) <= MOST_DAMAGED * packets, "the file is not audio, or is damaged or truncated")
    if damaged:
        on_damage(f"skipped {len(damaged)} of its {packets} packets as damaged, the first at {damaged[0]:.1f} s")


def _by_channel(frame: Any) -> np.ndarray:
    samples = frame.to_ndarray()
    return samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)


def _silence(frames: int, like: Any) -> Iterator[tuple[np.ndarray, int]]:
    for first in range(0, frames, like.rate):
        yield np.zeros((min(like.rate, frames - first), like.layout.nb_channels), np.float32), like.rate


def as_floats(samples: np.ndarray) -> np.ndarray:
    """Bring PCM of any depth to float32 from -1 to 1."""
    floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind == "f":
        return floats
    floats = floats / 2 ** (8 * samples.itemsize - 1)
    return floats - 1 if samples.dtype.kind == "u" else floats
