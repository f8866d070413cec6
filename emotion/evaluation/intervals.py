"""How far a score could be off, by the jackknife: leave out each speaker in turn, and see how the score moves.

With the ten or twenty speakers of a usual corpus, it covers the truth more nearly 95% of the time than the
percentile bootstrap does, and it needs no random numbers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from emotion.storage.files import digest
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
        """The two-sided p-value, against a true value of zero."""
        if not self.error:
            return 0.0 if self.value else 1.0
        return 2 * float(stdtr(self.groups - 1, -abs(self.value) / self.error))


def unit(table: Columns) -> str:
    """Name the column whose values are left out in turn: "speaker" or "id"."""
    return "speaker" if all(table["speaker"]) and len(set(table["speaker"])) >= MIN_SPEAKERS else "id"


def intervals(task: Task, table: Columns) -> dict[str, Any]:
    """Give the 95% interval of each headline score."""
    replicates = _replicates(task, table, unit(table))
    bounds = {}
    for name in task.titles:
        estimate = _estimate([scores.get(name) for scores in replicates])
        if estimate is None:
            continue
        margin = estimate.margin
        if name in task.shares:  # rows that are all right do not vary, yet leave room for 3 errors in n
            margin = max(margin, 3 / len(set(table["id"])))
        low, high = _limits(task, name)
        bounds[name] = [max(low, estimate.value - margin), min(high, estimate.value + margin)]
    return {"intervals": bounds, "resampled": "speakers" if unit(table) == "speaker" else "utterances"}


def _limits(task: Task, name: str) -> tuple[float, float]:
    if name in task.shares:
        return 0, 1
    return (-1, 1) if name in task.rankings else (0, np.inf)


def difference(first: tuple[Task, Columns], second: tuple[Task, Columns], name: str) -> Estimate | None:
    """Estimate the second table's score minus the first's, with the same speakers left out of both."""
    field = unit(first[1])
    differences = []
    for ours, theirs in zip(_replicates(*first, field), _replicates(*second, field), strict=True):
        before, after = ours[name], theirs[name]
        differences.append(None if before is None or after is None else after - before)
    return _estimate(differences)


def _replicates(task: Task, table: Columns, field: str) -> list[Scores]:
    """Score the whole table, and then the table without each group."""
    names = sorted(set(table[field]), key=digest)
    numbers = {name: number % MAX_GROUPS for number, name in enumerate(names)}
    groups = np.array([numbers[name] for name in table[field]])
    arrays = {name: np.array(column, dtype=object) for name, column in table.items()}
    replicates = [task.scores(table)]
    for number in np.unique(groups) if len(names) > 1 else []:
        replicates.append(task.scores({name: array[groups != number].tolist() for name, array in arrays.items()}))
    return replicates


def _estimate(values: Sequence[float | None]) -> Estimate | None:
    """Estimate from the whole's value, and then the value without each group."""
    whole, parts = values[0], [value for value in values[1:] if value is not None]
    if whole is None or len(parts) < 2:
        return None
    return Estimate(whole, float(np.std(parts) * np.sqrt(len(parts) - 1)), len(parts))
