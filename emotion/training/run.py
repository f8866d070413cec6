"""The run folder: what is in it, and when it may be written."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from emotion.data.module import DataModule
from emotion.data.splits import SPLIT_OPTIONS
from emotion.errors import EmotionError, require
from emotion.files import digest, read_json, remove, write_json, write_text
from emotion.inference.predictor import Prediction, load
from emotion.inference.saved import FORMAT
from emotion.tables import unescape

if TYPE_CHECKING:
    import pandas as pd

OURS = re.compile(r"summary\.json|predictions\.csv|config\.yaml|folds\.json|fold-\d+(-seed-\d+)?|\.draft-\w+")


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
        require(self.finished, f"{self.path} is unfinished.")
        return read_json(self.path / "summary.json")

    @property
    def scores(self) -> dict[str, float | None]:
        return self.summary["scores"]

    @property
    def predictions(self) -> "pd.DataFrame":
        """predictions.csv, with ids, speakers and labels as text."""
        import pandas as pd

        text = dict.fromkeys(["id", "speaker", "label", "prediction"], unescape)
        return pd.read_csv(self.path / "predictions.csv", converters=text)

    def predict(self, *args: Any, **kwargs: Any) -> list[Prediction]:
        return load(self).predict(*args, **kwargs)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.path / ".lock", blocking=False):
                yield
        except Timeout as error:
            raise EmotionError(f"Another process is training in {self.path}.") from error

    def holds(self, data: DataModule, *, overwrite: bool) -> bool:
        """Whether the folder has this run, whole or in part. Anything else there is refused."""
        require(not self.path.is_file(), f"--out {self.path} is a file.")
        if overwrite or not self._contents():
            return False
        way_on = "Choose another --out, or replace it with --overwrite."
        require((self.path / "folds.json").is_file(), f"{self.path} has files that a run would replace. {way_on}")
        stored = read_json(self.path / "folds.json")["identity"]
        for part, value in identity(data).items():
            require(stored[part] == value, f"{self.path} holds a run with another {part}. {way_on}")
        return True

    def start(self, data: DataModule) -> None:
        # The summary goes first and comes last, so a folder that has one is whole.
        for path in sorted(self._contents(), key=lambda path: path.name, reverse=True):
            remove(path)
        options = {key: getattr(data.config.data, key) for key in SPLIT_OPTIONS}
        record = {"format": FORMAT, "identity": identity(data), "folds": [asdict(fold) for fold in data.folds]}
        write_json(self.path / "folds.json", record | {"options": options, "recordings": data.prints})

    def write_config(self, data: DataModule) -> None:
        write_text(self.path / "config.yaml", data.config.to_yaml())

    def _contents(self) -> list[Path]:
        return [path for path in self.path.glob("*") if OURS.fullmatch(path.name)]


def default_folder(data: DataModule) -> Path:
    corpus = re.sub(r"[^\w.-]+", "_", data.corpus.name)
    return Path("runs") / f"{data.config.name}-{corpus}-{digest(data.config.to_dict())[:8]}"


def identity(data: DataModule) -> dict[str, str]:
    """What must be unchanged for a run to resume. Data is known by content, so it may move."""
    config = data.config.to_dict()
    config["data"] |= dict.fromkeys(["source", "root", "split", "converter", "noise"])
    utterances = [(u.id, u.label, u.speaker, u.session, data.prints[u.id]) for u in data.corpus.utterances]
    features = [[feature.key for feature in data.inputs_for(fold).features] for fold in range(len(data.folds))]
    return {
        "config": digest(config, features),
        "corpus": digest(utterances, [repr(u.perturbations) for u in data.store.utterances]),
        "split": digest([asdict(fold) for fold in data.folds]),
    }
