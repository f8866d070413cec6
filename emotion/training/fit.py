"""The fold loop."""

from functools import partial

from emotion.config.options import Options
from emotion.corpora import Data
from emotion.data.config import Config, configure
from emotion.data.module import DataModule
from emotion.devices import ranks
from emotion.devices.seeds import own_random_numbers
from emotion.errors import require
from emotion.evaluation.groups import By, group_columns
from emotion.evaluation.run import Run
from emotion.models.base import Model
from emotion.runtime.progress import notify
from emotion.storage.files import PathLike
from emotion.training import ddp
from emotion.training.fold import fit_fold
from emotion.training.folder import RunFolder
from emotion.training.idle import idle_notes
from emotion.training.jobs import run_jobs
from emotion.training.summary import summarise
from emotion.training.tracking import Tracker, sweep_trial
from emotion.training.trainer import device_for, make_trainer, quiet_lightning


def fit(
    model: str | type[Model] | None = None,
    data: Data = None,
    *,
    config: PathLike | None = None,
    options: Options = (),
    corpus: str | None = None,
    split: PathLike | None = None,
    folds: int | None = None,
    fold: int | None = None,
    seed: int | None = None,
    repeats: int | None = None,
    init: PathLike | None = None,
    converter: PathLike | None = None,
    by: By = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    devices: int | None = None,
    precision: str | int | None = None,
    wandb: bool = False,
    artifact: bool = False,
) -> Run:
    """Train and cross-validate a model, and return the run. The same call resumes or reopens that run.

    Args:
        model: A name from `emotion list models`, or a subclass of `emotion.Model`. A config file may give it instead.
        data: A folder, a manifest, a Parquet file, "emodb" or "ravdess"; a DataFrame, a Hugging Face Dataset or a
            Corpus; or a list of several to join. Without it, a synthetic demo corpus is used.
        config: A YAML file of options, which the other arguments override.
        options: Further options, such as {"train.epochs": 20} or ["train.epochs=20"]. docs/options.md lists them.
        corpus: The name of a reader to force, from `emotion list corpora`.
        split: "speaker", "loso", "session", "random", "official", "holdout", "corpus", or a fold file. By
            default it is the one that inflates the score least. "none" trains one model on everything.
        folds: How many folds the speaker and random splits have; 5 by default.
        fold: Train this fold alone, counting from 0, as one job of an array does.
        seed: The seed of the weights and the batches; 0 by default.
        repeats: Train each fold with this many seeds.
        init: An earlier run of the same model, whose weights each fold starts from.
        converter: A `bi_mgan` run, for mapped features.
        by: A column of the data, or several. Each of its groups is also scored by itself.
        out: The run's folder. By default it is a new one under runs/.
        overwrite: Train again, in place of the run at `out`.
        device: "auto", "cpu", "cuda:N" or "mps".
        jobs: How many folds train side by side. By default it suits the model and the machine.
        devices: How many GPUs or processes share each fold, by DDP.
        precision: "32", "bf16-mixed" or "16-mixed". By default it suits the model and the device.
        wandb: Log to Weights & Biases.
        artifact: Upload the models there too.
    """
    resolved = configure(
        model,
        data,
        config=config,
        options=options,
        corpus=corpus,
        split=split,
        folds=folds,
        seed=seed,
        repeats=repeats,
        init=init,
        converter=converter,
        precision=precision,
        device=device,
    )
    is_tracked = wandb or bool(sweep_trial())
    require(is_tracked or not artifact, "--artifact needs --wandb.")
    require((jobs or 1) == 1 or (devices or 1) == 1, "Choose --jobs or --devices, not both.")
    work = partial(_cross_validate, resolved, out, overwrite, fold, jobs, by, Tracker(is_tracked, artifact))
    with own_random_numbers():
        return ddp.launch(work, devices, resolved.device)


def _cross_validate(
    config: Config, out: PathLike | None, overwrite: bool, only: int | None, jobs: int | None, by: By, tracker: Tracker
) -> Run:
    """Train the folds that are left. Every rank trains, and the first alone writes."""
    data = DataModule(config)
    require(0 <= (only or 0) <= data.last_fold, f"There is no fold {only}: they run from 0 to {data.last_fold}.")
    folder = RunFolder(data, out, sweep_trial())
    publish = partial(summarise, by=group_columns(by, data.corpus.utterances))
    with tracker.following(folder):
        if ranks.from_first(ranks.is_first() and folder.is_done(overwrite)):
            notify(f"{folder.path} was finished earlier, so nothing was trained. --overwrite trains it again.")
            if by and ranks.count() == 1:
                folder.finish(publish)
            return folder.run
        model = _rehearse(data, only or 0)
        for note in idle_notes(data.config, data.corpus, data.spec.task):
            notify(note)
        with folder.claimed(only, overwrite) as claimed:
            todo = ranks.from_first(claimed)
            run_jobs(fit_fold, data, todo, 1 if ranks.count() > 1 else jobs, model, tracker.log_folds)
            if ranks.is_first():
                folder.finish(publish)
        ranks.wait()
    return folder.run


def _rehearse(data: DataModule, fold: int) -> Model:
    """Let bad data and options fail before an old run is touched, and return an untrained model."""
    data.select(fold)
    model = data.build_model()
    model.setup("fit")
    with quiet_lightning():
        make_trainer(data.config, device_for(data, model), [])
    return model
