"""How far a score could be off, by the jackknife: leave out each speaker in turn, and see how the score moves.

With the ten or twenty speakers of a usual corpus, it covers the truth more nearly 95% of the time than the
percentile bootstrap does, and it needs no random numbers.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from emotion.files import digest
from emotion.tasks.base import Columns, Scores, Task

MIN_SPEAKERS = 5
MAX_GROUPS = 30  # more speakers or utterances than this are left out several at a time


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error
    groups: int

    @property
    def margin(self) -> float:
        return self.error * float(stdtrit(self.groups - 1, 0.975))

    @property
    def p(self) -> float:
        """Two-sided, against a true value of zero."""
        if not self.error:
            return float(not self.value)
        return 2 * float(stdtr(self.groups - 1, -abs(self.value) / self.error))


def unit(table: Columns) -> str:
    """What is resampled: "speaker" or "id"."""
    return "speaker" if all(table["speaker"]) and len(set(table["speaker"])) >= MIN_SPEAKERS else "id"


def intervals(task: Task, table: Columns) -> dict[str, Any]:
    """The 95% interval of each headline score."""
    whole, parts = _replicates(task, table, unit(table))
    bounds = {}
    for name in task.titles:
        if estimate := _estimate([scores.get(name) for scores in (whole, *parts)]):
            # Rows that are all right do not vary, yet leave room for 3 errors in n.
            margin = max(estimate.margin, 3 / len(set(table["id"])) * (name in task.shares))
            low, high = (0, 1) if name in task.shares else (-1, 1) if name in ("corr", "ccc") else (0, np.inf)
            bounds[name] = [max(low, estimate.value - margin), min(high, estimate.value + margin)]
    return {"intervals": bounds, "resampled": "speakers" if unit(table) == "speaker" else "utterances"}


def difference(first: tuple[Task, Columns], second: tuple[Task, Columns], name: str) -> Estimate | None:
    """The second table's score minus the first's, with the same speakers left out of both."""
    field = unit(first[1])
    ours, theirs = (
        [s[name] for s in (whole, *parts)] for whole, parts in (_replicates(*t, field) for t in (first, second))
    )
    return _estimate([None if a is None or b is None else b - a for a, b in zip(ours, theirs, strict=True)])


def _replicates(task: Task, table: Columns, field: str) -> tuple[Scores, list[Scores]]:
    names = sorted(set(table[field]), key=digest)
    group = {name: number % MAX_GROUPS for number, name in enumerate(names)}
    rows = defaultdict(list)
    for row, name in enumerate(table[field]):
        rows[group[name]].append(row)
    arrays = {name: np.array(column, dtype=object) for name, column in table.items()}
    parts = ({name: np.delete(array, rows[n]).tolist() for name, array in arrays.items()} for n in sorted(rows))
    return task.scores(table), [task.scores(part) for part in parts] if len(rows) > 1 else []


def _estimate(values: Sequence[float | None]) -> Estimate | None:
    """From the whole's value, and then the value without each group."""
    whole, parts = values[0], [value for value in values[1:] if value is not None]
    if whole is None or len(parts) < 2:
        return None
    return Estimate(whole, float(np.std(parts) * np.sqrt(len(parts) - 1)), len(parts))
