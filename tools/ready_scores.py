"""The tables of docs/ready.md, for reproduce.py."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from ready import LABELS, train
from results import Row
from sklearn.metrics import balanced_accuracy_score

import emotion
from emotion.inference.adapting import reference_shift
from emotion.storage.tables import to_csv

TESTS = {"RAVDESS without calm": "ravdess", "EMOVO": "emovo/manifest.csv", "TESS": "tess/manifest.csv"}
CONDITIONS = {
    "phone": ["data.phone=true"],
    "pink noise": ["data.noise=pink", "data.snr=10"],
    "room": ["data.reverb=0.5"],
}
DRAWS = 10


def _ua(rows: pd.DataFrame) -> float | None:
    return round(100 * balanced_accuracy_score(rows.label, rows.prediction), 1) if len(rows) else None


def _is_male(corpus: str, speaker: str) -> bool:
    return int(speaker) % 2 == 1 if corpus == "ravdess" else speaker.startswith("m")


def on_new_corpora(data: Path) -> Iterator[Row]:
    for title, corpus in TESTS.items():
        run = emotion.evaluate("ready", data / corpus)
        rows = run.predictions
        is_male = rows.speaker.map(lambda speaker, corpus=corpus: _is_male(corpus, speaker))
        yield {
            "corpus": title,
            "clips": len(rows),
            "UA": _ua(rows),
            "women": _ua(rows[~is_male]),
            "men": _ua(rows[is_male]),
            "calibration error": round(run.scores["ece"], 3),
            "with a reference": round(fmean(_with_reference(rows, seed) for seed in range(DRAWS)), 1),
        }


def _with_reference(rows: pd.DataFrame, seed: int) -> float:
    """Shift the stored probabilities as `--reference` does for 20 neutral clips, which are then not scored."""
    columns = [f"p_{label}" for label in LABELS]
    reference = rows[rows.label == "neutral"].sample(20, random_state=seed)
    scored = rows.drop(reference.index)
    shift = reference_shift(reference[columns].to_numpy(), LABELS.index("neutral"))
    answers = (np.log(scored[columns].to_numpy()) + shift).argmax(axis=1)
    return _ua(scored.assign(prediction=np.array(LABELS)[answers]))


def under_conditions(data: Path) -> Iterator[Row]:
    for title in ("RAVDESS without calm", "EMOVO"):
        runs = {name: emotion.evaluate("ready", data / TESTS[title], options=own) for name, own in CONDITIONS.items()}
        yield {"corpus": title} | {name: _ua(run.predictions) for name, run in runs.items()}


def while_choosing(data: Path) -> Iterator[Row]:
    for name, own in train(data).summary["by_corpus"].items():
        scores = own["among_own_labels"] or own["scores"]
        yield {"corpus": name, "role": "left out of training in turn", "UA": round(100 * scores["ua"], 1)}
    for name, corpus in {"aesdd": "aesdd/manifest.csv", "stem_e2va": "stem-e2va"}.items():
        labels = emotion.read_corpus(data / corpus).labels
        run = emotion.evaluate("ready", data / corpus, labels=labels, options=["data.skip_unusable=true"])
        yield {"corpus": name, "role": "never trained on", "UA": _ua(run.predictions)}


def on_ordinary_talk(data: Path) -> Iterator[Row]:
    stretches = emotion.load().predict(data / "samples/conversation", timeline=True)
    seconds = pd.Series([s["end"] - s["start"] for s in stretches]).groupby([s["label"] for s in stretches]).sum()
    shares = (100 * seconds / seconds.sum()).round(1).sort_values(ascending=False)
    yield {"seconds of speech": round(seconds.sum())} | shares.to_dict()


def from_few_clips(data: Path) -> Iterator[Row]:
    for title in ("RAVDESS without calm", "EMOVO"):
        utterances = [u for u in emotion.read_corpus(data / TESTS[title]).utterances if u.label != "calm"]
        for count in (2, 10):
            row: Row = {"corpus": title, "clips a label": count}
            for name, from_ready in (("from scratch", False), ("from the ready model", True)):
                row[name] = round(fmean(_few(utterances, count, from_ready, seed) for seed in range(DRAWS // 2)), 1)
            yield row


def _few(utterances: list[emotion.Utterance], count: int, from_ready: bool, seed: int) -> float:
    """Train on some clips of half the speakers, and test on all clips of the others."""
    chance, speakers = random.Random(seed), sorted({u.speaker for u in utterances})
    tested = chance.sample(speakers, len(speakers) // 2)
    labelled = []
    for label in sorted({u.label for u in utterances}):
        labelled += chance.sample([u for u in utterances if u.label == label and u.speaker not in tested], count)
    with tempfile.TemporaryDirectory() as folder:
        training, test = Path(folder, "training.csv"), Path(folder, "test.csv")
        for file, own in ((training, labelled), (test, [u for u in utterances if u.speaker in tested])):
            file.write_text(to_csv([["audio", "label", "speaker"], *([u.audio, u.label, u.speaker] for u in own)]))
        options = {"model.from_ready": from_ready}
        run = emotion.fit("speech_probe", training, split="none", options=options, out=Path(folder, "run"))
        return 100 * emotion.evaluate(run, test, out=Path(folder, "scores")).scores["ua"]
