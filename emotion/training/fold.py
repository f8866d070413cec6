"""One fold: train, calibrate, save, and test what was saved."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion.data.module import DataModule
from emotion.devices import ranks
from emotion.evaluation import layout
from emotion.evaluation.results import tested
from emotion.models.base import Model
from emotion.saving.model import SavedModel
from emotion.storage.outputs import remove_ours, write_json
from emotion.tasks.base import Columns, examples_of
from emotion.training.trainer import train


def fit_fold(data: DataModule, fold: int, seed: int, folder: Path) -> str:
    """Write the fold's model and its result.json, and return a line for the user."""
    started = time.monotonic()
    data.select(fold)
    model, result = train(data, seed, folder)
    if not ranks.is_first():
        return ""
    saved = as_saved_model(model, data)
    result |= {"fold": fold, "seed": seed, "validation": _calibrate(saved, data)}
    saved.save(folder / "model", shared=folder.parent / layout.ENCODERS)
    if data.fold.test:
        # It is loaded again, so that every test figure comes from the files that a user loads.
        result |= _test(SavedModel.load(folder / "model", data.device), data)
    write_json(folder / "result.json", result)
    remove_ours(folder / "resume.ckpt")
    return f"{folder.name}: kept epoch {result['epoch']}, {time.monotonic() - started:.1f} s"


def as_saved_model(model: Model, data: DataModule) -> SavedModel:
    config, origin = data.config, data.origin_of(model)
    model.to(data.device)
    return SavedModel(config.name, config.model_options, data.front_end, data.preprocessor, model, origin)


def _calibrate(saved: SavedModel, data: DataModule) -> Columns | None:
    """Calibrate the model's task, and return its validation predictions from before that, where it has any."""
    model, task = saved.model, saved.model.task
    if data.fold.validation:
        rows = data.split("validation")
        utterances, predictions = rows.utterances, saved.predict(rows)
        truth = examples_of(rows, data.preprocessor, task).truth
    elif model.own_validation and model.validates_itself(data.config.model):
        utterances, predictions = model.own_validation.utterances, task.decode(model.own_validation.outputs)
        truth = task.truth(task.targets(utterances))
    else:
        return None
    model.spec = replace(model.spec, task=task.calibrated(predictions, task.targets(utterances)))
    return {"corpus": [utterance.corpus for utterance in utterances], **task.columns(predictions, truth)}


def _test(saved: SavedModel, data: DataModule) -> dict[str, Any]:
    task, rows = data.spec.task, data.split("test")
    training, validation, test = (data.examples(split) for split in ("train", "validation", "test"))
    result = tested(task, saved.predict(rows), test.truth, attended=(saved, rows))
    baselines = task.baselines(training, validation, test)
    return result | {"baselines": {name: task.columns(values, test.truth) for name, values in baselines.items()}}
