"""The versions of what we save, and how a model of an earlier one is brought up to date."""

import os
from pathlib import Path
from typing import Any

from emotion import registry
from emotion.errors import require
from emotion.storage.files import read_json

FORMAT = 2

Record = dict[str, Any]


def read_summary(run: Path) -> Record:
    summary = read_json(run / "summary.json")
    _check_format(summary, run)
    is_ours = {"model", "task", "scores", "folds"} <= summary.keys()
    require(is_ours, f"{run} is not a run: its summary.json is another program's.")
    return summary


def read_model_record(folder: Path) -> Record:
    """Read a model.json, in today's format."""
    record = read_json(folder / "model.json")
    _check_format(record, folder)
    if record["format"] == 1:
        _upgrade_format_1(record)
    return record


def is_run(path: Path) -> bool:
    """Tell whether the folder is a run, a fold or a model, whole or not."""
    marks = ("summary.json", "folds.json", "result.json", "model.json", "model/model.json", "model.safetensors")
    return any(os.path.isfile(path / mark) for mark in marks)  # noqa: PTH113  Path.is_file raises for a long name


def model_folders(path: Path) -> list[Path]:
    """List the models that answer for a run, a fold or a model's own folder. A run's final model answers alone."""
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return [folder]
    require(path.exists(), f"{path} does not exist.")
    require((path / "folds.json").is_file() or (path / "summary.json").is_file(), f"{path} is not a run or a model.")
    require((path / "summary.json").is_file(), f"{path} is unfinished. Repeat its `emotion fit` to finish it.")
    summary = read_summary(path)
    names = [summary["final"]] if summary.get("final") else [fold["folder"] for fold in summary["folds"]]
    require(names, f"{path} is an evaluation, and holds no model.")
    folders = [path / name / "model" for name in names]
    for folder in folders:
        lost = f"{path} has lost its model in {folder.parent.name}. Repeat its `emotion fit`."
        require((folder / "model.json").is_file(), lost)
    return folders


def _check_format(record: Record, folder: Path) -> None:
    has_version = isinstance(record, dict) and isinstance(record.get("format"), int)
    require(has_version, f"{folder} is not a run or a model.")
    newer = f"{folder} has format version {record['format']}, and this release reads up to {FORMAT}. Upgrade emotion."
    require(record["format"] <= FORMAT, newer)


def _upgrade_format_1(record: Record) -> None:
    record["front_end"] = {"raw": True, "speech_only": False}
    origin = record["origin"]
    origin["corpora"] = origin.pop("corpus").split("+")
    # It took any folders above the labels for speakers, which a published corpus has not.
    origin["all_speakers_known"] = all(name in registry.corpora.entries for name in origin["corpora"])
    for entries in record["inputs"].values():
        for entry in entries:
            if entry["feature"] == "face_embedding":
                entry["options"]["follow"] = False
            if entry["feature"] == "speech_encoder" and entry["options"]["precision"] == "auto":
                entry["options"]["precision"] = "float"
