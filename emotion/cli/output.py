"""Runs, comparisons and inspections on stdout."""

import re
import shlex
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from emotion.errors import some
from emotion.progress import printable
from emotion.tables import to_csv

if TYPE_CHECKING:  # they import torch, which `inspect` does without
    from emotion.run import Run

LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\^{}"}
LATEX |= {"±": r"$\pm$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}"}


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def print_table(rows: Sequence[Sequence[Any]], form: str = "table", strong: bool = False) -> None:
    """The header first."""
    header, *body = [[printable(str(cell)) if n else str(cell) for cell in row] for n, row in enumerate(rows)]
    flat = [[printable(cell.replace("\n", " ")) for cell in header], *body]
    if form == "markdown":
        escaped = [[re.sub(r"[\\|<>*_`\[\]&]", r"\\\g<0>", cell) for cell in row] for row in flat]
        print(*(f"| {' | '.join(row)} |" for row in (escaped[0], ["---"] * len(header), *escaped[1:])), sep="\n")
    elif form == "latex":
        head, *lines = (" & ".join(cell.translate(str.maketrans(LATEX)) for cell in row) + r" \\" for row in flat)
        print(rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", head, r"\hline", *lines, r"\end{tabular}", sep="\n")
    else:
        table = Table(box=box.SIMPLE_HEAD)
        for number, title in enumerate(header):
            table.add_column("\n".join(map(printable, title.split("\n"))), justify="right" if number else "left")
        for number, row in enumerate(body):
            table.add_row(*row, style="bold" if strong and not number else None)
        Console(highlight=False, markup=False, emoji=False, width=10_000).print(table)


def print_run(run: "Run") -> None:
    from emotion.report.scores import SYNTHETIC, headline, score_table, setting

    if not run.finished:
        say(f"This fold is done. {run.path} is summarised when the last one is.")
        return
    summary, task = run.summary, run.task
    say("", headline(summary), *setting(summary))
    print_table(score_table(summary, task), strong=True)
    say(*summary["notes"], *[SYNTHETIC] * summary["synthetic"])
    if summary["synthetic"] and summary["folds"]:
        say(f"On real data:  emotion fit --model {summary['model']} --data {task.example}")
    say(f"Report:        {run.path / 'report.html'}")
    if summary["folds"]:
        features = [name for names in summary["inputs"].values() for name in names]
        others = " --text TEXT" * any(name.startswith("text_") for name in features)
        others += "".join(f" data.given.{name[6:] or 'x'}=VALUES" for name in features if name.startswith("given"))
        others += " --enroll THAT_SPEAKERS_CLIPS" * summary["enroll"]
        say(f"To predict:    emotion predict {shlex.quote(str(run.path))} FILE_OR_FOLDER{others}")


def print_comparison(rows: list[dict[str, Any]], form: str) -> None:
    from emotion.report.scores import SPEAKERS, SYNTHETIC, figure
    from emotion.run import Run

    if form == "csv":
        names = list(dict.fromkeys(name for row in rows for name in row))
        print(to_csv([names, *([row.get(name) for name in names] for row in rows)]), end="")
        return

    def remark(text: str) -> None:
        say(f"% {text}" if form == "latex" else re.sub(r"[\\<\[]", r"\\\g<0>", text) if form == "markdown" else text)

    if rows[-1]["group"] > 1:
        remark("These runs had different folds or data. Scores in different tables are NOT comparable.")
    for _, members in groupby(rows, lambda row: row["group"]):
        first, *others = group = list(members)
        task, varied = Run(Path(first["run"])).task, len({row["protocol"] for row in group}) > 1
        names = [name for name in task.titles if name in first]
        table = [
            [
                "run",
                "model",
                *(task.titles[name] for name in names),
                f"95% of {task.titles[names[0]]}",
                "difference",
                "p",
            ]
        ]
        for row in group:
            low, high, difference, margin = (
                figure(task, names[0], row[k]) for k in ("low", "high", "difference", "margin")
            )
            test = (
                ["", ""]
                if row["p"] is None
                else [f"{difference} ±{margin}", f"{row['p']:.3f}" if row["p"] >= 0.001 else "<0.001"]
            )
            table.append(
                [row["run"], row["model"], *(figure(task, n, row[n]) for n in names), f"{low} to {high}", *test]
            )
        print()
        for row in group if varied else [first]:
            remark(f"{row['run'] if varied else row['corpus']}: {row['protocol']}; {SPEAKERS[row['speakers_heard']]}.")
        print(end="\n" * (form == "markdown"))
        print_table([row[: None if others else -2] for row in table], form)
        print(end="\n" * (form == "markdown"))
        if others:
            remark(f"Differences are from the first row, paired over {first['resampled']}; p is Holm-corrected.")
        if first["synthetic"]:
            remark(SYNTHETIC)


def print_inspection(found: dict[str, Any]) -> None:
    say(f"{found['corpus']}{' (SYNTHETIC)' * found['synthetic']}: {found['clips']:,} clips, {found['hours']:.2f} hours")
    say("With: " + ", ".join(f"{source} ({count:,})" for source, count in found["sources"].items()))
    if found["seconds"]:
        say("Seconds: {:.1f} at least, {:.1f} in the median, {:.1f} at most".format(*found["seconds"]))
        say("Rates: " + ", ".join(f"{rate} Hz ({count:,})" for rate, count in found["rates"].items()))
    say(*(f"{name}: from {low:g} to {high:g}" for name, (low, high) in found["targets"].items()))
    counts = [[speaker, *row.values()] for speaker, row in found["speakers"].items()]
    totals = [["all", *map(sum, list(zip(*counts, strict=True))[1:])]] * (len(counts) > 1)
    print_table([["speaker", *next(iter(found["speakers"].values()))], *counts, *totals])
    faults = {
        "Unreadable": [f"{key}: {cause}" for key, cause in found["unreadable"].items()],
        "Silent": found["silent"],
        "Clipped": found["clipped"],
        "Duplicates": [" = ".join(keys) for keys in found["duplicates"]],
    }
    for title, lines in faults.items():
        say(f"{title}: {len(lines) or 'none'}", *(f"  {line}" for line in lines[:20]))
        say(*[f"  {some(lines[20:], 3)}"] * (len(lines) > 20))
    for fact, score in found["giveaways"].items():
        say(f"WARNING: the {fact} alone gives the label away ({score}). A model may learn that in place of emotion.")
