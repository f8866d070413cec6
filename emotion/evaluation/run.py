"""A run or an evaluation on disk, as a user reads it."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotion.errors import EmotionError, require
from emotion.evaluation.doubts import doubtful_labels
from emotion.evaluation.groups import scores_by, spelled
from emotion.evaluation.report import render_scores
from emotion.loading import load
from emotion.saving.formats import read_summary
from emotion.storage.files import PathLike, read_json
from emotion.storage.tables import unescape
from emotion.tasks import Task, load_task
from emotion.tasks.base import Columns

if TYPE_CHECKING:
    import pandas as pd

ENDS = ("low", "high")


@dataclass(init=False, unsafe_hash=True)
class Run:
    """The results in a folder, which `emotion.fit` and `emotion.evaluate` return.

    `Run("runs/mine")` opens an earlier one. A run can be passed wherever its path can.
    """

    path: Path

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def finished(self) -> bool:
        """Whether every fold has been trained."""
        return (self.path / "summary.json").is_file()

    @property
    def summary(self) -> dict[str, Any]:
        """All of summary.json, such as "scores", "intervals", "validation", "baselines" and "notes"."""
        require(self.finished, f"{self.path} is not a run, or is unfinished.")
        return read_summary(self.path)

    @property
    def scores(self) -> dict[str, float | None]:
        """The test scores over all folds, such as "ua" and "wa", as fractions."""
        return self.summary["scores"]

    @property
    def folds(self) -> list[dict[str, Any]]:
        """The ids in each fold's "train", "validation" and "test" set."""
        return read_json(self.path / "folds.json")["folds"]

    @property
    def task(self) -> Task:
        summary = self.summary
        return load_task(summary["task"], summary["model"])

    @property
    def columns(self) -> Columns:
        """The columns of predictions.csv, with ids, speakers and labels as text."""
        with (self.path / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
            names, *rows = filter(None, csv.reader(file))
        require(rows, f"{self.path} has no test predictions: it was trained with --split none.")
        kinds: dict[str, Any] = {"id": unescape, "speaker": unescape, "seed": int, "fold": int, "synthetic": bool}
        kinds |= dict.fromkeys(["corpus", *self.summary.get("columns", [])], unescape)
        names = list(map(unescape, names))
        if "label" in names:
            kinds |= {"label": unescape, "prediction": unescape}
        cells = zip(*rows, strict=True)
        try:
            return {name: list(map(kinds.get(name, float), column)) for name, column in zip(names, cells, strict=True)}
        except ValueError as error:
            changed = f"{self.path / 'predictions.csv'} has been changed. Delete it, and repeat its command."
            raise EmotionError(changed) from error

    @property
    def predictions(self) -> "pd.DataFrame":
        """A DataFrame with a row for each test prediction."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def scores_by(self, column: str) -> "pd.DataFrame":
        """Score each group in a column of predictions.csv, with the 95% interval of each score."""
        import pandas as pd

        task, table, rows = self.task, self.columns, {}
        for value, own in scores_by(task, table, spelled(column, list(table))).items():
            ends = {f"{k}_{end}": v for k, span in own["intervals"].items() for end, v in zip(ENDS, span, strict=True)}
            rows[value] = {"n": own["n"], **own["scores"], **ends}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(column)

    def doubtful_labels(self) -> "pd.DataFrame":
        """Rank the tested ids by how likely their label is to be wrong, the most doubtful first.

        "doubt" is the lead, in logits, of the likeliest other label, from a model that never saw the clip.
        """
        import pandas as pd

        require(self.task.classes(), "Only a run with labels has doubtful ones.")
        return pd.DataFrame(doubtful_labels(self.task, self.columns))

    def _repr_html_(self) -> str | None:
        return render_scores(self.summary, self.task) if self.finished else None

    def predict(self, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
        """Load the run's model and call `Predictor.predict`. To predict often, keep what `emotion.load` returns."""
        return load(self).predict(*args, **kwargs)
