"""Runs side by side, each tested against the first that had the same folds."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from emotion.config.overrides import Overrides, from_file
from emotion.errors import require
from emotion.evaluation.intervals import difference
from emotion.evaluation.run import Run
from emotion.storage.files import PathLike, digest

FACTS = ("model", "corpus", "protocol", "speakers_heard", "synthetic", "n", "resampled")

Row = dict[str, Any]


def compare(*runs: PathLike | Iterable[PathLike]) -> list[Row]:
    """Return a row for each run. Rows of one `group` had the same folds; no others are comparable.

    `difference` is in the headline score, from the group's first run, and `p` is Holm-corrected within the group.
    `validation` and each `NAME_baseline` are in that score too. `options` has those that differ within the group,
    and `name` is made of the model and them.

    Args:
        runs: Runs or evaluations, one by one or in a list.
    """
    paths = [path for given in runs for path in ([given] if isinstance(given, str | os.PathLike) else given)]
    require(len(paths) > 1, "Give two or more runs to compare.")
    groups = defaultdict(list)
    for run in map(Run, paths):
        groups[_test_splits(run)].append(run)
    return [row for number, group in enumerate(groups.values(), start=1) for row in _within(group, number)]


def _test_splits(run: Run) -> str:
    """Hash who was tested in which fold, against which truth."""
    task, table = run.summary["task"], run.columns
    names = ["id", "speaker", "fold", *(name for name in table if name == "label" or name.startswith("score"))]
    return digest(task["name"], task.get("names"), sorted(set(zip(*(table[name] for name in names), strict=True))))


def _within(runs: list[Run], group: int) -> Iterable[Row]:
    task, first = runs[0].task, runs[0].columns
    headline = next(iter(task.titles))
    estimates = [None, *(difference((task, first), (run.task, run.columns), headline) for run in runs[1:])]
    corrected = iter(holm([estimate.p for estimate in estimates if estimate]))
    options = differing([options_of(run) for run in runs])
    for run, estimate, name, own in zip(runs, estimates, _names(runs, options), options, strict=True):
        summary = run.summary
        row = {"group": group, "run": str(run.path), "name": name, "options": own, "trained_on": _trained_on(summary)}
        row |= {key: summary[key] for key in FACTS}
        row |= {name: summary["scores"][name] for name in task.titles if name in summary["scores"]}
        row |= dict(zip(("low", "high"), summary["intervals"].get(headline, (None, None)), strict=True))
        row["validation"] = summary.get("validation", {}).get(headline)
        row |= {f"{name}_baseline": scores[headline] for name, scores in summary["baselines"].items()}
        row |= dict.fromkeys(["difference", "margin", "p"])
        if estimate:
            row |= {"difference": estimate.value, "margin": estimate.margin, "p": next(corrected)}
        yield row


def options_of(run: Run) -> Overrides:
    """Read a run's options. An evaluation has none."""
    file = run.path / "config.yaml"
    return from_file(file) if file.is_file() else {}


def differing(options: list[Overrides]) -> list[Overrides]:
    """Keep the options in which runs of one model differ. Between models nearly all do, and that says nothing."""
    kept = []
    for own in options:
        peers = [other for other in options if other.get("model.name") == own.get("model.name")]
        kept.append({key: value for key, value in own.items() if any(p.get(key, value) != value for p in peers)})
    return kept


def as_words(options: Overrides) -> str:
    values = (f"[{','.join(map(str, value))}]" if isinstance(value, list) else value for value in options.values())
    return ", ".join(f"{key.removeprefix('model.')}={value}" for key, value in zip(options, values, strict=True))


def _names(runs: list[Run], options: list[Overrides]) -> list[str]:
    """Name each row by its model and options, and by its folder only where that does not tell it apart."""
    names = []
    for run, own in zip(runs, options, strict=True):
        summary = run.summary
        detail = f"from {_trained_on(summary)}" if summary["split"] == "evaluation" else as_words(own)
        names.append(f"{summary['model']} ({detail})" if detail else summary["model"])
    return [name if names.count(name) == 1 else f"{name}, {r.path.name}" for name, r in zip(names, runs, strict=True)]


def _trained_on(summary: dict[str, Any]) -> str:
    if summary["split"] != "evaluation":
        return summary["corpus"]
    return summary["protocol"].removeprefix("trained on ").partition(", tested on ")[0]


def holm(p_values: list[float]) -> list[float]:
    """Correct p-values for their number, by Holm's method."""
    ranked = sorted(p_values)
    steps = [min(1.0, p * (len(ranked) - rank)) for rank, p in enumerate(ranked)]
    return [max(steps[: ranked.index(p) + 1]) for p in p_values]
