"""The files of a run or an evaluation."""

import re
from pathlib import Path
from typing import Any

from emotion.errors import EmotionError
from emotion.saving.clips import CLIPS
from emotion.storage.files import read_json
from emotion.storage.outputs import adopt, has_ledger

# The summary is removed first and written last, so a folder that has one is whole.
RESULTS = ("summary.json", "report.html", "predictions.csv")
RUN_FILES = (*RESULTS, "config.yaml", "folds.json", CLIPS)
ENCODERS = "encoders"  # those that came from folders, which the folds' models share
FINAL = "final"  # a model that trained on everything
FOLD = re.compile(rf"fold-\d+(-seed-\d+)?|{FINAL}")
FOLD_RESULTS = ("result.json", "history.csv", "model/model.json", "model/model.safetensors")
FOLD_FILES = ("result.json", "history.csv", "model", "resume.ckpt")


def fold_folders(run: Path) -> list[Path]:
    return sorted(path for path in run.glob("f*") if FOLD.fullmatch(path.name))


def own_record(file: Path) -> dict[str, Any] | None:
    """Read a folds.json or an evaluation's summary.json, or return None if it is missing or a stranger's."""
    try:
        record = read_json(file)
    except (EmotionError, OSError):
        return None
    return record if isinstance(record, dict) and {"format", "identity", "folds"} <= record.keys() else None


def adopt_format_1(folder: Path) -> None:
    """Write the ledger that format 1 did not keep. Its own record shows that files of these names are its own."""
    run, evaluation = own_record(folder / "folds.json"), own_record(folder / "summary.json")
    record = run or evaluation
    if has_ledger(folder) or not record or record["format"] != 1:
        return
    files = [folder / name for name in (RUN_FILES if run else RESULTS)]
    folds = [fold for fold in fold_folders(folder) if fold.name != FINAL] if run else []
    for fold in folds:
        files += [fold / name for name in (*FOLD_RESULTS, "resume.ckpt")]
        for pattern in ("model/encoder-*/**/*", "model/converter-*/**/*", "tensorboard/*"):
            files += fold.glob(pattern)
    adopt(filter(Path.is_file, files))
