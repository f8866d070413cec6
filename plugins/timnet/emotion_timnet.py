"""TIM-Net: a temporal-aware bi-directional multi-scale network.

Ye, Wen, Wei, Xu, Liu and Shan, "Temporal modeling matters", ICASSP 2023.

Departures: clips keep their own length, with padding masked, where the paper pads or cuts all to one; and the
training is far shorter, with crops.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout1d, pad

from emotion import Batch, EmotionError, Model, Spec, frame_mask, frame_values, masked_mean, reversed_in_time


class Block(nn.Module):
    """It gates (batch, frames, filters) by the sigmoid of two causal convolutions of kernel 2."""

    def __init__(self, filters: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation, self.dropout = dilation, dropout
        self.convolutions = nn.ModuleList(nn.Linear(2 * filters, filters, bias=False) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm1d(filters) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        z = x
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            earlier = pad(z, (0, 0, self.dilation, 0))[:, : z.shape[1]]
            real = norm(convolution(torch.cat([earlier, z], dim=2)[mask])).relu()  # padding stays out of the norm
            z = dropout1d(real.new_zeros(x.shape).index_put((mask,), real).mT, self.dropout, self.training).mT
        return x * z.sigmoid()


class TIMNet(Model):
    inputs: ClassVar = {"x": ["mfcc"]}
    defaults: ClassVar = {
        "features": {"mfcc": {"n_mfcc": 39, "n_fft": 1024, "frame": 800, "hop": 400, "window": "hamming"}},
        "data": {"augment": ["crop"]},
        "train": {"epochs": 40, "batch_size": 16, "bucket": 2, "lr": 1e-2, "weight_decay": 0.1, "label_smoothing": 0.1},
    }
    light = True

    def __init__(self, spec: Spec, filters: int = 39, blocks: int = 8, dropout: float = 0.1) -> None:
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
        early, late = self.entries[0](x), self.entries[1](reversed_in_time(x, batch["x_length"]))
        scales = []
        for onward, backward in zip(self.onward, self.reversed, strict=True):
            early, late = onward(early, mask), backward(late, mask)
            scales.append(masked_mean(early + late, mask))
        return self.head(torch.stack(scales, dim=2) @ self.fusion)
