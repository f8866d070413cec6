"""The fold loop."""

import time
from pathlib import Path
from typing import Any

from emotion.config import Options, configure
from emotion.data.module import DataModule
from emotion.errors import require
from emotion.files import remove, write_json
from emotion.inference.saved import Origin, SavedModel
from emotion.training.jobs import run_jobs
from emotion.training.run import Run, default_folder
from emotion.training.summary import summarise
from emotion.training.trainer import make_trainer, quiet_lightning, train


def fit(
    model: str | None = None,
    data: str | Path | None = None,
    *,
    config: str | Path | None = None,
    options: Options = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    **flags: Any,
) -> Run:
    """Cross-validate a model, or resume or reopen that run. `flags` are `split`, `seed` and the command's others."""
    module = DataModule(configure(model, data, config=config, options=options, **flags))
    run = Run(Path(out).expanduser() if out else default_folder(module))
    if run.holds(module, overwrite=overwrite) and run.finished:
        return run
    converter = module.config.data.converter
    require(
        not converter or not Path(converter).is_relative_to(run.path.resolve()), "--out would replace the converter."
    )
    # Bad data and options that cannot even build a model or a trainer fail here, before an old run is touched.
    sample = module.config.build_model(module.select(0))
    sample.setup("fit")
    light = sample.light
    del sample
    with quiet_lightning():
        make_trainer(module.config, [])

    seeds = module.config.train.seeds
    folders = {
        (fold, seed): run.path / (f"fold-{fold}" if seed == seeds[0] else f"fold-{fold}-seed-{seed}")
        for fold in range(len(module.folds))
        for seed in seeds
    }
    with run.locked():
        if not run.holds(module, overwrite=overwrite):
            run.start(module)
        run.write_config(module)
        todo = [(*key, folder) for key, folder in folders.items() if not (folder / "result.json").is_file()]
        run_jobs(_fit_fold, module, todo, jobs, light)
        summarise(module, run.path, list(folders.values()))
    return run


def _fit_fold(data: DataModule, fold: int, seed: int, folder: Path) -> str:
    started, config, task = time.monotonic(), data.config, data.select(fold).task
    model, epoch = train(data, seed, folder)
    seen = [data.store.utterances[row] for row in data.side("train") + data.side("validation")]
    origin = Origin.of(data.corpus, seen, data.prints)
    remove(folder / "model")
    SavedModel(config.name, config.model_options, model, origin).save(folder / "model")

    saved = SavedModel.load(folder / "model")  # so that every figure comes from the files that a user loads
    sides = {name: data.examples(name) for name in ("train", "validation", "test")}
    result: dict[str, Any] = {"fold": fold, "seed": seed, "epoch": epoch}
    for name in ("validation", "test"):
        result[name] = task.columns(saved.predict(data.store, data.side(name)), sides[name].truth)
    result["baselines"] = {
        name: task.columns(predictions, sides["test"].truth) for name, predictions in task.baselines(**sides).items()
    }
    write_json(folder / "result.json", result)
    remove(folder / "resume.ckpt")
    return f"{folder.name}: kept epoch {epoch}, {time.monotonic() - started:.1f} s"
