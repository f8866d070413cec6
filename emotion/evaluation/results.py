"""predictions.csv, report.html and summary.json, for a run or an evaluation."""

import platform
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from emotion import __version__
from emotion.corpora.base import Corpus
from emotion.corpora.votes import rater_agreement
from emotion.evaluation.groups import other_columns, scores_by
from emotion.evaluation.intervals import intervals
from emotion.evaluation.report import Tests, render
from emotion.features.padding import moved
from emotion.features.table import Rows
from emotion.saving.formats import FORMAT
from emotion.saving.model import SavedModel
from emotion.storage.outputs import write_json, write_text
from emotion.storage.tables import to_csv
from emotion.tasks.base import Columns, Task, grouped
from emotion.utterance import Utterance

LIBRARIES = ("torch", "torchaudio", "pytorch-lightning", "numpy")
MAX_POINTS = 600  # of a fold, in a scatter plot
ATTENDED_ROWS = 64


def tested(
    task: Task, predictions: Tensor, truth: Tensor, attended: tuple[SavedModel, Rows] | None = None
) -> dict[str, Any]:
    """Return the test split's columns, and what the report draws. `attended` can show attention weights."""
    points = {title: xy[:: len(xy) // MAX_POINTS + 1].tolist() for title, xy in task.points(predictions, truth).items()}
    attention = _attention(*attended) if attended else {}
    return {"test": task.columns(predictions, truth), "points": points, "attention": attention}


@torch.no_grad()
def _attention(saved: SavedModel, rows: Rows) -> dict[str, list[tuple[str, list[float]]]]:
    """Pair some rows' labels with their attention weights, for each axis that the model attends along."""
    attention = defaultdict(list)
    for part in rows.only(rows.numbers[:: len(rows) // ATTENDED_ROWS + 1]).by_length():
        by_axis = saved.model.attention_weights(moved(saved.preprocessor.batch(part), saved.model.device))
        if not by_axis:
            break
        for axis, weights in by_axis.items():
            for utterance, own in zip(part.utterances, weights.double().round(decimals=3).tolist(), strict=True):
                attention[axis].append((utterance.label or "all", own))
    return attention


def identified(columns: Columns, utterances: Sequence[Utterance], seed: int, fold: int, corpus: Corpus) -> Columns:
    """Make the rows of predictions.csv from the task's columns."""
    count = len(utterances)
    table: Columns = {"id": [u.id for u in utterances], "speaker": [u.speaker or "" for u in utterances]}
    table |= {"seed": [seed] * count, "fold": [fold] * count, **columns}
    if len(corpus.parts) > 1:
        table["corpus"] = [utterance.corpus for utterance in utterances]
    if corpus.synthetic:
        table["synthetic"] = [True] * count
    return table


def stacked(tables: Sequence[Columns]) -> Columns:
    return {name: [cell for table in tables for cell in table[name]] for name in tables[0]}


def by_corpus(task: Task, table: Columns) -> dict[str, Any]:
    """Score each of several corpora by itself."""
    parts = grouped(table, "corpus") if "corpus" in table else {}
    if len(parts) < 2:
        return {}
    return {
        name: {"scores": task.scores(part), "among_own_labels": task.scores_among_own_labels(part)}
        for name, part in sorted(parts.items())
    }


def publish(folder: Path, summary: dict[str, Any], task: Task, tests: Tests, by: Sequence[str]) -> None:
    """Write the results. The summary comes last, so a folder that has one is whole."""
    table = tests.table
    versions = {"emotion": __version__, "python": platform.python_version()} | {n: version(n) for n in LIBRARIES}
    summary = {"format": FORMAT, **summary}
    if table:
        summary |= {"n": len(set(table["id"])), "scores": task.scores(table), **intervals(task, table)}
        others = other_columns(tests.utterances)
        table |= {name: [cells.get(key, "") for key in table["id"]] for name, cells in others.items()}
        summary["columns"] = list(others)
        summary["by_corpus"] = by_corpus(task, table)
        summary["by"] = {column: scores_by(task, table, column) for column in by}
        tested = set(table["id"])
        summary["raters"] = rater_agreement(u for u in tests.utterances if u.id in tested)
    summary |= {"task": task.record(), "versions": versions}
    write_text(folder / "predictions.csv", to_csv([list(table) or ["id"], *zip(*table.values(), strict=True)]))
    write_text(folder / "report.html", render(summary, task, tests, folder))
    write_json(folder / "summary.json", summary)
