"""Fusion by the outer product of the modalities' vectors, whole or in low rank.

TFN: Zadeh, Chen, Poria, Cambria and Morency, EMNLP 2017. LMF: Liu et al., ACL 2018.

Departure: every modality is averaged over time before its sub-network; the papers read text with an LSTM.
"""

import math
from functools import reduce
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion import Batch, Multimodal, Spec, frame_mask, masked_mean


class TensorFusion(Multimodal):
    defaults: ClassVar = {
        "train": {"epochs": 12, "batch_size": 32, "lr": 1e-3, "weight_decay": 1, "label_smoothing": 0.1}
    }
    light = True

    def __init__(self, spec: Spec, width: int, dropout: float) -> None:
        super().__init__(spec)
        self.subnetworks = nn.ModuleDict()
        for slot, shape in spec.shapes.items():
            values = math.prod(size for size in shape if size)
            self.subnetworks[slot] = nn.Sequential(
                nn.Dropout(dropout),
                nn.Linear(values, width),
                nn.BatchNorm1d(width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.Tanh(),
            )

    def vectors(self, batch: Batch) -> list[Tensor]:
        """Give each modality's vector with a 1 appended, so that the product keeps the single modalities too."""
        pooled = {
            slot: masked_mean(batch[slot], frame_mask(batch, slot)) if f"{slot}_length" in batch else batch[slot]
            for slot in self.subnetworks
        }
        return [pad(self.subnetworks[slot](x.flatten(1)), (0, 1), value=1) for slot, x in pooled.items()]


class TFN(TensorFusion):
    def __init__(self, spec: Spec, width: int = 32, hidden: int = 64, dropout: float = 0.3) -> None:
        super().__init__(spec, width, dropout)
        self.head = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear((width + 1) ** len(spec.shapes), hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, spec.task.outputs),
        )

    def forward(self, batch: Batch) -> Tensor:
        return self.head(reduce(lambda a, b: (a[:, :, None] * b[:, None]).flatten(1), self.vectors(batch)))


class LMF(TensorFusion):
    def __init__(self, spec: Spec, width: int = 32, rank: int = 4, dropout: float = 0.3) -> None:
        super().__init__(spec, width, dropout)
        factors = torch.randn(len(spec.shapes), rank, width + 1, spec.task.outputs) / math.sqrt(width * rank)
        factors[:, :, -1] = 1  # so that the product starts out near the sum of the modalities
        self.factors, self.bias = nn.Parameter(factors), nn.Parameter(torch.full((spec.task.outputs,), -float(rank)))

    def forward(self, batch: Batch) -> Tensor:
        projected = torch.einsum("mbw,mrwo->mbro", torch.stack(self.vectors(batch)), self.factors)
        return projected.prod(dim=0).sum(dim=1) + self.bias
