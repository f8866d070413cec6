"""How well wrong labels are found, what choosing clips saves, and whether explanations hold. For reproduce.py."""

import random
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
from results import Row
from sklearn.metrics import balanced_accuracy_score

import emotion
from emotion.inference.explaining import silenced
from emotion.inference.suggesting import leads
from emotion.media.audio import SAMPLE_RATE
from emotion.models.probing import GAINS, Problem, blended, solve_ridge

CHANGED, FIRST = 0.03, 0.1
START, BATCH, ROUNDS, SEEDS = 5, 30, 6, 10  # clips a label; then clips a round


def planted_found(corpus: Path, split: Path, seed: int) -> float:
    """Change some labels at random, train, and return the share of those in the first part of the list."""
    table = pd.DataFrame([(u.id, u.audio, u.label, u.speaker) for u in emotion.read_corpus(corpus).utterances])
    table.columns = ["id", "audio", "label", "speaker"]
    chance, labels = random.Random(seed), set(table.label)
    rows = chance.sample(range(len(table)), round(CHANGED * len(table)))
    table.loc[rows, "label"] = [chance.choice(sorted(labels - {label})) for label in table.label[rows]]
    ranked = emotion.fit("speech_probe", table, split=split).doubtful_labels()
    return float(table.id[rows].isin(ranked.id[: round(FIRST * len(table))]).mean())


def savings(corpus: Path) -> Row:
    """Compare the mean curves of suggested and of random labels, for the probe's head on a third of the speakers."""
    utterances = emotion.read_corpus(corpus).utterances
    values = emotion.extract("speech_encoder", corpus, options=["data.raw_audio=false", "data.margin=0.1"])
    x = torch.from_numpy(np.stack([values[u.id] for u in utterances]))
    labels, truth = np.unique([u.label for u in utterances], return_inverse=True)
    speakers = np.array([u.speaker for u in utterances])
    at_random, suggested = (
        np.mean([list(_curve(x, truth, speakers, seed, suggests)) for seed in range(SEEDS)], axis=0)
        for suggests in (False, True)
    )
    counts = START * len(labels) + BATCH * np.arange(ROUNDS + 1)
    needed = np.interp(at_random[-1], np.maximum.accumulate(suggested), counts)
    return {
        "labels": int(counts[-1]),
        "UA, at random": round(100 * at_random[-1], 1),
        "UA, as suggested": round(100 * suggested[-1], 1),
        "suggested labels that match the random ones": round(needed),
        "saved, %": round(100 * (1 - needed / counts[-1])),
    }


def _curve(x: torch.Tensor, truth: np.ndarray, speakers: np.ndarray, seed: int, suggests: bool) -> Iterator[float]:
    chance, names = np.random.default_rng(seed), np.unique(speakers)
    is_tested = np.isin(speakers, chance.permutation(names)[: len(names) // 3])
    pool = chance.permutation(np.flatnonzero(~is_tested))
    labelled = np.concatenate([pool[truth[pool] == label][:START] for label in np.unique(truth)])
    for _ in range(ROUNDS + 1):
        probabilities = _probabilities(x, truth, speakers, labelled)
        yield balanced_accuracy_score(truth[is_tested], probabilities[is_tested].argmax(axis=1))
        left = pool[~np.isin(pool, labelled)]
        order = leads(probabilities[left]).argsort() if suggests else np.arange(len(left))
        labelled = np.concatenate([labelled, left[order[:BATCH]]])


def _probabilities(x: torch.Tensor, truth: np.ndarray, speakers: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    mean, deviation, counts = x[labelled].mean(dim=0), x[labelled].std(dim=0), np.bincount(truth[labelled])
    task = emotion.Classification(list(map(str, range(len(counts)))), (counts.mean() / counts).tolist())
    targets = {"target": torch.from_numpy(truth[labelled])}
    problem = Problem([(x[labelled] - mean) / deviation], targets, speakers[labelled].tolist(), task)
    head = blended(problem, solve_ridge(problem, 0, None), None, GAINS)
    weight = head.weight / deviation.flatten()
    return (x.flatten(1) @ weight.T + head.bias - weight @ mean.flatten()).softmax(dim=1).numpy()


def masking(model: emotion.Predictor, utterances: list[emotion.Utterance]) -> Row:
    """Silence a quarter of each clip's moments at once, and return the mean fall of its label's probability."""
    chance, falls = random.Random(0), {"the weightiest": [], "others at random": [], "the lightest": []}
    for utterance in utterances:
        (answer,) = model.predict(utterance.audio, explain=True)
        ranked = sorted(answer["moments"], key=lambda moment: -moment["weight"])
        count = max(1, len(ranked) // 4)
        choices = ranked[:count], chance.sample(ranked[count:], count), ranked[-count:]
        for own, chosen in zip(falls.values(), choices, strict=True):
            samples = emotion.load_audio(utterance)
            for moment in chosen:
                samples = silenced(samples, round(SAMPLE_RATE * moment["start"]), round(SAMPLE_RATE * moment["end"]))
            after = model.predict(samples, SAMPLE_RATE)[0]["probabilities"] or {}
            own.append(answer["probabilities"][answer["label"]] - after.get(answer["label"], 0))
    return {name: round(100 * fmean(own), 1) for name, own in falls.items()}
