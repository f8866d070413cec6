"""A linear probe on the pooled layers of pretrained speech encoders, which can go on to tune their top layers.

Frozen, it needs no epochs: the head is solved in closed form. Fine-tuning starts from that head, so that
a random one does not wreck the encoder first.
"""

import math
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from emotion.errors import EmotionError, require
from emotion.features.inputs import Batch, batches_by_length
from emotion.features.speech_encoder import SpeechFrames
from emotion.models.base import Model, Spec, frame_mask, mean_and_deviation
from emotion.models.probing import solve_head

FineTune = Literal["none", "top", "lora"]
# The feed-forward layers: WavLM's attention reads its projections' weights directly, past any adapter.
LORA_TARGETS = ["fc1", "fc2", "intermediate_dense", "output_dense"]
WINDOW = 1500  # frames that attend to each other, as in extraction


class TopLayers(nn.Module):
    """An encoder's top layers, going on from the cached state below them."""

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
        """(batch, frames, states, width)"""
        self.encoder.eval()  # its dropout would shift the statistics that the head was solved on
        windows = []
        for part, real in zip(frames.split(WINDOW, dim=1), mask.split(WINDOW, dim=1), strict=True):
            real = real | ~real.any(dim=1, keepdim=True)  # attention needs something to look at
            windows.append(torch.stack([state.float() for state in self.encoder.states(part, real, self.first)], 2))
        return torch.cat(windows, dim=1)


class SpeechProbe(Model):
    defaults: ClassVar = {"train": {"epochs": 6, "batch_size": 16, "lr": 5e-5, "choose_after": 0}}  # for fine-tuning

    @classmethod
    def slots(
        cls, encoders: tuple[str, ...] = ("openai/whisper-small",), finetune: FineTune = "none"
    ) -> dict[str, list[str]]:
        require(encoders, "model.encoders needs at least one name.")
        feature = "speech_encoder" if finetune == "none" else "speech_frames"
        return {f"x{number or ''}": [f"{feature}:{name}"] for number, name in enumerate(encoders)}

    def __init__(
        self,
        spec: Spec,
        finetune: FineTune = "none",
        lora_rank: int = 8,
        focus: float = 1.0,
        penalty: float | None = None,
    ) -> None:
        super().__init__(spec)
        require(lora_rank >= 1 and 0 <= focus <= 4, "model.lora_rank must be positive, and model.focus from 0 to 4.")
        require(penalty is None or penalty >= 1e-3, "model.penalty must be at least 0.001.")
        self.focus, self.penalty = focus, penalty
        self.tops, width = nn.ModuleDict(), 0
        for slot, shape in spec.shapes.items():
            states = 1
            if finetune != "none":
                feature, *others = spec.inputs.slots[slot]
                if others or not isinstance(feature, SpeechFrames) or spec.inputs.altered:
                    raise EmotionError("Fine-tuning takes speech_frames alone, with no data.pca or data.enroll.")
                self.tops[slot] = TopLayers(feature, lora_rank if finetune == "lora" else None)
                states += feature.top_layers
            width += states * math.prod(size or 2 for size in shape)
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
        """(batch, layers, values) for each slot."""
        pooled = []
        for slot, shape in self.spec.shapes.items():
            x = batch[slot]
            if shape[0] is None:
                mask = frame_mask(batch, slot)
                x = mean_and_deviation(self.tops[slot](x, mask) if slot in self.tops else x, mask)
            pooled.append(x.reshape(len(x), -1, x.shape[-1]))
        return pooled

    @torch.no_grad()
    def on_fit_start(self) -> None:
        if self.choice.any():  # resumed
            return
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        batches = batches_by_length(data.side("train"), data.inputs.lengths(data.store, data.side("train")), 4096)
        parts, truth = [], []
        for batch in map(data.batch, batches):
            parts.append([x.cpu() for x in self.pool({key: value.to(self.device) for key, value in batch.items()})])
            truth.append(self.task.truth(batch))
        slots = [torch.cat(part) for part in zip(*parts, strict=True)]
        del parts
        if any(shape[0] is None for shape in self.spec.shapes.values()):  # pooled here, so not yet standardised
            moments = [(x.mean(dim=0), x.std(dim=0).clamp(min=1e-5)) for x in slots]
            slots = [(x - centre) / spread for x, (centre, spread) in zip(slots, moments, strict=True)]
            for buffer, values in zip((self.centre, self.spread), zip(*moments, strict=True), strict=True):
                buffer.copy_(torch.cat([value.flatten() for value in values]))

        groups = data.groups([row for rows in batches for row in rows])
        head = solve_head(slots, torch.cat(truth), groups, self.task, self.focus, self.penalty)  # type: ignore[arg-type]
        self.head.load_state_dict({"weight": head.weight, "bias": head.bias})
        self.choice.copy_(torch.tensor([*head.depths, head.penalty]))

    def training_step(self, batch: Batch, index: int) -> Tensor | None:
        if self.tops:
            return super().training_step(batch, index)
        self.trainer.should_stop = True  # nothing is left to learn
        return None

    def on_validation_epoch_end(self) -> None:
        super().on_validation_epoch_end()
        self.log_dict(dict(zip(("depth_from", "depth_to", "penalty"), self.choice.tolist(), strict=True)))
