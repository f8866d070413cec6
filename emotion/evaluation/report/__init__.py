"""report.html: one page with no script and nothing to fetch."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from emotion.evaluation.doubts import doubtful_labels
from emotion.evaluation.report import charts
from emotion.evaluation.report.charts import Chart, Point
from emotion.evaluation.report.scores import figure, group_tables, headline, remarks, score_table, setting
from emotion.inference.answers import SYNTHETIC
from emotion.inference.colours import colours_of
from emotion.runtime.progress import printable
from emotion.saving.clips import ClipSpace
from emotion.tasks.base import Columns, Task, grouped
from emotion.utterance import Utterance

ERRORS, SPEAKERS, POINTS = 15, 100, 2500  # the most that are shown
MAPPED = 1000


class Tests(NamedTuple):
    """What a run or an evaluation has tested."""

    table: Columns  # of predictions.csv
    results: list[dict[str, Any]]  # of each fold
    utterances: Sequence[Utterance]
    space: ClipSpace | None = None


def render(summary: dict[str, Any], task: Task, tests: Tests, folder: Path) -> str:
    table, results = tests.table, tests.results
    names = ("by_speaker", "errors", "doubtful", "figures", "confusion", "by_label", "sounds")
    sections: dict[str, Any] = {name: [] for name in names}
    if table:
        errors, doubtful = _errors(task, table), _doubtful(task, table)
        listed = {row[0] for row in errors[1:] + doubtful[1:]}
        sections = {
            "by_speaker": _by_speaker(task, table),
            "errors": errors,
            "doubtful": doubtful,
            "sounds": {u.id: _address(u, folder) for u in tests.utterances if u.id in listed and u.audio},
            "figures": [
                *_calibration(summary, task, table),
                *_scatters(results),
                *_maps(tests),
                *_curves(results),
                *_attention(results),
            ],
            "confusion": _confusion(task, table),
            "by_label": _by_label(task, table),
        }
    return _fill("page.html", summary, task, frame=charts, **sections)


def render_scores(summary: dict[str, Any], task: Task) -> str:
    """Make the top of the report alone, for a notebook."""
    return _fill("scores.html", summary, task)


def _fill(template: str, summary: dict[str, Any], task: Task, **sections: Any) -> str:
    loader = PackageLoader("emotion.evaluation.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.finalize = lambda value: printable(value) if type(value) is str else value
    return environment.get_template(template).render(
        summary=summary,
        title=headline(summary),
        lines=setting(summary) + remarks(summary, task),
        warning=SYNTHETIC if summary["synthetic"] else "",
        scores=[[cell.replace("\n", " ") for cell in row] for row in score_table(summary, task)],
        groups=group_tables(summary, task),
        **sections,
    )


def _address(utterance: Utterance, folder: Path) -> str:
    """Link to the user's own file, so that the page holds no voice."""
    file, here = Path(str(utterance.audio)).absolute(), folder.resolve()
    is_on_one_drive = file.anchor == here.anchor
    address = quote(os.fsencode(Path(os.path.relpath(file, here)).as_posix())) if is_on_one_drive else file.as_uri()
    if utterance.start is None and utterance.end is None:
        return address
    return f"{address}#t={utterance.start or 0}" + ("" if utterance.end is None else f",{utterance.end}")


def _doubtful(task: Task, table: Columns) -> list[list[str]]:
    ranked = doubtful_labels(task, table)
    rows = zip(*(ranked[name][:ERRORS] for name in ("id", "label", "prediction", "doubt")), strict=True)
    return [["id", "label", "prediction", "doubt"], *([*row, f"{doubt:.1f}"] for *row, doubt in rows if doubt > 0)]


def _maps(tests: Tests) -> Iterator[Chart]:
    """Draw the clips along the first two principal components of the model's inputs."""
    if tests.space is None or tests.space.places.shape[1] < 2:
        return
    place_of = dict(zip(tests.space.ids.tolist(), tests.space.places[:, :2].tolist(), strict=True))
    shown = [tests.utterances[row] for row in np.random.default_rng(0).permutation(len(tests.utterances))[:MAPPED]]
    for field in ("label", "speaker"):
        series = defaultdict(list)
        for utterance in sorted(shown, key=lambda u: getattr(u, field) or ""):
            series[getattr(utterance, field) or ""].append(place_of[utterance.id])
        if len(series) > 1:
            colours = colours_of(list(series)) if field == "label" else {}
            yield Chart(
                f"The inputs, by {field}", "first component", "second component", series, "dots", colours=colours
            )


def _confusion(task: Task, table: Columns) -> list[tuple[str, list[tuple[int, float]]]]:
    """Give each true label the count and the share of each prediction."""
    if not task.classes():
        return []
    counts, support = Counter(zip(table["label"], table["prediction"], strict=True)), Counter(table["label"])
    return [
        (label, [(counts[label, guess], counts[label, guess] / support[label]) for guess in task.classes()])
        for label in task.classes()
        if support[label]
    ]


def _by_label(task: Task, table: Columns) -> list[list[str]]:
    if not task.classes():
        return []
    support, guessed = Counter(table["label"]), Counter(table["prediction"])
    hits = Counter(label for label, guess in zip(table["label"], table["prediction"], strict=True) if label == guess)
    rows = [["label", "rows", "recall", "precision", "F1"]]
    for label in filter(support.get, task.classes()):
        recall = hits[label] / support[label]
        precision = hits[label] / guessed[label] if guessed[label] else None
        f1 = 2 * hits[label] / (support[label] + guessed[label])
        rows.append([label, str(support[label]), *(figure(task, "f1", share) for share in (recall, precision, f1))])
    return rows


def _by_speaker(task: Task, table: Columns) -> list[list[str]]:
    """List each speaker's scores, the worst first."""
    parts = grouped(table, "speaker")
    parts.pop("", None)
    if not parts:
        return []
    scores = {speaker: task.scores(part) for speaker, part in parts.items()}
    names = list(task.titles)[:2]
    lower_is_better = names[0] not in task.shares
    rows = [["speaker", "rows", *(task.titles[name].replace("\n", " ") for name in names)]]
    for speaker in sorted(scores, key=lambda s: scores[s][names[0]] or 0, reverse=lower_is_better)[:SPEAKERS]:
        figures = [figure(task, name, scores[speaker][name]) for name in names]
        rows.append([speaker, str(len(parts[speaker]["id"])), *figures])
    return rows


def _errors(task: Task, table: Columns) -> list[list[str]]:
    """List the most confident errors, or the largest."""
    mistakes = task.mistakes(table)
    if not mistakes:
        return []
    names = ["id", "speaker"] if any(table["speaker"]) else ["id"]
    columns = {name: table[name] for name in names} | mistakes
    rows = [row for row in zip(*columns.values(), strict=True) if row[-1] is not None]
    worst: dict[str, tuple] = {}  # each id once, whatever the seeds
    for row in sorted(rows, key=lambda row: row[-1], reverse=True):
        worst.setdefault(row[0], row)
    shown = list(worst.values())[:ERRORS]
    return [list(columns), *([f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row] for row in shown)]


def _calibration(summary: dict[str, Any], task: Task, table: Columns) -> Iterator[Chart]:
    bins = task.reliability(table)
    points: list[Point] = [(own.confidence, own.accuracy) for own in bins]
    if points:
        title = f"Calibration: expected error {summary['scores']['ece']:.3f}"
        counts = [str(own.rows) for own in bins]
        yield Chart(title, "confidence, with the rows in each bin", "share right", {"": points}, "both", True, counts)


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
