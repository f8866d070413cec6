"""TIM-Net: a temporal-aware bi-directional multi-scale network.

Ye, Wen, Wei, Xu, Liu and Shan, "Temporal modeling matters", ICASSP 2023.

Departures from the text:
- Clips keep their own length, where the paper pads or cuts all to one.
- It trains on short crops, and is wider and shallower to suit them. The paper has `model.filters=39 model.blocks=8`.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion import Batch, EmotionError, Model, Spec, frame_mask, frame_values, masked_mean, reversed_in_time


class Block(nn.Module):
    """It gates (frames, filters) by the sigmoid of two causal convolutions of kernel 2.

    A batch's clips lie end to end, so padding costs nothing and stays out of the norms.
    """

    def __init__(self, filters: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation, self.dropout = dilation, nn.Dropout(dropout)
        self.convolutions = nn.ModuleList(nn.Linear(2 * filters, filters, bias=False) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm1d(filters) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        clip, frame = mask.nonzero().unbind(dim=1)
        has_earlier = (frame >= self.dilation)[:, None]
        z = x
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            earlier = pad(z, (0, 0, self.dilation, 0))[: z.shape[0]] * has_earlier
            z = norm(convolution(torch.cat([earlier, z], dim=1))).relu()
            if self.training:  # a channel is dropped for a whole clip
                z = z * self.dropout(z.new_ones(len(mask), z.shape[1])).index_select(0, clip)
        return x * z.sigmoid()


class TIMNet(Model):
    inputs: ClassVar = {"x": ["mfcc"]}
    defaults: ClassVar = {
        "features": {"mfcc": {"n_mfcc": 39, "n_fft": 1024, "frame": 800, "hop": 400, "window": "hamming"}},
        "data": {"augment": ["crop"], "crop": [0.15, 0.4]},
        "train": {
            "epochs": 120,
            "batch_size": 32,
            "bucket": 2,
            "lr": 1e-2,
            "weight_decay": 0.1,
            "label_smoothing": 0.1,
        },
    }
    light = True

    def __init__(self, spec: Spec, filters: int = 96, blocks: int = 4, dropout: float = 0.1) -> None:
        super().__init__(spec)
        if min(filters, blocks) < 1 or not 0 <= dropout < 1:
            raise EmotionError("model.filters and model.blocks must be positive, and model.dropout below 1.")
        self.entries = nn.ModuleList(nn.Linear(frame_values(spec, "x"), filters) for _ in range(2))
        self.onward, self.reversed = (
            nn.ModuleList(Block(filters, 2**n, dropout) for n in range(blocks)) for _ in range(2)
        )
        self.fusion = nn.Parameter(torch.full((blocks,), 1 / blocks))
        self.head = nn.Linear(filters, spec.task.outputs)

    def forward(self, batch: Batch) -> Tensor:
        x, mask = batch["x"].flatten(2), frame_mask(batch, "x")
        early = self.entries[0](x[mask])
        late = self.entries[1](reversed_in_time(x, batch["x_length"])[mask])
        fused = torch.zeros_like(early)
        for onward, backward, weight in zip(self.onward, self.reversed, self.fusion.unbind(), strict=True):
            early, late = onward(early, mask), backward(late, mask)
            fused = fused + weight * (early + late)
        by_clip = fused.new_zeros(*mask.shape, fused.shape[1]).index_put((mask,), fused)
        return self.head(masked_mean(by_clip, mask))
