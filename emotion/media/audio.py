"""Any audio file or array, as float32 at 16 kHz. Errors give the cause, and leave naming the input to the caller."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
import soxr

from emotion.errors import EmotionError, NoSpeech, require
from emotion.media.channels import mix_down, with_channels
from emotion.media.containers import Source, decode_sound, open_bytes
from emotion.utterance import Pcm, Utterance

SAMPLE_RATE = 16_000
MIN_SAMPLES = 400  # one 25 ms frame
MAX_CLIP_S = 20 * 60  # of what is held in memory whole; `stream_audio` has no limit
SEGMENT_SLACK_S = 0.1  # annotations often end a little after the file does
BLOCK_S = 30
BLOCK_VALUES = 6_000_000  # at most, so that a freak rate or number of channels cannot fill the memory
LOUDEST_FLOAT = 64  # floats beyond this are on the scale of 16-bit integers
# libsndfile reads these ten times faster than FFmpeg. In other formats it can stop early without a word.
PLAIN_HEADERS = (b"RIFF", b"RF64", b"riff", b"FORM", b".snd", b"fLaC", b"NIST", b"caff")
TRUNCATED = "the file is truncated: it holds less audio than its header says"

OnDamage = Callable[[str], None]


def _ignore(damage: str) -> None:
    pass


def load_audio(utterance: Utterance, on_damage: OnDamage = _ignore) -> np.ndarray:
    """Return the utterance's samples as mono float32 at 16 kHz."""
    samples = join_blocks(stream_audio(utterance, on_damage)) if utterance.samples is None else utterance.samples
    for perturbation in utterance.perturbations:
        samples = perturbation.apply(samples, SAMPLE_RATE)
    return samples


def join_blocks(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Join a stream into one clip, and refuse what no model could judge."""
    kept, length = [np.zeros(0, np.float32)], 0
    for block in blocks:
        kept.append(block)
        length += len(block)
        if length > MAX_CLIP_S * SAMPLE_RATE:
            limit = f"{MAX_CLIP_S // 60} minutes, the limit for a clip"
            raise EmotionError(f"it lasts over {limit}. Cut it with a manifest's start and end")
    require(length >= MIN_SAMPLES, f"the audio is too short: {length} samples, under 25 ms")
    samples = np.concatenate(kept)
    if np.ptp(samples) == 0:
        raise NoSpeech("the audio is pure silence")
    return samples / 2**15 if np.abs(samples).max() > LOUDEST_FLOAT else samples


def stream_audio(utterance: Utterance, on_damage: OnDamage = _ignore) -> Iterator[np.ndarray]:
    """Yield the mono samples of a recording of any length, a block at a time."""
    return resampled(Pcm(mix_down(frames), rate) for frames, rate in read_blocks(utterance, on_damage))


def stream_channels(utterance: Utterance, on_damage: OnDamage = _ignore) -> Iterator[np.ndarray]:
    """Yield blocks of (samples, channels), with as many channels as the recording starts with."""

    def blocks() -> Iterator[Pcm]:
        channels = 0
        for frames, rate in read_blocks(utterance, on_damage):
            channels = channels or frames.shape[1]
            yield Pcm(with_channels(frames, channels), rate)

    return resampled(blocks())


def resampled(blocks: Iterable[Pcm]) -> Iterator[np.ndarray]:
    """Bring blocks to 16 kHz, also where their rate changes midway."""
    for rate, run in groupby(blocks, lambda block: block.rate):
        if rate == SAMPLE_RATE:
            yield from (block.frames for block in run)
            continue
        resampler = None
        for frames, _ in run:
            resampler = resampler or soxr.ResampleStream(rate, SAMPLE_RATE, frames[:1].size)
            yield resampler.resample_chunk(np.ascontiguousarray(frames))
        assert resampler is not None
        yield resampler.resample_chunk(frames[:0], last=True)


def read_blocks(utterance: Utterance, on_damage: OnDamage = _ignore) -> Iterator[Pcm]:
    """Yield (frames, channels) as they are stored, from the utterance's start to its end."""
    source = utterance.recording if utterance.recording is not None else utterance.audio
    if utterance.samples is not None:
        blocks = _array_blocks(Pcm(utterance.samples[:, None], SAMPLE_RATE))
    elif isinstance(source, Pcm):
        blocks = _array_blocks(source)
    else:
        assert source is not None
        plain = _open_plain(source)
        blocks = _plain_blocks(plain, utterance) if plain else _cut(_joined(decode_sound(source, on_damage)), utterance)
    for block in blocks:
        require(np.isfinite(block.frames).all(), "the audio holds NaN or infinite samples")
        yield block


def segment(utterance: Utterance, frames: int, rate: float) -> slice:
    """Return the frames between the utterance's start and end."""
    seconds = frames / rate
    start = utterance.start or 0.0
    end = seconds if utterance.end is None else utterance.end
    require(start <= seconds and end <= seconds + SEGMENT_SLACK_S, f"the file ends at {seconds:.2f} s")
    return slice(round(start * rate), min(round(end * rate), frames))


def _array_blocks(pcm: Pcm) -> Iterator[Pcm]:
    size = round(BLOCK_S * pcm.rate)
    return (Pcm(pcm.frames[first : first + size], pcm.rate) for first in range(0, len(pcm.frames), size))


def _open_plain(source: Source) -> soundfile.SoundFile | None:
    """Open uncompressed audio or FLAC of a known length, and leave all else to FFmpeg."""
    with open_bytes(source) as raw:
        if raw.read(4) not in PLAIN_HEADERS:
            return None
    try:
        if isinstance(source, Path):
            file = soundfile.SoundFile(os.fsencode(source) if os.name == "posix" else source)  # it need not be UTF-8
        else:
            file = soundfile.SoundFile(io.BytesIO(source))
    except soundfile.LibsndfileError:
        return None
    if "MPEG" not in file.subtype and 0 < file.frames < 2**48:
        return file
    file.close()
    return None


def _plain_blocks(file: soundfile.SoundFile, utterance: Utterance) -> Iterator[Pcm]:
    with file:
        require(not _is_cut_short(file), TRUNCATED)
        part = segment(utterance, file.frames, file.samplerate)
        size = min(BLOCK_S * file.samplerate, BLOCK_VALUES // file.channels)
        try:
            if part.start:
                file.seek(part.start)
            for first in range(part.start, part.stop, size):
                wanted = min(size, part.stop - first)
                frames = file.read(wanted, "float32", always_2d=True)
                require(len(frames) == wanted, TRUNCATED)
                yield Pcm(frames, file.samplerate)
        except soundfile.LibsndfileError as error:
            raise EmotionError(f"the file is damaged or truncated ({error.error_string})") from error


def _is_cut_short(file: soundfile.SoundFile) -> bool:
    """Read libsndfile's log, which is all that it says of a truncated file."""
    sizes = re.search(r"(?:data|SSND|Data Size|riff|Riff size) +: (\d+) \(should be (\d+)\)", file.extra_info)
    # Recorders that stream declare a length near 2 or 4 GB instead of the real one.
    return sizes is not None and int(sizes[2]) + 1 < int(sizes[1]) < 0x7F000000


def _joined(pieces: Iterable[tuple[np.ndarray, int]]) -> Iterator[Pcm]:
    """Gather a decoder's short pieces into blocks of one rate and number of channels."""
    for (rate, channels), run in groupby(pieces, lambda piece: (piece[1], piece[0].shape[1])):
        held, length = [], 0
        for frames, _ in run:
            held.append(frames)
            length += len(frames)
            if length >= min(BLOCK_S * rate, BLOCK_VALUES // channels):
                yield Pcm(np.concatenate(held), rate)
                held, length = [], 0
        if length:
            yield Pcm(np.concatenate(held), rate)


def _cut(blocks: Iterable[Pcm], utterance: Utterance) -> Iterator[Pcm]:
    """Keep what lies between the utterance's start and end."""
    clock = 0.0
    for frames, rate in blocks:
        first = max(0, round(((utterance.start or 0) - clock) * rate))
        last = len(frames) if utterance.end is None else round((utterance.end - clock) * rate)
        if first < min(last, len(frames)):
            yield Pcm(frames[first:last], rate)
        clock += len(frames) / rate
        if utterance.end is not None and clock >= utterance.end:
            return
    segment(utterance, round(clock * SAMPLE_RATE), SAMPLE_RATE)
