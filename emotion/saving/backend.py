"""Saved models behind the predictor's interface, on torch."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from emotion.corpora.origin import Origin
from emotion.devices.hardware import choose_device
from emotion.errors import Absent, EmotionError, NotGiven, refuse
from emotion.features.base import Feature
from emotion.features.extractor import Extractor
from emotion.features.table import FeatureTable, Rows
from emotion.inference.answers import Answer
from emotion.inference.backend import ModelInfo, Output
from emotion.saving.card import card_of
from emotion.saving.clips import ClipSpace
from emotion.saving.formats import model_folders
from emotion.saving.model import SavedModel
from emotion.saving.pipeline import Pipeline
from emotion.storage.files import digest
from emotion.utterance import Utterance

Means = dict[str, Tensor]  # by slot


class TorchBackend:
    """It averages the models of a run's folds."""

    def __init__(
        self, models: list[SavedModel], folder: Path | None = None, speaker: list[Means] | None = None
    ) -> None:
        first = models[0]
        self.models, self.task = models, first.model.task
        self.folder = folder  # of the run, the fold or the model
        self.speaker = speaker  # after enrolment, for each model
        self.info = ModelInfo(
            name=first.name,
            answers=self.task.answer_format(),
            sources=first.preprocessor.sources,
            front_end=first.front_end,
            origin=Origin.joined([saved.origin for saved in models]),
            needs_enrolment=first.preprocessor.enroll,
            optional_slots=first.model.optional_slots,
            any_source=self.task.any_slot,
            task=self.task.record(),
            card=card_of(folder, first.name, first.origin) if folder else "",
        )

    @classmethod
    def load(cls, path: Path, device: str | torch.device = "auto") -> Self:
        first, *others = model_folders(path)
        chosen = choose_device(device)
        models = [SavedModel.load(first, chosen)]
        if models[0].model.averaged:
            models += [SavedModel.load(folder, chosen) for folder in others]
        return cls(models, path)

    @property
    def digest(self) -> str:
        return digest([saved.digest for saved in self.models])

    @property
    def features(self) -> list[Feature]:
        return [feature for saved in self.models for feature in saved.preprocessor.features]

    def pipeline(self) -> Pipeline:
        return Pipeline([saved.head for saved in self.models], self.info.front_end.raw).eval()

    @cached_property
    def _space(self) -> ClipSpace | None:
        return ClipSpace.load(self.folder) if self.folder else None

    def nearest(self, utterance: Utterance) -> list[Answer]:
        table, first = FeatureTable([utterance], Extractor(self.info.front_end)), self.models[0].preprocessor
        if self._space is None or table.fill(first.features):
            return []
        return self._space.nearest(Rows(table, first.slots, [0]))

    def enrolled(self, utterances: Sequence[Utterance]) -> "TorchBackend":
        table = FeatureTable(utterances, Extractor(self.info.front_end))
        refuse("These enrolment clips cannot be used:", table.describe(table.fill(self.features)))
        means = [Rows(table, saved.preprocessor.slots, range(len(utterances))).means() for saved in self.models]
        return TorchBackend(self.models, self.folder, means)

    def predict(self, utterances: Sequence[Utterance]) -> list[Output | EmotionError]:
        table = FeatureTable(utterances, Extractor(self.info.front_end))
        slots = list(self.models[0].preprocessor.slots)
        failures = {slot: table.fill(self._features_in(slot)) for slot in slots}

        results: dict[int, Output | EmotionError] = {}
        by_missing = defaultdict(list)
        for row in range(len(utterances)):
            errors = {slot: failures[slot][row] for slot in slots if row in failures[slot]}
            error = self._fatal(list(errors.values()), len(slots))
            if error:
                results[row] = error
            else:
                by_missing[tuple(errors)].append(row)
        for missing, numbers in by_missing.items():
            present = [slot for slot in slots if slot not in missing]
            for row, values in zip(numbers, self._average(table, numbers, present), strict=True):
                results[row] = Output(values.numpy(), missing)
        return [results[row] for row in range(len(utterances))]

    def _features_in(self, slot: str) -> list[Feature]:
        return [feature for saved in self.models for feature in saved.preprocessor.slots[slot]]

    def _fatal(self, errors: list[EmotionError], slots: int) -> EmotionError | None:
        """Pick the error that leaves an utterance without an answer, if one of its slots' errors does."""
        may_lack_some = self.info.optional_slots or self.info.any_source
        for error in errors:
            if not (may_lack_some and isinstance(error, Absent)):
                return error
        if len(errors) < slots:
            return None
        # That a video shows no face tells more than that no text was given.
        return next((error for error in errors if not isinstance(error, NotGiven)), errors[-1])

    def _average(self, table: FeatureTable, numbers: list[int], slots: list[str]) -> Tensor:
        predictions = []
        for number, saved in enumerate(self.models):
            rows = Rows(table, saved.preprocessor.slots, numbers).with_slots(slots)
            if self.speaker:
                rows = rows.enrolled({u.speaker: self.speaker[number] for u in rows.utterances})
            predictions.append(saved.predict(rows))
        return torch.stack(predictions).mean(dim=0)
