"""A corpus's other columns in predictions.csv, and the scores of the groups in one of them."""

from collections.abc import Sequence
from typing import Any

from emotion.errors import require, unknown
from emotion.evaluation.intervals import intervals
from emotion.tasks.base import Columns, Task, grouped
from emotion.utterance import Utterance

MAX_GROUPS = 100
OURS = ("id", "speaker", "seed", "fold", "label", "prediction", "score", "corpus", "synthetic")
OUR_PREFIXES = ("p_", "score_", "prediction_")

By = str | Sequence[str] | None


def other_columns(utterances: Sequence[Utterance]) -> dict[str, dict[str, str]]:
    """Give each further column's cells by id. One whose name is taken gets data_ before it."""
    columns: dict[str, dict[str, str]] = {}
    for utterance in utterances:
        session = {"session": utterance.session} if utterance.session else {}
        for name, cell in (utterance.columns | session).items():
            is_taken = name.casefold() in OURS or name.casefold().startswith(OUR_PREFIXES)
            columns.setdefault(f"data_{name}" if is_taken else name, {})[utterance.id] = cell
    return columns


def group_columns(by: By, utterances: Sequence[Utterance]) -> list[str]:
    """Check `--by` before any work is done, and return the columns as predictions.csv spells them."""
    columns = {name: set(cells.values()) for name, cells in other_columns(utterances).items()}
    columns["speaker"] = {u.speaker or "" for u in utterances}
    if len({u.corpus for u in utterances}) > 1:
        columns["corpus"] = {u.corpus for u in utterances}
    names = [spelled(name, list(columns)) for name in ([by] if isinstance(by, str) else by or ())]
    for name in names:
        require(len(columns[name]) <= MAX_GROUPS, f"--by {name} has over {MAX_GROUPS} groups. Put its values in bins.")
    return names


def spelled(name: str, columns: list[str]) -> str:
    for column in columns:
        if column.casefold() == name.casefold():
            return column
    raise unknown("column", name, columns)


def scores_by(task: Task, table: Columns, column: str) -> dict[str, dict[str, Any]]:
    """Score each group by itself, with intervals."""
    return {
        value or "unknown": {"n": len(set(part["id"])), "scores": task.scores(part), **intervals(task, part)}
        for value, part in sorted(grouped(table, column).items())
    }
