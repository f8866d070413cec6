"""How well copies of a recording are found, and how the search grows."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import soxr
from results import Row

import emotion
from emotion.media.audio import SAMPLE_RATE
from emotion.media.landmarks import Index, find_peaks
from emotion.media.perturbation import Perturbation

COPIED = 300  # clips of each corpus


def as_mp3(samples: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    with av.open(file, "w", format="mp3") as container:
        track = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*track.encode(frame), *track.encode()])
    return emotion.load_audio(emotion.Utterance("copy", recording=file.getvalue()))


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "MP3 at 32 kbit/s": as_mp3,
    "through 8 kHz, at half the level": lambda x: (
        soxr.resample(soxr.resample(x, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE) / 2
    ),
    "a tenth cut from each end": lambda x: x[len(x) // 10 : -len(x) // 10],
    "white noise at 20 dB": lambda x: Perturbation(snr_db=20).apply(x, SAMPLE_RATE),
}


def measure(corpus: Path) -> Row:
    """Count the pairs found among the clips as published, and the share of changed copies that is missed."""
    clips = []
    for utterance in emotion.read_corpus(corpus).utterances:
        try:
            clips.append(emotion.load_audio(utterance))
        except emotion.EmotionError:  # CREMA-D has a silent file
            continue
    started = time.perf_counter()
    index = Index([find_peaks(clip) for clip in clips])
    pairs = list(index.copies_within())
    row: Row = {"clips": len(clips), "ms a clip": round(1000 * (time.perf_counter() - started) / len(clips), 1)}
    row |= {"pairs": len(pairs), "false pairs": sum(not _share_samples(clips[a], clips[b]) for a, b in pairs)}
    chosen = np.random.default_rng(0).choice(len(clips), COPIED, replace=False)
    for name, change in CHANGES.items():
        found = Index([find_peaks(change(clips[number])) for number in chosen]).copies_in(index)
        hits = {copy for copy, original in found if chosen[copy] == original}
        row[f"missed: {name}"] = round(100 * (1 - len(hits) / COPIED), 1)
    return row


def _share_samples(first: np.ndarray, second: np.ndarray) -> bool:
    """Check a pair by its waveforms, which in two takes hardly correlate at any lag."""
    from scipy.signal import correlate

    return np.abs(correlate(first, second)).max() > 0.8 * np.linalg.norm(first) * np.linalg.norm(second)
