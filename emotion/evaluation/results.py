"""predictions.csv, report.html and summary.json, for a run or an evaluation."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from emotion import __version__
from emotion.evaluation.intervals import intervals
from emotion.features.inputs import batches_by_length
from emotion.features.store import FeatureStore
from emotion.files import write_json, write_text
from emotion.inference.saved import FORMAT, SavedModel
from emotion.report import render
from emotion.tables import to_csv
from emotion.tasks.base import Columns, Task
from emotion.utterance import Utterance

LIBRARIES = ("torch", "torchaudio", "pytorch-lightning", "numpy")
MAX_POINTS = 600  # of a fold, in a scatter plot
ATTENDED_ROWS = 64


def tested(
    saved: SavedModel, store: FeatureStore, rows: Sequence[int], predictions: Tensor, truth: Tensor
) -> dict[str, Any]:
    """The test side's columns, and what the report draws."""
    model = saved.model
    points = {
        title: xy[:: len(xy) // MAX_POINTS + 1].tolist() for title, xy in model.task.points(predictions, truth).items()
    }
    attention: dict[str, list[tuple[str, list[float]]]] = {}
    some = rows[:: len(rows) // ATTENDED_ROWS + 1]
    for part in batches_by_length(some, saved.inputs.lengths(store, some)):
        with torch.no_grad():
            found = model.attention_weights({k: v.to(model.device) for k, v in saved.inputs.batch(store, part).items()})
        if not found:
            break
        labels = [store.utterances[row].label or "all" for row in part]
        for axis, weights in found.items():
            attention.setdefault(axis, []).extend(zip(labels, weights.double().round(decimals=3).tolist(), strict=True))
    return {"test": model.task.columns(predictions, truth), "points": points, "attention": attention}


def identified(columns: Columns, utterances: Sequence[Utterance], seed: int, fold: int, synthetic: bool) -> Columns:
    """The rows of predictions.csv."""
    count = len(utterances)
    names = {"id": [u.id for u in utterances], "speaker": [u.speaker or "" for u in utterances]}
    return (
        names
        | {"seed": [seed] * count, "fold": [fold] * count}
        | columns
        | ({"synthetic": [True] * count} if synthetic else {})
    )


def stacked(tables: Sequence[Columns]) -> Columns:
    return {name: [cell for table in tables for cell in table[name]] for name in tables[0]}


def publish(folder: Path, summary: dict[str, Any], task: Task, table: Columns, results: list[dict[str, Any]]) -> None:
    """The summary comes last, so a folder that has one is whole."""
    versions = {"emotion": __version__, "python": platform.python_version()} | {n: version(n) for n in LIBRARIES}
    measured = {"n": len(set(table["id"])), "scores": task.scores(table), **intervals(task, table)}
    summary = {"format": FORMAT} | summary | measured | {"task": task.record(), "versions": versions}
    write_text(folder / "predictions.csv", to_csv([list(table), *zip(*table.values(), strict=True)]))
    write_text(folder / "report.html", render(summary, task, table, results))
    write_json(folder / "summary.json", summary)
