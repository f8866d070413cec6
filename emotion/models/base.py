"""What every model shares: its spec, and the training and validation steps."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import pytorch_lightning as pl
import torch
from torch import Tensor

from emotion.corpora.base import Corpus
from emotion.errors import require
from emotion.features.inputs import Batch, Inputs, Shape
from emotion.features.store import FeatureStore
from emotion.options import TrainOptions
from emotion.tasks import Classification, Regression, Task
from emotion.tasks.base import Examples

WARM_UP = 0.1  # of all steps


@dataclass(frozen=True)
class Spec:
    inputs: Inputs
    task: Task

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return self.inputs.shapes

    def examples(self, store: FeatureStore, rows: Sequence[int]) -> Examples:
        pooled, utterances = self.inputs.pooled(store, rows), [store.utterances[row] for row in rows]
        return Examples(pooled, self.task.truth(pooled | self.task.targets(utterances)), utterances)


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
        self.task = spec.task
        self.schedule = TrainOptions(**self.defaults.get("train", {}))
        self._losses: list[Tensor] = []
        self._validated: list[tuple[Tensor, Tensor]] = []

    @classmethod
    def slots(cls) -> dict[str, list[str]]:
        """Override it with typed keywords where options under `model.` decide the inputs."""
        return cls.inputs

    @classmethod
    def defaults_for(cls, corpus: Callable[[], Corpus], chosen: dict[str, Any]) -> dict[str, Any]:
        """Defaults that depend on the data, in the form of `defaults`. `chosen` holds the dotted keys set so far."""
        return {}

    @classmethod
    def task_type(cls, corpus: Corpus) -> type[Task]:
        return Regression if corpus.targets else Classification

    def attention_weights(self, batch: Batch) -> dict[str, Tensor]:
        """For the report: (batch, n), by what lies along the second axis."""
        return {}

    def learned(self) -> dict[str, Tensor]:
        """The state without frozen weights, which construction gets again from their source."""
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        return {name: value for name, value in self.state_dict().items() if name not in frozen}

    def restore(self, learned: dict[str, Tensor]) -> None:
        if odd := learned.keys() ^ self.learned().keys():
            raise KeyError(min(odd))
        self.load_state_dict(learned, strict=False)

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
        if self._losses:
            figures["train_loss"] = float(torch.stack(self._losses).mean())
        self.log_dict(figures, sync_dist=True)  # every rank validates on every row, and they must agree on the epoch
        self._losses, self._validated = [], []

    def configure_optimizers(self) -> Any:
        return self.optimizer_for(self)

    def optimizer_for(
        self, module: torch.nn.Module, rates: dict[Any, float] | None = None, **settings: Any
    ) -> dict[str, Any]:
        """AdamW over the trainable weights, with the schedule. `rates` gives some parts their own learning rate."""
        own = {weight: rate for part, rate in (rates or {}).items() for weight in part.parameters()}
        groups = defaultdict(list)
        for weight in (weight for weight in module.parameters() if weight.requires_grad):
            groups[own.get(weight, self.schedule.lr)].append(weight)
        weights = [{"params": group, "lr": rate} for rate, group in groups.items()]
        settings = {"weight_decay": self.schedule.weight_decay} | settings
        # A fused optimizer unscales gradients itself, too late for them to be clipped.
        fused = self.trainer.precision != "16-mixed" and not self.trainer.gradient_clip_val
        optimizer = torch.optim.AdamW(weights, fused=fused, **settings)
        steps = max(self.trainer.estimated_stepping_batches, 1)

        def factor(step: int) -> float:
            rise, fall = min(1, (step + 1) / (WARM_UP * steps)), (1 + math.cos(math.pi * step / steps)) / 2
            return rise * fall if self.schedule.cosine and steps < math.inf else 1

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def frame_mask(batch: Batch, slot: str) -> Tensor:
    """(batch, frames): true on real frames, false on padding."""
    return torch.arange(batch[slot].shape[1], device=batch[slot].device) < batch[f"{slot}_length"][:, None]


def masked_mean(x: Tensor, mask: Tensor | None) -> Tensor:
    """Over the real frames of (batch, frames, ...)."""
    if mask is None:
        return x.mean(dim=1)
    mask = mask.view(*mask.shape, *[1] * (x.ndim - 2))
    return (x * mask).sum(dim=1) / mask.sum(dim=1)


def mean_and_deviation(x: Tensor, mask: Tensor | None) -> Tensor:
    """Over the real frames, joined along the last axis."""
    mean = masked_mean(x, mask)
    return torch.cat([mean, (masked_mean((x - mean[:, None]).square(), mask) + 1e-6).sqrt()], dim=-1)


def frame_values(spec: Spec, slot: str) -> int:
    """How many values a frame has, in a slot that must hold a sequence."""
    frames, *values = spec.shapes[slot]
    require(frames is None, f"inputs.{slot} must be a frame sequence, such as mel, not one vector per utterance.")
    return math.prod(size or 1 for size in values)


def over_time(weights: Tensor, lengths: Tensor, points: int = 20) -> Tensor:
    """(batch, frames) to (batch, points), each clip stretched to the same length."""
    clips = zip(weights, lengths.tolist(), strict=True)
    return torch.cat([torch.nn.functional.adaptive_avg_pool1d(clip[None, :length], points) for clip, length in clips])
