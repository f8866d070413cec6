"""A linear probe on the pooled layers of pretrained speech encoders, which can go on to tune their top layers.

Frozen, it needs no epochs: the head is solved outright. Fine-tuning starts from that head, so that
a random one does not wreck the encoder first.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from emotion.errors import require
from emotion.features.padding import Batch, moved
from emotion.features.speech_encoder import SpeechFrames
from emotion.models.base import Model, TrainingSet, Validated
from emotion.models.probing import GAINS, SOFTMAX_GAINS, Problem, Solution, Start, blended, solve_ridge, solve_softmax
from emotion.models.sequences import frame_mask, mean_and_deviation
from emotion.models.spec import Spec

FineTune = Literal["none", "top", "lora"]
# The feed-forward layers: WavLM's attention reads its projections' weights directly, past any adapter.
LORA_TARGETS = ["fc1", "fc2", "intermediate_dense", "output_dense"]
STEP_OPTIONS = ("epochs", "batch_size", "lr", "weight_decay", "bucket", "cosine", "choose_after", "patience")
WINDOW = 1500  # frames that attend to each other, at most


class TopLayers(nn.Module):
    """It runs an encoder's top layers, going on from the cached state below them."""

    def __init__(self, feature: SpeechFrames, lora_rank: int | None) -> None:
        super().__init__()
        require(feature.top_layers, "Fine-tuning needs features.speech_frames.top_layers of 1 or more.")
        self.encoder, self.first = feature.build(), feature.depth - feature.top_layers
        top = self.encoder.layers[self.first :]
        if lora_rank:
            from peft import LoraConfig, inject_adapter_in_model

            inject_adapter_in_model(LoraConfig(r=lora_rank, lora_alpha=8 * lora_rank, target_modules=LORA_TARGETS), top)
        else:
            top.requires_grad_(True)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Give (batch, frames, states, width)."""
        self.encoder.eval()  # its dropout would shift the statistics that the head was solved on
        windows = _in_windows(frames)
        real = _in_windows(mask[..., None].float())[..., 0] > 0
        real = real | ~real.any(dim=1, keepdim=True)  # attention needs something to look at
        states = torch.stack([state.float() for state in self.encoder.states(windows, real, self.first)], dim=2)
        return states.reshape(frames.shape[0], -1, states.shape[2], states.shape[3])[:, : frames.shape[1]]


def _in_windows(frames: Tensor) -> Tensor:
    """Cut (batch, frames, width) into padded windows along the batch axis, in a way that traces at any length."""
    size: Any = torch.as_tensor(frames.shape[1], device="cpu").clamp(max=WINDOW)
    padded = torch.cat([frames, torch.zeros_like(frames[:, : (size - frames.shape[1] % size) % size])], dim=1)
    return padded.reshape(-1, size, frames.shape[2])


class SpeechProbe(Model):
    defaults: ClassVar = {
        "data": {"augment": ["noise", "reverb", "phone"], "margin": 0.1},
        "train": {"epochs": 6, "batch_size": 16, "lr": 5e-5, "choose_after": 0},  # for fine-tuning
    }

    @classmethod
    def slots(
        cls, encoders: tuple[str, ...] = ("openai/whisper-small",), finetune: FineTune = "none"
    ) -> dict[str, list[str]]:
        require(encoders, "model.encoders needs at least one name.")
        feature = "speech_encoder" if finetune == "none" else "speech_frames"
        return {f"x{number or ''}": [f"{feature}:{name}"] for number, name in enumerate(encoders)}

    @classmethod
    def idle_options(cls, options: dict[str, Any]) -> dict[str, str]:
        idle = {} if options["finetune"] == "lora" else {"model.lora_rank": "it goes with model.finetune=lora"}
        if options["finetune"] == "none":
            idle |= {f"train.{name}": "a frozen probe is solved in closed form" for name in STEP_OPTIONS}
        return idle

    @classmethod
    def is_solved(cls, options: dict[str, Any]) -> bool:
        return options["finetune"] == "none"

    @classmethod
    def validates_itself(cls, options: dict[str, Any]) -> bool:
        # With a focus, the values are weighed by labels that its own cross-validation then holds out.
        return options["finetune"] == "none" and not options["focus"]

    @classmethod
    def starts_from_ready(cls, options: dict[str, Any]) -> bool:
        return options["from_ready"] and options["finetune"] == "none"

    def __init__(
        self,
        spec: Spec,
        finetune: FineTune = "none",
        lora_rank: int = 8,
        focus: float = 0.0,
        penalty: float | None = None,
        from_ready: bool = True,
    ) -> None:
        super().__init__(spec)
        require(lora_rank >= 1 and 0 <= focus <= 4, "model.lora_rank must be positive, and model.focus from 0 to 4.")
        require(penalty is None or penalty >= 1e-3, "model.penalty must be at least 0.001.")
        self.focus, self.penalty = focus, penalty
        self.tops, width = nn.ModuleDict(), 0
        for slot, shape in spec.shapes.items():
            states = 1
            if finetune != "none":
                feature = spec.sole_feature(slot, "speech_frames", "Fine-tuning")
                self.tops[slot] = TopLayers(feature, lora_rank if finetune == "lora" else None)
                states += feature.top_layers
            width += states * math.prod(size or 2 for size in shape)  # time becomes a mean and a deviation
        self.head = nn.Linear(width, spec.task.outputs)
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.choice = nn.Buffer(torch.zeros(3))  # the span of depths, and the penalty
        self.light = self.averaged = not self.tops
        self.automatic_optimization = bool(self.tops)  # DDP would wait for the gradients of a skipped step

    def forward(self, batch: Batch) -> Tensor:
        pooled = torch.cat([x.flatten(1) for x in self.pool(batch)], dim=1)
        with torch.autocast(self.device.type, enabled=False):
            return self.head((pooled - self.centre) / self.spread)

    def pool(self, batch: Batch) -> list[Tensor]:
        """Give (batch, layers, values) for each slot."""
        pooled = []
        for slot in self.spec.shapes:
            x = batch[slot]
            if self.spec.is_sequence(slot):
                mask = frame_mask(batch, slot)
                x = mean_and_deviation(self.tops[slot](x, mask) if slot in self.tops else x, mask)
            pooled.append(x.reshape(x.shape[0], -1, x.shape[-1]))
        return pooled

    def receive(self, training_set: Callable[[], TrainingSet]) -> None:
        self._training_set = training_set

    @torch.no_grad()
    def on_fit_start(self) -> None:
        training_set = self._training_set()
        del self._training_set
        if self.trainer.ckpt_path:  # it was resumed
            return
        slots, targets = self._pool_all(training_set.batches)
        if any(map(self.spec.is_sequence, self.spec.shapes)):  # they were pooled here, so are not yet standardised
            slots = self._standardise(slots)
        solution = self._solve(Problem(slots, targets, training_set.groups, self.task), training_set.start)
        self.head.load_state_dict({"weight": solution.weight, "bias": solution.bias})
        self.choice.copy_(torch.tensor([*solution.depths, solution.penalty]))
        self.start_share = solution.start_share

        utterances = [training_set.originals[row] for row in solution.rows.tolist()]
        is_original = [utterance is not None for utterance in utterances]
        self.own_validation = Validated(list(filter(None, utterances)), solution.held_out[is_original])

    def _solve(self, problem: Problem, start_weights: dict[str, Tensor]) -> Solution:
        start = self._start(problem, start_weights) if start_weights else None
        if "offered" not in problem.targets:
            return blended(problem, solve_ridge(problem, self.focus, self.penalty), start, GAINS)
        # An encoder's means carry over to another corpus better than its deviations, which follow them.
        used_values = []
        for recipes, x in zip(self.spec.features.values(), problem.slots, strict=True):
            is_encoder = all(recipe.name.startswith("speech_") for recipe in recipes) and x.shape[1] > 1
            used_values.append(x.shape[2] // 2 if is_encoder else x.shape[2])
        return blended(problem, solve_softmax(problem, used_values, self.penalty), start, SOFTMAX_GAINS)

    def _start(self, problem: Problem, weights: dict[str, Tensor]) -> Start:
        parts, outputs = [], torch.zeros(len(problem.groups), self.task.outputs)
        for slot, x in zip(self.spec.shapes, problem.slots, strict=True):
            own = weights.get(slot, torch.zeros(self.task.outputs, *x.shape[1:])).flatten(1)
            parts.append(own)
            outputs += x.flatten(1) @ own.T
        return Start(torch.cat(parts, dim=1), outputs)

    def _pool_all(self, batches: Iterable[Batch]) -> tuple[list[Tensor], Batch]:
        """Return each slot's pooled values, and the task's targets."""
        inputs = {key for slot in self.spec.shapes for key in (slot, f"{slot}_length")}
        pooled, targets = [], []
        for batch in batches:
            pooled.append([slot.cpu() for slot in self.pool(moved(batch, self.device))])
            targets.append({key: values for key, values in batch.items() if key not in inputs})
        slots = [torch.cat(parts) for parts in zip(*pooled, strict=True)]
        return slots, {key: torch.cat([part[key] for part in targets]) for key in targets[0]}

    def _standardise(self, slots: list[Tensor]) -> list[Tensor]:
        centres = [x.mean(dim=0) for x in slots]
        spreads = [x.std(dim=0).clamp(min=1e-5) for x in slots]
        self.centre.copy_(torch.cat([centre.flatten() for centre in centres]))
        self.spread.copy_(torch.cat([spread.flatten() for spread in spreads]))
        return [(x - centre) / spread for x, centre, spread in zip(slots, centres, spreads, strict=True)]

    def training_step(self, batch: Batch, index: int) -> Tensor | None:
        if self.tops:
            return super().training_step(batch, index)
        self.trainer.should_stop = True  # nothing is left to learn
        self.trainer.check_val_every_n_epoch = 1
        return None

    def training_figures(self) -> dict[str, float]:
        choice = dict(zip(("depth_from", "depth_to", "penalty"), self.choice.tolist(), strict=True))
        return super().training_figures() | choice | {"start_share": self.start_share}
