"""`emotion compare`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import emotion
from emotion.cli.common import import_lightning
from emotion.cli.tables import print_remark, print_table

if TYPE_CHECKING:
    from emotion.tasks import Task

Row = dict[str, Any]


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN RUN...")],
    format: Annotated[Literal["table", "csv", "markdown", "latex"], Option()] = "table",
) -> None:
    """Set runs side by side, with a paired test against the first."""
    import_lightning()
    from emotion.evaluation.comparison import as_words
    from emotion.inference.answers import SYNTHETIC
    from emotion.storage.tables import to_csv

    rows = emotion.compare(*runs)
    if format == "csv":
        rows = [row | {"options": as_words(row["options"])} for row in rows]
        names = list(dict.fromkeys(name for row in rows for name in row))
        print(to_csv([names, *([row.get(name) for name in names] for row in rows)]), end="")
        return
    matrix = _matrix(rows)
    if matrix:
        print_remark("Rows trained, and columns tested. A score with * is a run's own, on its test splits.", format)
        print_table(matrix, format)
        if any(row["synthetic"] for row in rows):
            print_remark(SYNTHETIC, format)
        return
    if rows[-1]["group"] > 1:
        print_remark("These runs had different folds or data. Scores in different tables are NOT comparable.", format)
    for _, group in groupby(rows, lambda row: row["group"]):
        _print_group(list(group), format)


def _matrix(rows: list[Row]) -> list[list[str]] | None:
    """Make the table of training against test corpora, if these are evaluations that fill one."""
    from emotion.evaluation.report.scores import figure

    runs = [emotion.Run(row["run"]) for row in rows]
    task, cells = runs[0].task, {}
    headline = next(iter(task.titles))
    for row, run in zip(rows, runs, strict=True):
        is_evaluation = run.summary["split"] == "evaluation"
        tested = row["protocol"].partition(", tested on ")[2] if is_evaluation else row["corpus"]
        score = figure(task, headline, row.get(headline))
        cells[f"{row['model']} on {row['trained_on']}", tested] = score if is_evaluation else f"{score}*"
    trained, tested = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    evaluations = sum(not cell.endswith("*") for cell in cells.values())
    if evaluations < 2 or len(tested) < 2 or len(cells) < len(rows):
        return None
    return [
        [task.titles[headline], *tested],
        *([name, *(cells.get((name, t), "") for t in tested)] for name in trained),
    ]


def _print_group(rows: list[Row], form: str) -> None:
    from emotion.evaluation.report.scores import SPEAKERS
    from emotion.inference.answers import SYNTHETIC

    first = rows[0]
    print()
    protocols_differ = len({row["protocol"] for row in rows}) > 1
    for row in rows if protocols_differ else [first]:
        name = row["name"] if protocols_differ else row["corpus"]
        print_remark(f"{name}: {row['protocol']}; {SPEAKERS[row['speakers_heard']]}.", form)
    print_table(_table(rows, emotion.Run(first["run"]).task), form)
    if len(rows) > 1:
        print_remark(
            f"Differences are from the first row, paired over {first['resampled']}; p is Holm-corrected.", form
        )
    if first["synthetic"]:
        print_remark(SYNTHETIC, form)


def _table(rows: list[Row], task: "Task") -> list[list[str]]:
    from emotion.evaluation.report.scores import figure

    names = [name for name in task.titles if name in rows[0]]
    headline = names[0]
    others = list(dict.fromkeys(key for row in rows for key in row if key.endswith("_baseline")))
    if any(row["validation"] is not None for row in rows):
        others.insert(0, "validation")
    table = [["model", *(task.titles[name] for name in names), f"95% of {task.titles[headline]}"]]
    table[0] += [key.replace("_", " ") for key in others]
    if len(rows) > 1:
        table[0] += ["difference", "p"]
    for row in rows:
        shown = {key: figure(task, headline, row[key]) for key in ("low", "high", "difference", "margin")}
        cells = [row["name"], *(figure(task, name, row[name]) for name in names)]
        cells.append("{low} to {high}".format(**shown))
        cells += [figure(task, headline, row.get(key)) for key in others]
        if row["p"] is not None:
            cells += ["{difference} ±{margin}".format(**shown), f"{row['p']:.3f}" if row["p"] >= 0.001 else "<0.001"]
        table.append(cells + [""] * (len(table[0]) - len(cells)))
    return table
