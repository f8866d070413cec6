"""Any usual audio file or array, as mono float32 at 16 kHz."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr

from emotion import video
from emotion.errors import Absent, EmotionError, require
from emotion.utterance import Utterance

SAMPLE_RATE = 16_000
MIN_SAMPLES = 400  # one 25 ms frame
MAX_CLIP_S = 20 * 60  # of what is held in memory whole; `stream_audio` has no limit
SEGMENT_SLACK_S = 0.1  # annotations often end a little after the file does
BLOCK_S = 30
HOP = SAMPLE_RATE // 100


class Recording(NamedTuple):
    rate: int
    seconds: float  # as declared; 0 if unknown
    blocks: Iterator[np.ndarray]  # (frames, channels), from the utterance's start to its end


def load_audio(utterance: Utterance) -> np.ndarray:
    """The utterance's samples. Errors give the cause, and leave naming the utterance to the caller."""
    samples = to_waveform(*read_frames(utterance)) if utterance.samples is None else utterance.samples
    for perturbation in utterance.perturbations:
        samples = perturbation.apply(samples, SAMPLE_RATE)
    return samples


def read_frames(utterance: Utterance) -> tuple[np.ndarray, int]:
    """(frames, channels) as stored, and their rate."""
    with open_audio(utterance) as (rate, seconds, blocks):
        kept, frames = [], 0
        for block in blocks:
            kept.append(block)
            frames += len(block)
            if (length := max(seconds, frames / rate)) > MAX_CLIP_S:
                raise EmotionError(
                    f"it lasts {length / 60:.0f} minutes, and the limit for a clip is {MAX_CLIP_S // 60}. "
                    "Cut it with a manifest's start and end"
                )
    return kept[0] if len(kept) == 1 else np.concatenate(kept or [np.zeros((0, 1), np.float32)]), rate


def stream_audio(utterance: Utterance) -> Iterator[np.ndarray]:
    """The samples of a recording of any length, a block at a time."""
    if utterance.samples is not None:
        yield from np.array_split(utterance.samples, len(utterance.samples) // (BLOCK_S * SAMPLE_RATE) + 1)
        return
    with open_audio(utterance) as (rate, _, blocks):
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
        for mono in map(_mixed_down, blocks):
            yield mono if rate == SAMPLE_RATE else resampler.resample_chunk(mono)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def duration(utterance: Utterance) -> float:
    """Seconds, from the header. 0 for what cannot be read."""
    if utterance.samples is not None:
        return len(utterance.samples) / SAMPLE_RATE
    try:
        with open_audio(utterance) as recording:
            return recording.seconds
    except (EmotionError, OSError):
        return 0.0


@contextmanager
def open_audio(utterance: Utterance) -> Iterator[Recording]:
    assert utterance.audio is not None
    require(utterance.audio.stat().st_size, "the file is empty")
    if (file := _sound_file(utterance.audio)) is None:
        with video.opened(utterance.audio, "audio") as (_, track):
            end = utterance.end or video.declared_seconds(track) or 0
            require(track.cctx.rate, "the file is not audio, or holds no samples")
            yield Recording(track.cctx.rate, end - (utterance.start or 0), _track_blocks(utterance, track))
        return
    with file:
        require(not _cut_short(file), "the file is truncated: it holds less audio than its header says")
        part = segment(utterance, file.frames, file.samplerate)
        yield Recording(file.samplerate, (part.stop - part.start) / file.samplerate, _file_blocks(file, part))


def _sound_file(path: Path) -> soundfile.SoundFile | None:
    """None for what is left to FFmpeg."""
    if path.suffix.lower() == ".mp3":  # of several joined end to end, libsndfile would read the first alone
        size = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", _head(path), re.DOTALL)
        if size and int.from_bytes(size[1]) < path.stat().st_size - 8192:
            return None
    try:
        return soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path)  # a name need not be UTF-8
    except soundfile.LibsndfileError:
        return None


def _file_blocks(file: soundfile.SoundFile, part: slice) -> Iterator[np.ndarray]:
    left = part.stop - part.start
    try:
        if part.start:
            file.seek(part.start)
        while left and len(block := file.read(min(left, BLOCK_S * file.samplerate), "float32", always_2d=True)):
            left -= len(block)
            yield block
    except soundfile.LibsndfileError as error:
        raise EmotionError(f"the file is damaged or truncated ({error.error_string})") from error
    # An MP3 without a length in its header has only an estimate.
    estimated = file.format == "MP3" and not re.search(b"Xing|Info|VBRI", _head(Path(os.fsdecode(file.name))))
    require(
        estimated or left <= file.samplerate / 10, "the file is truncated: it holds less audio than its header says"
    )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _track_blocks(utterance: Utterance, track: Any) -> Iterator[np.ndarray]:
    """Formats that libsndfile lacks, such as M4A and video."""
    import av

    rate, planar = track.cctx.rate, av.AudioResampler(format="fltp", rate=track.cctx.rate)
    first, last = round((utterance.start or 0) * rate), round((utterance.end or 1e9) * rate)
    held, frames, position = [], 0, 0
    late = round(video.delay(track) * rate)  # times count from the start of the picture
    silence = (np.zeros((min(rate, late - n), track.cctx.channels), np.float32) for n in range(0, late, rate))
    decoded = chain.from_iterable(map(planar.resample, chain(_frames(track), [None])))
    for block in chain(silence, (frame.to_ndarray().T for frame in decoded)):
        if position + len(block) > first:
            held.append(block[max(0, first - position) : last - position])
            frames += len(block)
        position += len(block)
        if frames >= BLOCK_S * rate:
            yield np.concatenate(held)
            held, frames = [], 0
        if position >= last:
            break
    else:
        require(position > late, "the file is not audio, or holds no samples")
        video.require_whole(track, position / rate)
        segment(utterance, position, rate)
    if held:
        yield np.concatenate(held)


def _frames(track: Any) -> Iterator[Any]:
    for packet in track.container.demux(track):
        if not (track.cctx.name.startswith("mp3") and bytes(packet).startswith((b"ID3", b"TAG"))):  # between files
            yield from packet.decode()


def to_waveform(frames: np.ndarray, rate: float) -> np.ndarray:
    """Mix (frames, channels) down and resample, refusing what no model could judge."""
    too_short = f"the audio is too short: {len(frames)} samples, under 25 ms"
    require(len(frames) * SAMPLE_RATE >= MIN_SAMPLES * rate, too_short)
    mono = _mixed_down(frames)
    if mono.min() == mono.max():
        raise (
            EmotionError("the channels cancel each other out")
            if np.ptp(frames, axis=0).any()
            else Absent("the audio is pure silence")
        )
    return mono if rate == SAMPLE_RATE else soxr.resample(mono, rate, SAMPLE_RATE)


def _mixed_down(frames: np.ndarray) -> np.ndarray:
    peaks = np.array([np.ptp(channel) for channel in frames.T])
    require(np.isfinite(peaks).all(), "the audio holds NaN or infinite samples")
    # A dead channel is left out, or it would halve the level.
    live = [channel for channel, peak in zip(frames.T, peaks, strict=True) if peak >= peaks.max() / 100]
    return np.ascontiguousarray(live[0] if len(live) == 1 else np.mean(live, axis=0))


def from_array(array: np.ndarray, rate: float) -> np.ndarray:
    """A waveform from float or PCM samples, with any channels on the shorter axis."""
    require(array.ndim in (1, 2), f"an audio array has one or two axes, not {array.ndim}")
    require(array.dtype.kind == "f" or array.dtype in ("uint8", "int16", "int32"), f"{array.dtype} is not audio")
    frames = array.astype(np.float32)
    if array.dtype.kind != "f":
        frames = frames / 2 ** (8 * array.itemsize - 1) - (array.dtype.kind == "u")
    peak = np.abs(frames).max(initial=0)
    require(not 64 < peak < np.inf, f"the samples reach {peak:.0f}. Give floats from -1 to 1, or int16")
    require(array.dtype != "int32" or not 0 < peak <= 2**-16, "these int32 samples hold 16-bit values. Give int16")
    if frames.ndim == 1:
        frames = frames[:, None]
    return to_waveform(frames.T if len(frames) < frames.shape[1] else frames, rate)


def trim_silence(samples: np.ndarray, below_db: float = 35.0, margin_s: float = 0.1) -> np.ndarray:
    """Cut both ends down to a margin around the frames within `below_db` of the loudest."""
    first, last = loud_span(samples, below_db)
    margin = round(margin_s * SAMPLE_RATE)
    return samples[max(0, first - margin) : last + margin]


def loud_span(samples: np.ndarray, below_db: float = 35.0) -> tuple[int, int]:
    energy = frame_energy(samples)
    loud = np.flatnonzero(energy >= energy.max() * 10 ** (-below_db / 10))
    return int(loud[0]) * HOP, int(loud[-1] + 1) * HOP


def frame_energy(samples: np.ndarray) -> np.ndarray:
    """The variance over 30 ms, every 10 ms."""
    energy = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    return np.convolve(energy, np.ones(3) / 3)[1:-1]


def segment(utterance: Utterance, frames: int, rate: float) -> slice:
    """The frames between the utterance's start and end."""
    seconds = frames / rate
    start, end = utterance.start or 0.0, seconds if utterance.end is None else utterance.end
    require(start <= seconds and end <= seconds + SEGMENT_SLACK_S, f"the file ends at {seconds:.2f} s")
    return slice(round(start * rate), min(round(end * rate), frames))


def _cut_short(file: soundfile.SoundFile) -> bool:
    # libsndfile reads a truncated WAV, AIFF, AU, W64 or RF64 without complaint, but logs it. Recorders that
    # stream declare a length near 2 or 4 GB instead of the real one.
    sizes = re.search(r"(?:data|SSND|Data Size|riff|Riff size) +: (\d+) \(should be (\d+)\)", file.extra_info)
    return sizes is not None and int(sizes[2]) + 1 < int(sizes[1]) < 0x7FFF0000
