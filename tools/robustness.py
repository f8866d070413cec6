"""The changes that real recordings go through, and how much accuracy a run loses to each."""

import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

import emotion
from emotion.media.audio import SAMPLE_RATE
from emotion.media.perturbation import Perturbation

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def pause(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Put 2 s of quiet in the middle of the clip, even if that is within a word."""
    quiet = random.normal(0, x.std() / 100, 2 * SAMPLE_RATE + random.integers(160))
    return np.insert(x, len(x) // 2, quiet)


def click(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    quiet = random.normal(0, x.std() / 100, SAMPLE_RATE)
    return np.concatenate([x, quiet, random.normal(0, x.std(), 1600) * np.exp(-np.arange(1600) / 80)])


def room_tone(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add 2 s at each end, and pink noise 30 dB below the clip throughout."""
    padded = np.pad(x, 2 * SAMPLE_RATE + random.integers(160))
    snr_db = 30 + 10 * np.log10(padded.var() / x.var())
    return Perturbation(snr_db=snr_db, noise="pink", seed=random.integers(2**32)).apply(padded, SAMPLE_RATE)


HARMLESS: dict[str, Change] = {
    "pause": pause,
    "click": click,
    "room tone": room_tone,
    "DC": lambda x, random: x + 0.01,
    "-24 dB": lambda x, random: x * 10 ** (-24 / 20),
    "inverted channel": lambda x, random: np.stack([x, -x], axis=1),
}


def harmful(sounds: Path) -> dict[str, Change]:
    """Return a phone line, a room, and noise of a kind that training never adds: ESC-10's, at 10 dB."""

    @cache
    def noises() -> list[np.ndarray]:
        steady = emotion.DataOptions(str(sounds), labels=["rain", "sea waves", "helicopter", "chainsaw"])
        return [emotion.load_audio(u) for u in emotion.read_corpus(steady).utterances]

    def noise(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        recording = np.trim_zeros(noises()[random.integers(len(noises()))])
        return Perturbation(snr_db=10, recording=recording, seed=random.integers(2**32)).apply(x, SAMPLE_RATE)

    return {
        "phone": lambda x, random: Perturbation(phone=True).apply(x, SAMPLE_RATE),
        "noise": noise,
        "reverb": lambda x, random: Perturbation(reverb_s=0.5, seed=random.integers(2**32)).apply(x, SAMPLE_RATE),
    }


def accuracy_under(change: Change, run: emotion.Run, corpus: Path, role: str = "test") -> float:
    """Return the UA of each fold's model on its own clips, changed and stored in 16 bits. No answer is an error."""
    utterances = {u.id: u for u in emotion.read_corpus(corpus).utterances}
    random, truth, answers = np.random.default_rng(0), [], []
    for number, fold in enumerate(run.folds):
        clips = (change(emotion.load_audio(utterances[key]), random) for key in fold[role])
        stored = [np.round(clip * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16) for clip in clips]
        answers += emotion.load(run.path / f"fold-{number}").predict(stored, SAMPLE_RATE)
        truth += [utterances[key].label for key in fold[role]]
    return unweighted_accuracy(truth, answers)


def unweighted_accuracy(truth: list[str], answers: list[dict]) -> float:
    with warnings.catch_warnings(action="ignore"):  # about answers that are none of the labels
        return round(100 * balanced_accuracy_score(truth, [answer["label"] or "" for answer in answers]), 1)


def share_answered(model: emotion.Predictor, files: list[Path]) -> float:
    return float(np.mean([answer["label"] is not None for answer in model.predict(files)]))


def disagreement(model: emotion.Predictor, folder: Path) -> float:
    """Return the share of 10 ms frames in which timelines and RTTM files disagree on whether anyone speaks."""
    differences = []
    for rttm in sorted(folder.glob("*.rttm")):
        samples = emotion.load_audio(emotion.Utterance("talk", rttm.with_suffix(".flac")))
        ours, theirs = np.zeros((2, len(samples) // 160), bool)
        for answer in model.predict(samples, SAMPLE_RATE, timeline=True):
            ours[round(100 * answer["start"]) : round(100 * answer["end"])] = "reason" not in answer
        for start, length in np.loadtxt(rttm, usecols=(3, 4), ndmin=2):
            theirs[round(100 * start) : round(100 * (start + length))] = True
        differences.append(ours != theirs)
    return float(np.concatenate(differences).mean())
