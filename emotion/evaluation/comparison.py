"""Runs side by side, each tested against the first that had the same folds."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from emotion.errors import require
from emotion.evaluation.intervals import difference
from emotion.files import digest
from emotion.inference.sources import PathLike
from emotion.run import Run

Row = dict[str, Any]


def compare(*runs: PathLike) -> list[Row]:
    """A row for each run. Rows of one `group` had the same folds; no others are comparable.

    `difference` is in the headline score, from the group's first run, and `p` is Holm-corrected within the group.
    """
    require(len(runs) > 1, "Give two or more runs to compare.")
    groups = defaultdict(list)
    for run in (Run(Path(path)) for path in runs):
        groups[_test_sides(run)].append(run)
    return [row for number, group in enumerate(groups.values(), start=1) for row in _within(group, number)]


def _test_sides(run: Run) -> str:
    """Who was tested in which fold, against which truth."""
    task, table = run.summary["task"], run.columns
    names = ["id", "speaker", "fold", *(name for name in table if name == "label" or name.startswith("score"))]
    return digest(task["name"], task.get("names"), sorted(set(zip(*(table[name] for name in names), strict=True))))


def _within(runs: list[Run], group: int) -> Iterable[Row]:
    task, first = runs[0].task, runs[0].columns
    headline = next(iter(task.titles))
    estimates = [None, *(difference((task, first), (run.task, run.columns), headline) for run in runs[1:])]
    ranked = sorted(estimate.p for estimate in estimates if estimate)
    for run, estimate in zip(runs, estimates, strict=True):
        summary = run.summary
        row = {"group": group, "run": str(run.path)}
        row |= {
            key: summary[key]
            for key in ("model", "corpus", "protocol", "speakers_heard", "synthetic", "n", "resampled")
        }
        row |= {name: summary["scores"][name] for name in task.titles if name in summary["scores"]}
        row |= dict(zip(("low", "high"), summary["intervals"].get(headline, (None, None)), strict=True))
        row |= dict.fromkeys(["difference", "margin", "p"])
        if estimate:
            holm = max(min(1.0, p * (len(ranked) - rank)) for rank, p in enumerate(ranked) if p <= estimate.p)
            row |= {"difference": estimate.value, "margin": estimate.margin, "p": holm}
        yield row
