"""Benchmark inputs made from a corpus."""

from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

import emotion
from emotion.media.audio import SAMPLE_RATE
from emotion.media.perturbation import Perturbation
from emotion.storage.tables import to_csv


def some(corpus: Path, manifest: Path, count: int) -> Path:
    utterances = emotion.read_corpus(corpus).utterances
    chosen = np.random.default_rng(0).choice(len(utterances), count, replace=False)
    rows = ([u.audio, u.ema, u.label, u.speaker] for u in (utterances[number] for number in chosen))
    manifest.write_text(to_csv([["audio", "ema", "label", "speaker"], *rows]), "utf-8")
    return manifest


def long(corpus: Path, file: Path, minutes: int) -> Path:
    """The corpus's clips, one after another."""
    clips = map(emotion.load_audio, cycle(emotion.read_corpus(corpus).utterances))
    with soundfile.SoundFile(file, "w", SAMPLE_RATE, 1) as out:
        while (left := minutes * 60 * SAMPLE_RATE - out.frames) > 0:
            out.write(next(clips)[:left])
    return file


def conversation(corpus: Path, file: Path) -> None:
    """Write the corpus's clips as turns of their speakers, with an RTTM file beside them."""
    turns = []
    with soundfile.SoundFile(file, "w", SAMPLE_RATE, 1) as out:
        for utterance in emotion.read_corpus(corpus).utterances:
            samples = emotion.load_audio(utterance)
            times = f"{out.frames / SAMPLE_RATE:.3f} {len(samples) / SAMPLE_RATE:.3f}"
            turns.append(f"SPEAKER {file.stem} 1 {times} <NA> <NA> {utterance.speaker} <NA> <NA>\n")
            out.write(samples)
    file.with_suffix(".rttm").write_text("".join(turns), "utf-8")


def copies(corpus: Path, folder: Path, times: int) -> Path:
    """Each copy at a speed of its own, so that no two clips are alike."""
    folder.mkdir(exist_ok=True)
    rows = [["audio", "label", "speaker"]]
    for u in emotion.read_corpus(corpus).utterances:
        samples = emotion.load_audio(u)
        for number in range(times):
            speed = 1 + (number - times // 2) / 100
            name = f"{u.id}-{number}-of-{times}.wav"
            soundfile.write(folder / name, Perturbation(speed).apply(samples, SAMPLE_RATE), SAMPLE_RATE)
            rows.append([name, u.label, u.speaker])
    manifest = folder / f"{times}.csv"
    manifest.write_text(to_csv(rows), "utf-8")
    return manifest
