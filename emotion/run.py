"""A run or an evaluation on disk, as a user reads it."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotion.errors import EmotionError, require
from emotion.files import read_json
from emotion.inference.predictor import Prediction, load
from emotion.inference.saved import check_format
from emotion.tables import unescape
from emotion.tasks import Task, load_task
from emotion.tasks.base import Columns

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Run:
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").is_file()

    @property
    def summary(self) -> dict[str, Any]:
        require(self.finished, f"{self.path} is not a run, or is unfinished.")
        check_format(summary := read_json(self.path / "summary.json"), self.path)
        return summary

    @property
    def scores(self) -> dict[str, float | None]:
        return self.summary["scores"]

    @property
    def task(self) -> Task:
        return load_task(self.summary["task"])

    @property
    def columns(self) -> Columns:
        """predictions.csv, with ids, speakers and labels as text."""
        with (self.path / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
            names, *rows = filter(None, csv.reader(file))
        kinds: dict[str, Any] = {"id": unescape, "speaker": unescape, "seed": int, "fold": int, "synthetic": bool}
        kinds |= dict.fromkeys(["label", "prediction"], unescape) if "label" in names else {}
        cells = zip(*rows, strict=True)
        try:
            return {name: list(map(kinds.get(name, float), column)) for name, column in zip(names, cells, strict=True)}
        except ValueError as error:
            changed = f"{self.path / 'predictions.csv'} has been changed. Delete summary.json, and repeat its command."
            raise EmotionError(changed) from error

    @property
    def predictions(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns)

    def predict(self, *args: Any, **kwargs: Any) -> list[Prediction]:
        return load(self).predict(*args, **kwargs)
