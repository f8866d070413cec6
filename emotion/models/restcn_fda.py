"""ResTCN-FDA: a residual temporal convolution network with feature and dimension attention.

Li, Zhang, Duan, Jia and Liang, Journal of Zhejiang University (Engineering Science) 57(9), 2023,
doi:10.3785/j.issn.1008-973X.2023.09.018.

Departures from the text, the first three of which `configs/papers/restcn_fda.yaml` undoes:
- It reads 30 MFCCs where the paper has 12, and also trains on noisy copies.
- Each input value has its own embedding. A shared kernel cannot tell a skewness from a mean.
- The input is noised in training, and dense layers stand before the softmax: the corpora are small.
- The residual is added, as in equation 3; the prose concatenates it.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion.config.options import DataOptions
from emotion.config.schema import Field, schema_of, typed_section
from emotion.corpora.base import Corpus
from emotion.errors import require
from emotion.features.padding import Batch
from emotion.models.base import Model
from emotion.models.sequences import frame_mask, masked_mean, mean_and_deviation, over_time
from emotion.models.spec import Spec

MAX_VALUES = 4096  # the first dense layer grows with the input


class Block(nn.Module):
    """It applies a causal dilated convolution, batch norm, ReLU and dropout to (batch, channels, positions)."""

    def __init__(self, channels: int, dilation: int, dropout: float, residual: bool) -> None:
        super().__init__()
        self.dilation, self.residual = dilation, residual
        self.convolution = nn.Linear(2 * channels, channels, bias=False)  # faster than Conv1d when this narrow
        self.activation = nn.Sequential(nn.BatchNorm1d(channels), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, z: Tensor, mask: Tensor | None) -> Tensor:
        earlier = pad(z, (self.dilation, 0))[:, :, : z.shape[2]]
        kernel = self.convolution.weight.expand(z.shape[0], -1, -1)
        out = torch.bmm(kernel, torch.cat([earlier, z], dim=1))
        if mask is None or not self.training:
            out = self.activation(out)
        else:  # padding stays out of the batch statistics
            out = torch.zeros_like(out.mT).index_put((mask,), self.activation(out.mT[mask])).mT
        return z + out if self.residual else out


class FeatureAttention(nn.Module):
    """It weighs each position by the maximum and the mean of its channels (equation 10)."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Linear(2, 1)

    def forward(self, z: Tensor, mask: Tensor | None) -> Tensor:
        weights = self.convolution(torch.stack([z.amax(1), z.mean(1)], dim=2)).sigmoid()[..., 0]
        self.weights = weights.detach()
        return z * weights[:, None]


class DimensionAttention(nn.Module):
    """It weighs each channel by the channels' means (equations 11 to 13)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.dense = nn.Linear(channels, channels)

    def forward(self, z: Tensor, mask: Tensor | None) -> Tensor:
        return z * self.dense(masked_mean(z.mT, mask)).sigmoid()[..., None]


class ResTCNFDA(Model):
    """Positions are the values of a vector, or the frames of a sequence."""

    inputs: ClassVar = {"x": ["mfcc_stats"]}
    defaults: ClassVar = {
        "features": {"mfcc_stats": {"n_mfcc": 30}},
        "train": {"epochs": 50, "lr": 5e-3, "weight_decay": 0.3, "label_smoothing": 0.3},
    }
    light = True

    @classmethod
    def defaults_for(cls, corpus: Callable[[], Corpus], chosen: dict[str, Any]) -> dict[str, Any]:
        """Add noisy copies to the default input, whose statistics even faint room tone would sway."""
        data = typed_section("data", schema_of(DataOptions), {"data.augment": ["noise"]} | chosen)
        inputs = typed_section("inputs", {"x": Field(list[str], cls.inputs["x"])}, chosen)
        if inputs != cls.inputs or data["augment"] != ["noise"] or data["converter"] or data["raw_audio"]:
            return {}
        return {"data": {"augment": ["noise"], "copies": 2}, "train": {"epochs": 20}}

    def __init__(
        self,
        spec: Spec,
        channels: int | None = None,
        blocks: int = 3,
        residual: bool = True,
        attention: Literal["none", "fa", "da", "fda"] = "fda",
        embedding: bool = True,
        hidden: tuple[int, ...] = (512, 256),
        dropout: float = 0.1,
        block_dropout: float = 0.0,
        noise: float = 0.3,
    ) -> None:
        super().__init__(spec)
        self.sequence, self.noise = spec.is_sequence("x"), noise
        values = math.prod(size for size in spec.shapes["x"] if size)
        channels = (32 if self.sequence else 4) if channels is None else channels
        require(channels >= 1 and 1 <= blocks <= 16, "model.channels must be at least 1, and model.blocks 1 to 16.")
        require(all(size > 0 for size in hidden), "model.hidden must be positive.")
        require(noise >= 0, "model.noise must be 0 or more.")
        require(0 <= dropout < 1 and 0 <= block_dropout < 1, "model.dropout and block_dropout go from 0 to below 1.")
        require(self.sequence or values <= MAX_VALUES, f"{values} input values are too many. Set data.pca=60.")

        if self.sequence:
            self.projection = nn.Linear(values, channels)
        else:
            self.scale = nn.Parameter(torch.randn(values if embedding else 1, channels))
            self.shift = nn.Parameter(torch.randn_like(self.scale) / 10)
        self.stages = nn.ModuleList(Block(channels, 2**n, block_dropout, residual) for n in range(blocks))
        if attention in ("fa", "fda"):
            self.stages.append(FeatureAttention())
        if attention in ("da", "fda"):
            self.stages.append(DimensionAttention(channels))
        width = channels * (2 if self.sequence else values)
        self.head = nn.Sequential()
        for number, size in enumerate(hidden):
            self.head.append(nn.Linear(width, size))
            if number > 0:  # the first layer validates better without
                self.head.append(nn.BatchNorm1d(size))
            self.head.extend([nn.GELU(), nn.Dropout(dropout)])
            width = size
        self.head.append(nn.Linear(width, spec.task.outputs))

    def forward(self, batch: Batch) -> Tensor:
        x = batch["x"]
        if self.training and self.noise:
            x = x + self.noise * torch.randn_like(x)
        if self.sequence:
            z, mask = self.projection(x.flatten(2)).mT, frame_mask(batch, "x")
        else:
            # Positions lie last in memory, since a CPU cannot vectorise over so few channels.
            scale, shift = self.scale.T.contiguous(), self.shift.T.contiguous()
            z, mask = x.flatten(1)[:, None] * scale + shift, None
        for stage in self.stages:
            z = stage(z, mask)
        if not self.sequence:
            by_value = torch.stack(z.unbind(1), dim=2)  # a transposed view would slow every gradient before it
            return self.head(by_value.flatten(1))  # averaging here would forget which value is which
        return self.head(mean_and_deviation(z.mT, mask))

    def attention_weights(self, batch: Batch) -> dict[str, Tensor]:
        for stage in self.stages:
            if isinstance(stage, FeatureAttention):
                self(batch)
                if self.sequence:
                    return {"time, in twentieths of a clip": over_time(stage.weights, batch["x_length"])}
                return {"input value": stage.weights}
        return {}
