"""Any usual audio file or array, as mono float32 at 16 kHz."""

import re
from pathlib import Path

import numpy as np
import soundfile
import soxr

from emotion.errors import EmotionError, require
from emotion.utterance import Utterance

SAMPLE_RATE = 16_000
MIN_SAMPLES = 400  # one 25 ms frame
SEGMENT_SLACK_S = 0.1  # annotations often end a little after the file does
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma", ".webm", ".amr"}
    | {".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".w64"}
)


def load_audio(utterance: Utterance) -> np.ndarray:
    """The utterance's samples. Errors give the cause, and leave naming the utterance to the caller."""
    samples = _read(utterance) if utterance.samples is None else utterance.samples
    for perturbation in utterance.perturbations:
        samples = perturbation.apply(samples, SAMPLE_RATE)
    return samples


def _read(utterance: Utterance) -> np.ndarray:
    assert utterance.audio is not None
    require(utterance.audio.stat().st_size, "the file is empty")
    try:
        file = soundfile.SoundFile(utterance.audio)
    except soundfile.LibsndfileError:
        frames, rate = _decode_container(utterance.audio)
        return to_waveform(frames[segment(utterance, len(frames), rate)], rate)
    with file:
        require(not _cut_short(file), "the file is truncated: it holds less audio than its header says")
        part = segment(utterance, file.frames, file.samplerate)
        try:
            if part.start:
                file.seek(part.start)
            frames = file.read(part.stop - part.start, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise EmotionError(f"the file is damaged or truncated ({error.error_string})") from error
        return to_waveform(frames, file.samplerate)


def to_waveform(frames: np.ndarray, rate: float) -> np.ndarray:
    """Mix (frames, channels) down and resample, refusing what no model could judge."""
    too_short = f"the audio is too short: {len(frames)} samples, under 25 ms"
    require(len(frames) * SAMPLE_RATE >= MIN_SAMPLES * rate, too_short)
    peaks = np.array([np.ptp(channel) for channel in frames.T])
    require(np.isfinite(peaks).all(), "the audio holds NaN or infinite samples")
    require(peaks.any(), "the audio is pure silence")
    # A dead channel is left out, or it would halve the level.
    live = [channel for channel, peak in zip(frames.T, peaks, strict=True) if peak > peaks.max() / 100]
    mono = np.ascontiguousarray(live[0] if len(live) == 1 else np.mean(live, axis=0))
    require(mono.any(), "the channels cancel each other out")
    return mono if rate == SAMPLE_RATE else soxr.resample(mono, rate, SAMPLE_RATE)


def from_array(array: np.ndarray, rate: float) -> np.ndarray:
    """A waveform from float or PCM samples, with any channels on the shorter axis."""
    require(array.ndim in (1, 2), f"an audio array has one or two axes, not {array.ndim}")
    require(array.dtype.kind == "f" or array.dtype in ("uint8", "int16", "int32"), f"{array.dtype} is not audio")
    frames = array.astype(np.float32)
    if array.dtype.kind != "f":
        frames = frames / 2 ** (8 * array.itemsize - 1) - (array.dtype.kind == "u")
    if frames.ndim == 1:
        frames = frames[:, None]
    return to_waveform(frames.T if len(frames) < frames.shape[1] else frames, rate)


def trim_silence(samples: np.ndarray, below_db: float = 35.0, margin_s: float = 0.1) -> np.ndarray:
    """Cut both ends down to a margin around the frames within `below_db` of the loudest."""
    hop = SAMPLE_RATE // 100
    energy = samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1)
    energy = np.convolve(energy, np.ones(3))[1:-1]
    loud = np.flatnonzero(energy >= energy.max() * 10 ** (-below_db / 10))
    margin = round(margin_s * SAMPLE_RATE)
    return samples[max(0, loud[0] * hop - margin) : (loud[-1] + 1) * hop + margin]


def segment(utterance: Utterance, frames: int, rate: float) -> slice:
    """The frames between the utterance's start and end."""
    seconds = frames / rate
    start, end = utterance.start or 0.0, seconds if utterance.end is None else utterance.end
    require(start <= seconds and end <= seconds + SEGMENT_SLACK_S, f"the file ends at {seconds:.2f} s")
    return slice(round(start * rate), min(round(end * rate), frames))


def _cut_short(file: soundfile.SoundFile) -> bool:
    # libsndfile reads a truncated WAV without complaint, but logs it. Recorders that stream
    # declare a length near 2 or 4 GB instead of the real one.
    sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    return sizes is not None and int(sizes[2]) + 1 < int(sizes[1]) < 0x7FFF0000


def _decode_container(path: Path) -> tuple[np.ndarray, int]:
    """Formats that libsndfile lacks, such as M4A."""
    import av

    try:
        # The whitelist keeps a playlist in disguise from opening the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            require(container.streams.audio, "the file has no sound track")
            planar = av.AudioResampler(format="fltp")
            blocks = [block for frame in container.decode(audio=0) for block in planar.resample(frame)]
    except (av.FFmpegError, ValueError) as error:
        raise EmotionError("the file is not audio, or is damaged") from error
    require(blocks, "the file is not audio, or holds no samples")
    return np.concatenate([block.to_ndarray() for block in blocks], axis=1).T, blocks[0].sample_rate
