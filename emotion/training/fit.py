"""The fold loop."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from emotion import ranks
from emotion.config import Config, configure
from emotion.data.module import DataModule
from emotion.errors import require
from emotion.evaluation.results import tested
from emotion.files import remove, write_json
from emotion.inference.saved import Origin, SavedModel
from emotion.layers import Data, Options
from emotion.run import Run
from emotion.training import ddp
from emotion.training.folder import RunFolder
from emotion.training.jobs import run_jobs
from emotion.training.summary import summarise
from emotion.training.tracking import Tracker, sweep_trial
from emotion.training.trainer import make_trainer, quiet_lightning, train


def fit(
    model: str | None = None,
    data: Data = None,
    *,
    config: str | Path | None = None,
    options: Options = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    fold: int | None = None,
    jobs: int | None = None,
    devices: int | None = None,
    wandb: bool = False,
    artifact: bool = False,
    **flags: Any,
) -> Run:
    """Cross-validate a model, or resume or reopen that run. `flags` are `split`, `seed` and the command's others."""
    resolved = configure(model, data, config=config, options=options, **flags)
    require(wandb or sweep_trial() or not artifact, "--artifact needs --wandb.")
    require((jobs or 1) == 1 or (devices or 1) == 1, "Choose --jobs or --devices, not both.")
    tracker = Tracker(wandb or bool(sweep_trial()), artifact)
    return ddp.launch(partial(_cross_validate, resolved, out, overwrite, fold, jobs, tracker), devices)


def _cross_validate(
    config: Config, out: str | Path | None, overwrite: bool, only: int | None, jobs: int | None, tracker: Tracker
) -> Run:
    """Every rank trains, and the first alone writes."""
    data = DataModule(config)
    folder, first = RunFolder(data, out), ranks.rank() == 0
    with tracker.following(folder):
        if ranks.gathered(first and folder.is_done(overwrite))[0]:
            return folder.run
        light = _rehearse(data, only or 0)
        with folder.claimed(only, overwrite) as claimed:
            todo = ranks.gathered(claimed)[0]
            run_jobs(_fit_fold, data, todo, 1 if ranks.count() > 1 else jobs, light, tracker.log_folds)
            if first:
                folder.finish(summarise)
        ranks.gathered()
    return folder.run


def _rehearse(data: DataModule, fold: int) -> bool:
    """Bad data and options fail here, before an old run is touched. Returns whether the model is light."""
    model = data.config.build_model(data.select(fold))
    model.setup("fit")
    with quiet_lightning():
        make_trainer(data.config, [])
    return model.light


def _fit_fold(data: DataModule, fold: int, seed: int, folder: Path) -> str:
    started, config, spec = time.monotonic(), data.config, data.select(fold)
    model, result = train(data, seed, folder)
    if ranks.rank():
        return ""
    sides = {name: data.examples(name) for name in ("train", "validation", "test")}
    seen = sides["train"].utterances + sides["validation"].utterances
    origin = Origin.of(data.corpus, seen, data.prints, data.survey.clips(data.fold.train + data.fold.validation))
    saved = SavedModel(config.name, config.model_options, model, origin)
    validation = saved.predict(data.store, data.side("validation")), sides["validation"].truth
    model.task = spec.task.calibrated(*validation)
    model.spec = replace(spec, task=model.task)
    remove(folder / "model")
    saved.save(folder / "model")

    saved = SavedModel.load(folder / "model")  # so that every test figure comes from the files that a user loads
    rows, test = data.side("test"), sides["test"]
    result |= {"fold": fold, "seed": seed, "validation": spec.task.columns(*validation)}
    result |= tested(saved, data.store, rows, saved.predict(data.store, rows), test.truth)
    result["baselines"] = {name: spec.task.columns(p, test.truth) for name, p in spec.task.baselines(**sides).items()}
    write_json(folder / "result.json", result)
    remove(folder / "resume.ckpt")
    return f"{folder.name}: kept epoch {result['epoch']}, {time.monotonic() - started:.1f} s"
