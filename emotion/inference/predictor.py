"""Predictions for new audio, from one fold's model or the average of a run's."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from emotion.errors import EmotionError, refuse, require
from emotion.features.store import FeatureStore
from emotion.files import read_json
from emotion.inference.saved import SavedModel, check_format
from emotion.inference.sources import Audio, OnError, PathLike, gather, is_array, paired
from emotion.progress import console
from emotion.utterance import Utterance

CHUNK = 128  # utterances in memory at a time

Prediction = dict[str, Any]


def load(run: PathLike) -> "Predictor":
    """Load a run, one of its folds, or a fold's `model` folder."""
    first, *others = model_folders(Path(run))
    saved = SavedModel.load(first)
    return Predictor([saved, *map(SavedModel.load, others if saved.model.averaged else [])])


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
        self.synthetic = models[0].origin.synthetic
        self.sources = {slot: {f.source for f in features} for slot, features in models[0].inputs.slots.items()}

    def predict(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        enroll: Audio | None = None,
        on_error: OnError | None = None,
    ) -> list[Prediction]:
        """One dict for each file, each file in a folder, or an array with its sample rate.

        `enroll` is the speaker's own clips, for a run fitted with enrolment.
        A bad input raises EmotionError, unless `on_error` is given to receive it.
        """
        return list(self.stream(audio, sample_rate, enroll=enroll, on_error=on_error))

    def stream(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        enroll: Audio | None = None,
        on_error: OnError | None = None,
    ) -> Iterator[Prediction]:
        """As `predict`, but yields each prediction when it is ready."""
        report, enrolment = on_error or _raise, self._enrolment(enroll, sample_rate)
        utterances = self._gather(audio, sample_rate, report)
        mark = {"synthetic": True} if self.synthetic else {}
        while chunk := list(islice(utterances, CHUNK)):
            store = FeatureStore(chunk, cached=False, enrolment=enrolment)
            predictions = self._predictions(store)
            for row, utterance in enumerate(chunk):
                if row in store.failures:
                    report(EmotionError(store.problem(row)))
                else:
                    yield {"file": utterance.id, **self.task.describe(predictions[row]), **mark}

    def _gather(self, audio: Audio, sample_rate: float | None, report: OnError) -> Iterator[Utterance]:
        sources = set().union(*self.sources.values())
        utterances = gather(audio, sample_rate, sources, report)
        return paired(utterances) if len(sources) > 1 and not self.task.any_slot else utterances

    def _enrolment(self, clips: Audio | None, sample_rate: float | None) -> FeatureStore | None:
        if not self.models[0].inputs.enroll:
            require(clips is None, "This run was not fitted with data.enroll=true, so it cannot use --enroll.")
            return None
        if clips is None:
            raise EmotionError("This run was fitted with enrolment. Give it clips of the same speaker with --enroll.")
        store = FeatureStore(list(self._gather(clips, sample_rate if is_array(clips) else None, _raise)), cached=False)
        require(len({u.speaker for u in store.utterances}) == 1, "--enroll takes the clips of one speaker.")
        for feature in (feature for saved in self.models for feature in saved.inputs.features):
            store.extract(feature, range(len(store.utterances)))
        refuse("These enrolment clips cannot be used:", [store.problem(row) for row in store.failures])
        console.print(f"Enrolment clips: {len(store.utterances)}. Give five or more, of mixed emotions.")
        return store

    def _predictions(self, store: FeatureStore) -> dict[int, torch.Tensor]:
        by_slots = defaultdict(list)
        for row, utterance in enumerate(store.utterances):
            given = tuple(slot for slot, sources in self.sources.items() if all(map(utterance.has, sources)))
            by_slots[given if given and self.task.any_slot else tuple(self.sources)].append(row)
        predictions: dict[int, torch.Tensor] = {}
        for slots, rows in by_slots.items():
            for feature in (f for saved in self.models for slot in slots for f in saved.inputs.slots[slot]):
                store.extract(feature, rows)
            if rows := [row for row in rows if row not in store.failures]:
                mean = torch.stack([saved.predict(store, rows, slots) for saved in self.models]).mean(dim=0)
                predictions.update(zip(rows, mean, strict=True))
        return predictions


def _raise(error: EmotionError) -> None:
    raise error
