"""Choosing the epoch to keep, and resuming after an interruption."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pytorch_lightning as pl
from torch import Tensor

from emotion.config.options import TrainOptions
from emotion.devices import ranks
from emotion.devices.seeds import seed_torch
from emotion.errors import require
from emotion.models.base import Model
from emotion.storage.outputs import writing

CHECKPOINT_EVERY_S = 60.0  # a quicker fold just starts again
BLOWN_UP = 1e5  # no loss on standardised values comes near
EARLY_VALIDATIONS = 8  # among the epochs that cannot be kept: enough to draw a curve


class BestEpoch(pl.Callback):
    """It keeps the history, and the weights of the epoch with the lowest validation error, or else of the last."""

    def __init__(self, options: TrainOptions, has_validation: bool) -> None:
        self.has_validation = has_validation
        self.patience = options.patience
        # On a few dozen rows an early epoch often wins by luck, and then does worse than an annealed one.
        self.choose_after = options.choose_after if options.cosine and not options.patience else 0
        self.history: list[dict[str, float]] = []
        self.weights: dict[str, Tensor] = {}

    @property
    def best(self) -> dict[str, float]:
        if not self.has_validation:
            return self.history[-1]
        return min(self.history, key=lambda row: (row["early"], row["val_error"]))

    def on_train_epoch_start(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        early = int(self.choose_after * max(trainer.max_epochs or 0, 0))
        if early:
            sparse = trainer.current_epoch < early
            trainer.check_val_every_n_epoch = math.ceil(early / EARLY_VALIDATIONS) if sparse else 1

    def on_validation_end(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            self._record(trainer, cast(Model, model), {k: float(v) for k, v in trainer.callback_metrics.items()})

    def on_train_epoch_end(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        if not self.has_validation:
            self._record(trainer, cast(Model, model), cast(Model, model).training_figures())

    def _record(self, trainer: pl.Trainer, model: Model, figures: dict[str, float]) -> None:
        row = {"epoch": trainer.current_epoch + 1, **figures}
        diverged = f"Training diverged in epoch {row['epoch']}. Lower train.lr, or use --precision 32."
        require(all(map(math.isfinite, row.values())) and row.get("train_loss", 0) < BLOWN_UP, diverged)
        row["early"] = int(row["epoch"] <= self.choose_after * (trainer.max_epochs or 0))
        self.history.append(row)
        if self.best is row:
            self.weights = {name: value.to("cpu", copy=True) for name, value in model.learned().items()}
        elif self.patience and row["epoch"] - self.best["epoch"] >= self.patience:
            trainer.should_stop = True

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.weights = state["history"], state["weights"]


class Resumable(pl.Callback):
    """It checkpoints now and then. Each epoch has its own seed, so a resumed fold ends with the same weights."""

    def __init__(self, checkpoint: Path, seed: int, advance: Callable[[], None]) -> None:
        self.checkpoint, self.seed, self.advance = checkpoint, seed, advance
        self.saved_at = time.monotonic()

    def on_train_epoch_start(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        seed_torch(self.seed, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: pl.Trainer, model: pl.LightningModule) -> None:
        self.advance()
        is_due = ranks.from_first(time.monotonic() - self.saved_at >= CHECKPOINT_EVERY_S)
        if not is_due or trainer.should_stop:
            return
        if ranks.is_first():
            with writing(self.checkpoint) as draft:
                trainer.save_checkpoint(draft)
        else:  # Lightning needs every rank to call it, and writes on the first
            trainer.save_checkpoint(self.checkpoint)
        self.saved_at = time.monotonic()
