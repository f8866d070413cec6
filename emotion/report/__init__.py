"""report.html: one page with no script and nothing to fetch."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from emotion.progress import printable
from emotion.report import charts
from emotion.report.charts import Chart, Point
from emotion.report.scores import SYNTHETIC, figure, headline, score_table, setting
from emotion.tasks import Classification, Regression
from emotion.tasks.base import Columns, Task

ERRORS, SPEAKERS, POINTS = 15, 100, 2500  # the most that are shown


def render(summary: dict[str, Any], task: Task, table: Columns, results: list[dict[str, Any]]) -> str:
    environment = Environment(
        loader=PackageLoader("emotion.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.finalize = lambda value: printable(value) if type(value) is str else value
    figures = [*_scatters(results), *_curves(results), *_attention(results)]
    classes: dict[str, Any] = {"confusion": [], "by_label": []}
    if isinstance(task, Classification):
        classes = _classes(task, table)
        points: list[Point] = [(sure, right) for _, sure, right in task.reliability(table)]
        title = f"Calibration: expected error {summary['scores']['ece']:.3f}"
        figures.insert(0, Chart(title, "confidence", "share right", {"": points}, "both", diagonal=True))
    return environment.get_template("page.html").render(
        summary=summary,
        title=headline(summary),
        setting=setting(summary),
        warning=SYNTHETIC * summary["synthetic"],
        scores=[[cell.replace("\n", " ") for cell in row] for row in score_table(summary, task)],
        by_speaker=_speakers(task, table),
        errors=_errors(task, table),
        figures=figures,
        frame=charts,
        **classes,
    )


def _classes(task: Classification, table: Columns) -> dict[str, Any]:
    counts = Counter(zip(table["label"], table["prediction"], strict=True))
    support, guessed = Counter(table["label"]), Counter(table["prediction"])
    rows = [["label", "rows", "recall", "precision", "F1"]]
    for label in (label for label in task.labels if support[label]):
        hits, n, m = counts[label, label], support[label], guessed[label]
        shares = hits / n, hits / m if m else None, 2 * hits / (n + m)
        rows.append([label, str(n), *(figure(task, "f1", share) for share in shares)])
    confusion = [
        (label, [(counts[label, guess], counts[label, guess] / support[label]) for guess in task.labels])
        for label in task.labels
        if support[label]
    ]
    return {"confusion": confusion, "by_label": rows}


def _speakers(task: Task, table: Columns) -> list[list[str]]:
    """The worst first."""
    rows = defaultdict(list)
    for row, speaker in enumerate(table["speaker"]):
        rows[speaker].append(row)
    rows.pop("", None)
    scores = {
        s: task.scores({name: [cells[n] for n in own] for name, cells in table.items()}) for s, own in rows.items()
    }
    names = list(task.titles)[:2]
    order = sorted(scores, key=lambda s: scores[s][names[0]] or 0, reverse=names[0] not in task.shares)[:SPEAKERS]
    lines = [[s, str(len(rows[s])), *(figure(task, name, scores[s][name]) for name in names)] for s in order]
    return [["speaker", "rows", *(task.titles[name].replace("\n", " ") for name in names)], *lines] if lines else []


def _errors(task: Task, table: Columns) -> list[list[str]]:
    """The most confident, or the largest."""
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    if isinstance(task, Classification):
        names = ["label", "prediction", "confidence"]
        rows = [
            row | {"confidence": row[f"p_{row['prediction']}"]} for row in rows if row["label"] != row["prediction"]
        ]
    elif isinstance(task, Regression):
        names = [*(name for name in table if name.startswith(("score", "prediction"))), "error"]
        pairs = list(zip(names[::2], names[1::2], strict=False))
        rows = [row | {"error": float(np.mean([abs(row[a] - row[b]) for a, b in pairs]))} for row in rows]
    else:
        names = ["inverse_mae", "forward_mae"]
    worst = {row["id"]: row for row in sorted(rows, key=lambda row: row[names[-1]])}  # once, whatever the seeds
    names = ["id", *["speaker"] * any(table["speaker"]), *names]
    shown = sorted(worst.values(), key=lambda row: -row[names[-1]])[:ERRORS]
    return [names, *([f"{v:.2f}" if isinstance(v := row[name], float) else v for name in names] for row in shown)]


def _scatters(results: list[dict[str, Any]]) -> Iterator[Chart]:
    for title in results[0]["points"]:
        points = [point for result in results for point in result["points"][title]]
        yield Chart(title, "true", "predicted", {"": points[:: len(points) // POINTS + 1]}, "dots", diagonal=True)


def _curves(results: list[dict[str, Any]]) -> Iterator[Chart]:
    histories = {f"fold {r['fold']}": r["history"] for r in results[::-1] if len(r.get("history", ())) > 1}
    for name, title in (("train_loss", "Training loss"), ("val_error", "Validation error")):
        series = {fold: [(r["epoch"], r[name]) for r in rows if name in r] for fold, rows in sorted(histories.items())}
        if any(series.values()):
            yield Chart(title, "epoch", title.lower(), series)  # type: ignore[arg-type]


def _attention(results: list[dict[str, Any]]) -> Iterator[Chart]:
    for axis in results[0]["attention"]:
        by_label = defaultdict(list)
        for label, weights in (pair for result in results for pair in result["attention"][axis]):
            by_label[label].append(weights)
        series = {
            label: list(enumerate(np.mean(by_label[label], axis=0).tolist(), start=1)) for label in sorted(by_label)
        }
        yield Chart("Attention on test clips", axis, "mean weight", series)  # type: ignore[arg-type]
