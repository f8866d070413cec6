"""One model on one fold, through Lightning."""

import hashlib
import logging
import signal
import threading
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import safetensors.torch
import torch
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from emotion.data.config import Config
from emotion.data.module import DataModule
from emotion.devices import ranks
from emotion.devices.hardware import CPU, has_fast_bf16
from emotion.devices.seeds import seed_torch
from emotion.errors import EmotionError, require, some
from emotion.models.base import Model
from emotion.runtime.progress import progress_bar
from emotion.storage.outputs import adopt, write_text
from emotion.storage.tables import to_csv
from emotion.training import ddp
from emotion.training.callbacks import BestEpoch, Resumable


def train(data: DataModule, seed: int, folder: Path) -> tuple[Model, dict[str, Any]]:
    """Return a model with the weights of its best epoch, and how it got there. The history goes in `folder`."""
    config, checkpoint = data.config, folder / "resume.ckpt"
    seed_torch(seed, "weights")
    model, selection = data.build_model(), BestEpoch(config.train, bool(data.fold.validation))
    with quiet_lightning(), progress_bar(folder.name, config.train.epochs, keep=False) as advance:
        callbacks = [selection, Resumable(checkpoint, seed, advance)]
        trainer = make_trainer(config, device_for(data, model), callbacks, folder)
        if not data.fold.validation:
            trainer.limit_val_batches = 0
        resumed = checkpoint if zipfile.is_zipfile(checkpoint) else None
        with _usual_interrupts(trainer), _blaming_options(config):
            trainer.fit(model, data, ckpt_path=resumed, weights_only=True)
    require(selection.history, "No epoch was validated, so none can be chosen. Check the trainer. options.")
    model.restore(selection.weights)
    model.trainer = None  # it holds the optimizer's state

    result: dict[str, Any] = {"epoch": int(selection.best["epoch"]), "history": selection.history}
    if ranks.count() > 1:
        packed = safetensors.torch.save({name: weight.contiguous() for name, weight in selection.weights.items()})
        result["ranks"] = ranks.gathered(hashlib.sha256(packed).hexdigest()[:16])
        require(len(set(result["ranks"])) == 1, f"The ranks of {config.name} drifted apart. Train it on one device.")
    if ranks.is_first():
        _write_history(folder, selection.history)
    return model, result


def device_for(data: DataModule, model: Model) -> torch.device:
    """Choose where a model trains. Launching a tiny model's kernels takes a GPU longer than a CPU takes to run them."""
    is_tiny = model.light and not model.mixed_on_cpu
    return CPU if is_tiny and data.config.device == "auto" and ranks.count() == 1 else data.device


def _write_history(folder: Path, history: list[dict[str, float]]) -> None:
    adopt(folder.glob("tensorboard/events.out.tfevents.*"))
    adopt(folder.glob("tensorboard/hparams.yaml"))
    columns = list(history[-1])
    rows = [[epoch.get(column) for column in columns] for epoch in history]
    write_text(folder / "history.csv", to_csv([columns, *rows]))


def make_trainer(
    config: Config, device: torch.device, callbacks: list[pl.Callback], folder: Path = Path()
) -> pl.Trainer:
    for key in ("devices", "num_nodes", "strategy"):
        require(key not in config.trainer, f"Use --devices, torchrun or srun in place of trainer.{key}.")
    settings: dict[str, Any] = {
        "accelerator": device.type,
        **ddp.trainer_settings(device),
        "precision": _precision(device, config.model_class),
        "max_epochs": config.train.epochs,
        "logger": _tensorboard(folder) if config.train.tensorboard else False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
    }
    with _blaming_options(config):
        return pl.Trainer(callbacks=callbacks, **settings | config.trainer)


def _precision(device: torch.device, model_class: type[Model]) -> str:
    if device.type == "cuda":
        return "bf16-mixed" if has_fast_bf16(device) else "16-mixed"
    return "bf16-mixed" if has_fast_bf16(device) and model_class.mixed_on_cpu else "32-true"


def _tensorboard(folder: Path) -> TensorBoardLogger:
    try:
        return TensorBoardLogger(folder, name="", version="tensorboard", default_hp_metric=False)
    except ModuleNotFoundError as error:
        raise EmotionError("train.tensorboard needs the extra 'tensorboard': pip install tensorboard") from error


@contextmanager
def _blaming_options(config: Config) -> Iterator[None]:
    """Name the `trainer.` options, if any are set: Lightning refuses bad ones with errors of several types."""
    try:
        yield
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        chosen = [f"trainer.{key}={value}" for key, value in config.trainer.items()]
        if not chosen:
            raise
        raise EmotionError(f"Lightning failed with {some(chosen)}: {' '.join(str(error).split())}") from error


@contextmanager
def quiet_lightning() -> Iterator[None]:
    names = [name for name in logging.root.manager.loggerDict if "lightning" in name]
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_fabric)\b")
        for logger in levels:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)


@contextmanager
def _usual_interrupts(trainer: pl.Trainer) -> Iterator[None]:
    """Undo how Lightning answers SIGTERM with exit status 0, and Ctrl-C by exiting and ignoring the next one."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit:
        if not trainer.interrupted:
            raise
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None
