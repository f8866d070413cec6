"""What every model shares: its options, and the training and validation steps."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

import pytorch_lightning as pl
import torch
from torch import Tensor

from emotion.config.options import TrainOptions
from emotion.corpora.base import Corpus
from emotion.errors import require
from emotion.features.padding import Batch
from emotion.models.spec import Spec
from emotion.tasks import Classification, Regression, Task
from emotion.utterance import Utterance

WARM_UP = 0.1  # of all steps


class TrainingSet(NamedTuple):
    """The training split as a whole, for a model that is solved in closed form."""

    batches: Iterable[Batch]  # they can be read once
    groups: list[str | None]  # for each row in them: what to hold out together, or None for never
    originals: list[Utterance | None]  # for each row: its utterance, or None for an augmented copy
    start: dict[str, Tensor]  # by slot: the weights (outputs, ...) of the ready model or --init, if they may be used


class Validated(NamedTuple):
    """What a model's own cross-validation gave for training rows, while they were held out."""

    utterances: list[Utterance]
    outputs: Tensor


class Model(pl.LightningModule):
    """A subclass takes a spec and typed keywords, which are its options under `model.`."""

    inputs: ClassVar[dict[str, list[str]]]  # each slot's default features
    defaults: ClassVar[dict[str, Any]] = {}  # for other sections, such as {"train": {"epochs": 80}}
    unsaved: ClassVar[tuple[str, ...]] = ()  # options that only start training, such as a path
    mixed_on_cpu: ClassVar[bool] = False  # whether its products are large enough to gain from bf16
    light = False  # too small to keep several cores busy, so folds run side by side instead
    averaged = True  # a run predicts with all its folds; a model too heavy for that uses the first
    optional_slots = False  # trained to answer a batch that lacks some slots

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.schedule = TrainOptions(**self.defaults.get("train", {}))
        self.own_validation: Validated | None = None
        self.start_share = 0.0  # how much of its start it took
        self._losses: list[Tensor] = []
        self._validated: list[tuple[Tensor, Tensor]] = []

    @property
    def task(self) -> Task:
        return self.spec.task

    @classmethod
    def slots(cls) -> dict[str, list[str]]:
        """Name each slot's features. Override it with typed keywords where options under `model.` decide them."""
        return cls.inputs

    @classmethod
    def defaults_for(cls, corpus: Callable[[], Corpus], chosen: dict[str, Any]) -> dict[str, Any]:
        """Give defaults that depend on the data, in the form of `defaults`. `chosen` has the overrides so far."""
        return {}

    @classmethod
    def idle_options(cls, options: dict[str, Any]) -> dict[str, str]:
        """Give the dotted keys that do nothing beside these `model.` options, each with the reason."""
        return {}

    @classmethod
    def is_solved(cls, options: dict[str, Any]) -> bool:
        """Tell whether its weights come from the whole training set in closed form, and not from steps."""
        return False

    @classmethod
    def validates_itself(cls, options: dict[str, Any]) -> bool:
        """Tell whether it sets `own_validation`. Then it also trains on the validation rows, and at last on all."""
        return False

    @classmethod
    def starts_from_ready(cls, options: dict[str, Any]) -> bool:
        """Tell whether it takes the `start` of its training set."""
        return False

    @classmethod
    def task_type(cls, corpus: Corpus) -> type[Task]:
        return Regression if corpus.targets else Classification

    def attention_weights(self, batch: Batch) -> dict[str, Tensor]:
        """Give the report weights of (batch, n), by what lies along the second axis."""
        return {}

    def learned(self) -> dict[str, Tensor]:
        """Return the state without frozen weights, which construction gets again from their source."""
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        return {name: value for name, value in self.state_dict().items() if name not in frozen}

    def restore(self, learned: dict[str, Tensor]) -> None:
        unmatched = learned.keys() ^ self.learned().keys()
        if unmatched:
            raise KeyError(min(unmatched))
        self.load_state_dict(learned, strict=False)

    def receive(self, training_set: Callable[[], TrainingSet]) -> None:
        """Take a way to the whole training split, which the DataModule offers before training starts."""

    def on_train_epoch_start(self) -> None:
        self._losses = []

    def training_step(self, batch: Batch, index: int) -> Tensor | None:
        outputs = self(batch)
        wanted = len(outputs), self.task.outputs  # or a regression loss would broadcast without complaint
        require(outputs.shape == wanted, f"{type(self).__name__} gives the shape {tuple(outputs.shape)}, not {wanted}.")
        loss = self.task.loss(outputs, batch)
        self.record(loss)
        return loss

    def record(self, loss: Tensor) -> None:
        self._losses.append(loss.detach())  # logged once an epoch: a log call outweighs a small model's step

    def validation_step(self, batch: Batch, index: int) -> None:
        self._validated.append((self.task.decode(self(batch)).cpu(), self.task.truth(batch).cpu()))

    def on_validation_epoch_end(self) -> None:
        predictions, truth = (torch.cat(parts) for parts in zip(*self._validated, strict=True))
        figures = {f"val_{name}": value for name, value in self.task.monitor(predictions, truth).items()}
        # Every rank validates on every row, and they must agree on the epoch.
        self.log_dict(figures | self.training_figures(), sync_dist=True)
        self._losses, self._validated = [], []

    def training_figures(self) -> dict[str, float]:
        """Give the history its figures for the epoch that has just ended."""
        return {"train_loss": float(torch.stack(self._losses).mean())} if self._losses else {}

    def configure_optimizers(self) -> Any:
        return self.optimizer_for(self)

    def optimizer_for(
        self,
        module: torch.nn.Module,
        rates: dict[Any, float] | None = None,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> dict[str, Any]:
        """Make AdamW for the trainable weights, with the schedule. `rates` gives some parts their own learning rate."""
        own_rate = {weight: rate for part, rate in (rates or {}).items() for weight in part.parameters()}
        by_rate = defaultdict(list)
        for weight in module.parameters():
            if weight.requires_grad:
                by_rate[own_rate.get(weight, self.schedule.lr)].append(weight)
        groups = [{"params": weights, "lr": rate} for rate, weights in by_rate.items()]
        # A fused optimizer unscales gradients itself, too late for them to be clipped.
        fused = self.trainer.precision != "16-mixed" and not self.trainer.gradient_clip_val
        optimizer = torch.optim.AdamW(groups, betas=betas, weight_decay=self.schedule.weight_decay, fused=fused)
        steps = max(self.trainer.estimated_stepping_batches, 1)

        def factor(step: int) -> float:
            if not self.schedule.cosine or steps == math.inf:
                return 1
            rise = min(1, (step + 1) / (WARM_UP * steps))
            fall = (1 + math.cos(math.pi * step / steps)) / 2
            return rise * fall

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
