"""The labels that are most likely to be wrong."""

from collections import defaultdict
from statistics import fmean, mode

from emotion.tasks.base import Columns, Task


def doubtful_labels(task: Task, table: Columns) -> Columns:
    """Rank the tested ids, the most doubtful first. With several seeds, an id's doubt is their mean."""
    doubts, rows = task.doubts(table), defaultdict(list)
    for row in range(len(doubts)):
        rows[table["id"][row]].append(row)
    doubt_of = {key: fmean(doubts[row] for row in own) for key, own in rows.items()}
    ranked = sorted(rows, key=lambda key: -doubt_of[key])
    return {
        "id": ranked,
        "speaker": [table["speaker"][rows[key][0]] for key in ranked],
        "label": [table["label"][rows[key][0]] for key in ranked],
        "prediction": [mode(table["prediction"][row] for row in rows[key]) for key in ranked],
        "doubt": [doubt_of[key] for key in ranked],
    }
