"""Predicting a whole corpus for its scores: by a saved model through the feature cache, or by an exported one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emotion.config.options import DataOptions
from emotion.data.survey import Survey
from emotion.errors import refuse, require
from emotion.evaluation.results import tested
from emotion.features.extractor import Extractor
from emotion.features.table import FeatureTable, Rows
from emotion.inference.adapting import narrowed
from emotion.inference.backend import Output
from emotion.inference.exported import OnnxBackend
from emotion.loading import load_backend
from emotion.runtime.progress import progress_bar
from emotion.runtime.threads import in_threads
from emotion.saving.backend import TorchBackend
from emotion.saving.model import SavedModel
from emotion.tasks import Task
from emotion.tasks.base import examples_of
from emotion.utterance import Utterance

Places = list[int] | None  # of the labels that the model may answer with
UNUSABLE = "These utterances cannot be used:"


class SavedTester:
    def __init__(self, backend: TorchBackend) -> None:
        self.backend = backend

    def survey(self, utterances: Sequence[Utterance], options: DataOptions) -> Survey:
        return Survey.for_features(utterances, self.backend.models[0].preprocessor.features, options)

    def test(self, utterances: list[Utterance], survey: Survey, task: Task, places: Places) -> dict[str, Any]:
        backend = self.backend
        if backend.info.needs_enrolment:
            require(all(u.speaker for u in utterances), "A run fitted with enrolment needs each utterance's speaker.")
        table = FeatureTable(utterances, Extractor(backend.info.front_end, survey.contents))
        refuse(UNUSABLE, table.describe(table.fill(backend.features, show_progress=True)))
        predictions = torch.stack([saved.predict(_rows(saved, table)) for saved in backend.models]).mean(dim=0)
        first = backend.models[0]
        rows = _rows(first, table)
        truth = examples_of(rows, first.preprocessor, task).truth
        return tested(task, _among(places, predictions), truth, attended=(first, rows))


class ExportedTester:
    def __init__(self, backend: OnnxBackend) -> None:
        self.backend = backend

    def survey(self, utterances: Sequence[Utterance], options: DataOptions) -> Survey:
        return Survey(utterances, ["audio"], options)

    def test(self, utterances: list[Utterance], survey: Survey, task: Task, places: Places) -> dict[str, Any]:
        rows, problems = [], []
        with progress_bar("Predicting", len(utterances)) as advance:
            for utterance, output in zip(utterances, in_threads(self.backend.output_of, utterances), strict=True):
                advance()
                if isinstance(output, Output):
                    rows.append(output.values)
                else:
                    problems.append(f"{utterance.id}: {output}")
        refuse(UNUSABLE, problems)
        return tested(task, _among(places, torch.from_numpy(np.stack(rows))), task.truth(task.targets(utterances)))


def tester_for(path: Path, device: str) -> SavedTester | ExportedTester:
    backend: Any = load_backend(path, device)
    return ExportedTester(backend) if isinstance(backend, OnnxBackend) else SavedTester(backend)


def _among(places: Places, predictions: Tensor) -> Tensor:
    return torch.from_numpy(narrowed(predictions.numpy(), places)) if places else predictions


def _rows(saved: SavedModel, table: FeatureTable) -> Rows:
    rows = Rows(table, saved.preprocessor.slots, range(len(table.utterances)))
    return rows.enrolled(rows.speaker_means()) if saved.preprocessor.enroll else rows
