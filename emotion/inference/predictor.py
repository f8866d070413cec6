"""Predictions for new audio, from one fold's model or the average of a run's."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emotion.audio import AUDIO_SUFFIXES, from_array
from emotion.errors import EmotionError, require
from emotion.features.store import FeatureStore
from emotion.files import find_files, read_json
from emotion.inference.saved import SavedModel, check_format
from emotion.utterance import Utterance

CHUNK = 128  # utterances in memory at a time

PathLike = str | os.PathLike[str]
Audio = PathLike | Iterable[PathLike] | np.ndarray | torch.Tensor
Prediction = dict[str, Any]
OnError = Callable[[EmotionError], None]


def load(run: PathLike) -> "Predictor":
    """Load a run, one of its folds, or a fold's `model` folder."""
    return Predictor([SavedModel.load(folder) for folder in model_folders(Path(run))])


def model_folders(path: Path) -> list[Path]:
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return [folder]
    require(path.exists(), f"{path} does not exist.")
    require((path / "folds.json").is_file() or (path / "summary.json").is_file(), f"{path} is not a run or a model.")
    require((path / "summary.json").is_file(), f"{path} is unfinished. Repeat its `emotion fit` to finish it.")
    summary = read_json(path / "summary.json")
    check_format(summary, path)
    folders = [path / fold["folder"] / "model" for fold in summary["folds"]]
    for folder in folders:
        require((folder / "model.json").is_file(), f"{path} has lost its model in {folder.parent.name}.")
    return folders


class Predictor:
    def __init__(self, models: list[SavedModel]) -> None:
        self.models = models
        self.task = models[0].model.task
        self.synthetic: bool = models[0].origin["synthetic"]

    def predict(
        self, audio: Audio, sample_rate: float | None = None, *, on_error: OnError | None = None
    ) -> list[Prediction]:
        """One dict for each file, each file in a folder, or an array with its sample rate.

        A bad input raises EmotionError, unless `on_error` is given to receive it.
        """
        return list(self.stream(audio, sample_rate, on_error=on_error))

    def stream(
        self, audio: Audio, sample_rate: float | None = None, *, on_error: OnError | None = None
    ) -> Iterator[Prediction]:
        """As `predict`, but yields each prediction when it is ready."""
        report = on_error or _raise
        utterances = _utterances(audio, sample_rate, report)
        while chunk := list(islice(utterances, CHUNK)):
            store = FeatureStore(chunk, cached=False)
            for saved in self.models:
                for feature in saved.inputs.features:
                    store.extract(feature, range(len(chunk)))
            for row, why in sorted(store.failures.items()):
                report(EmotionError(f"{chunk[row].id}: {why}."))
            if rows := [row for row in range(len(chunk)) if row not in store.failures]:
                mean = torch.stack([saved.predict(store, rows) for saved in self.models]).mean(dim=0)
                mark = {"synthetic": True} if self.synthetic else {}
                for row, prediction in zip(rows, mean, strict=True):
                    yield {"file": chunk[row].id, **self.task.describe(prediction), **mark}


def _utterances(audio: Audio, sample_rate: float | None, report: OnError) -> Iterator[Utterance]:
    if isinstance(audio, np.ndarray | torch.Tensor):
        if not sample_rate or sample_rate < 0:
            raise EmotionError("An array needs its sample rate: predict(array, sample_rate=16000).")
        array = audio.numpy(force=True) if isinstance(audio, torch.Tensor) else audio
        yield Utterance("<array>", samples=from_array(array, sample_rate))
        return
    require(sample_rate is None, "sample_rate goes with an array. Put several paths in one list.")
    for name in [audio] if isinstance(audio, str | os.PathLike) else audio:
        require(isinstance(name, str | os.PathLike), "predict takes paths, or one NumPy array or tensor.")
        path = Path(name)
        files = find_files(path, AUDIO_SUFFIXES) if path.is_dir() else [path]
        if not files:
            report(EmotionError(f"{path} holds no audio files."))
        yield from (Utterance(str(file), file) for file in files)


def _raise(error: EmotionError) -> None:
    raise error
