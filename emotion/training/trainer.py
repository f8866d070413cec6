"""One model on one fold, through Lightning."""

import hashlib
import logging
import math
import signal
import threading
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

import pytorch_lightning as pl
import safetensors.torch
import torch
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch import Tensor

from emotion import ranks
from emotion.config import Config
from emotion.data.module import DataModule
from emotion.errors import EmotionError, require
from emotion.files import atomic, digest, write_text
from emotion.hardware import best_device, has_fast_bf16
from emotion.models.base import Model
from emotion.options import TrainOptions
from emotion.progress import progress_bar
from emotion.tables import to_csv
from emotion.training import ddp

CHECKPOINT_EVERY_S = 60.0  # a quicker fold just starts again
BLOWN_UP = 1e5  # no loss on standardised values comes near
EARLY_VALIDATIONS = 8  # among the epochs that cannot be kept: enough to draw a curve


class BestEpoch(pl.Callback):
    """Keeps the history, and the weights of the epoch with the lowest validation error."""

    def __init__(self, options: TrainOptions) -> None:
        self.patience = options.patience
        # On a few dozen rows an early epoch often wins by luck, and then does worse than an annealed one.
        self.choose_after = options.choose_after if options.cosine and not options.patience else 0
        self.history: list[dict[str, float]] = []
        self.weights: dict[str, Tensor] = {}

    @property
    def best(self) -> dict[str, float]:
        return min(self.history, key=lambda row: (row["early"], row["val_error"]))

    def on_train_epoch_start(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        if early := int(self.choose_after * max(trainer.max_epochs or 0, 0)):
            sparse = trainer.current_epoch < early
            trainer.check_val_every_n_epoch = math.ceil(early / EARLY_VALIDATIONS) if sparse else 1

    def on_validation_end(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        if trainer.sanity_checking:
            return
        row = {"epoch": trainer.current_epoch + 1} | {k: float(v) for k, v in trainer.callback_metrics.items()}
        diverged = f"Training diverged in epoch {row['epoch']}. Lower train.lr, or use --precision 32."
        require(all(map(math.isfinite, row.values())) and row.get("train_loss", 0) < BLOWN_UP, diverged)
        row["early"] = int(row["epoch"] <= self.choose_after * (trainer.max_epochs or 0))
        self.history.append(row)
        if self.best is row:
            self.weights = {name: value.to("cpu", copy=True) for name, value in cast(Model, model).learned().items()}
        elif self.patience and row["epoch"] - self.best["epoch"] >= self.patience:
            trainer.should_stop = True

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.weights = state["history"], state["weights"]


class Resumable(pl.Callback):
    """Checkpoints now and then. Each epoch has its own seed, so a resumed fold ends with the same weights."""

    def __init__(self, checkpoint: Path, seed: int, advance: Callable[[], None]) -> None:
        self.checkpoint, self.seed, self.advance = checkpoint, seed, advance
        self.saved_at = time.monotonic()

    def on_train_epoch_start(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        seed_torch(self.seed, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        self.advance()
        if ranks.gathered(time.monotonic() - self.saved_at >= CHECKPOINT_EVERY_S)[0] and not trainer.should_stop:
            with nullcontext(self.checkpoint) if ranks.rank() else atomic(self.checkpoint) as draft:  # rank 0 writes
                trainer.save_checkpoint(draft)
            self.saved_at = time.monotonic()


def train(data: DataModule, seed: int, folder: Path) -> tuple[Model, dict[str, Any]]:
    """A model with the weights of its best epoch, and how it got there. The history goes in `folder`."""
    config, checkpoint = data.config, folder / "resume.ckpt"
    seed_torch(seed, "weights")
    model, selection = config.build_model(data.spec), BestEpoch(config.train)
    with quiet_lightning(), progress_bar(folder.name, config.train.epochs, keep=False) as advance:
        trainer = make_trainer(config, [selection, Resumable(checkpoint, seed, advance)], folder)
        with _usual_interrupts(trainer), _blaming_options(config):
            trainer.fit(
                model, data, ckpt_path=checkpoint if zipfile.is_zipfile(checkpoint) else None, weights_only=True
            )
    require(selection.history, "No epoch was validated, so none can be chosen. Check the trainer. options.")
    model.restore(selection.weights)
    result: dict[str, Any] = {"epoch": int(selection.best["epoch"]), "history": selection.history}
    if ranks.count() > 1:
        weights = hashlib.sha256(safetensors.torch.save({k: v.contiguous() for k, v in selection.weights.items()}))
        result["ranks"] = ranks.gathered(weights.hexdigest()[:16])
        require(len(set(result["ranks"])) == 1, f"The ranks of {config.name} drifted apart. Train it on one device.")
    if not ranks.rank():
        columns = list(selection.history[-1])
        write_text(folder / "history.csv", to_csv([columns, *([r.get(c) for c in columns] for r in selection.history)]))
    model.trainer = None  # it holds the optimizer's state
    return model, result


def make_trainer(config: Config, callbacks: list[pl.Callback], folder: Path = Path()) -> pl.Trainer:
    several = config.trainer.keys() & {"devices", "num_nodes", "strategy"}
    require(not several, f"Use --devices, torchrun or srun in place of trainer.{min(several, default='')}.")
    device = "cpu" if config.trainer.get("accelerator") == "cpu" else best_device()
    precision = "16-mixed" if device == "cuda" else "32-true"
    if has_fast_bf16(device) and (device == "cuda" or config.model_class.mixed_on_cpu):
        precision = "bf16-mixed"
    settings: dict[str, Any] = {
        "accelerator": device,
        **ddp.trainer_settings(),
        "precision": precision,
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


def _tensorboard(folder: Path) -> TensorBoardLogger:
    try:
        return TensorBoardLogger(folder, name="", version="tensorboard", default_hp_metric=False)
    except ModuleNotFoundError as error:
        raise EmotionError("train.tensorboard needs the extra 'tensorboard': pip install tensorboard") from error


@contextmanager
def _blaming_options(config: Config) -> Iterator[None]:
    try:
        yield
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1].filename
        if not config.trainer or "lightning" not in origin:
            raise
        raise EmotionError(f"Lightning refuses the trainer. options: {' '.join(str(error).split())}") from error


def seed_torch(*parts: object) -> None:
    torch.manual_seed(int(digest(*parts)[:15], 16))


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
    """Lightning answers SIGTERM with exit status 0, and Ctrl-C by exiting and ignoring the next one."""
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
