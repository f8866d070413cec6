"""A CNN and a BLSTM side by side on a mel spectrogram, joined by mixed-distribution attention.

Chen, Yu and Jia, Zhejiang Sci-Tech University: speech emotion recognition with mixed distributed attention
and a hybrid neural network.

Departures from the text:
- Equations 12 to 14 are read from the prose: a learned matrix mixes the heads' similarities before the softmax.
- The CNN's maps are averaged over time, which lets a clip of any length reach the dense layer.
- The CNN's vector has a batch norm, and the classifier sees it too. `configs/papers/cnn_blstm_mda.yaml`
  has neither.
"""

import math
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad

from emotion.errors import require
from emotion.features.padding import Batch, length_mask
from emotion.models.base import Model
from emotion.models.sequences import frame_mask, frame_values, masked_mean, over_time, reversed_in_time
from emotion.models.spec import Spec


class CNN(nn.Module):
    def __init__(self, bands: int, width: int, dropout: float, batch_norm: bool) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList([nn.Conv2d(1, 32, 5, padding=2), nn.Conv2d(32, 64, 5, padding=2)])
        self.convolutions.to(memory_format=torch.channels_last)
        self.dense = nn.Sequential(nn.Linear(64 * (bands // 4), width))
        if batch_norm:
            self.dense.append(nn.BatchNorm1d(width))
        self.dense.extend([nn.ReLU(), nn.Dropout(dropout)])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        # It is padded to few distinct shapes, because the CPU compiles a kernel for each.
        x = pad(x, (0, 0, 0, (16 - x.shape[1] % 16) % 16))[:, None]
        for convolution in self.convolutions:
            mask = length_mask(lengths, x.shape[2])[:, None, :, None]
            x = max_pool2d(convolution(x * mask), 2).relu()
            lengths = (lengths + 1) // 2
        frames = x.permute(0, 2, 3, 1).flatten(2)
        return self.dense(masked_mean(frames, length_mask(lengths, frames.shape[1])))


class BLSTM(nn.Module):
    """Each clip is reversed within its own length: exact under padding, and much faster than packing."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.onward, self.backward = (nn.LSTM(inputs, units, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        backward = reversed_in_time(self.backward(reversed_in_time(x, lengths))[0], lengths)
        return torch.cat([self.onward(x)[0], backward], dim=2)


class Attention(nn.Module):
    """Each head pools its projection of the BLSTM's frames y by their similarity to the CNN's vector C."""

    def __init__(self, frame_width: int, context_width: int, heads: int, mixed: bool) -> None:
        super().__init__()
        self.heads, self.width = heads, heads * math.ceil(frame_width / heads)
        self.projection = nn.Linear(frame_width, self.width)
        self.query = nn.Linear(context_width, self.width, bias=False)  # W in equation 11
        self.bias = nn.Parameter(torch.zeros(heads))
        self.mixing = nn.Parameter(torch.eye(heads)) if mixed else None  # lambda in equation 12

    def forward(self, y: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        y = self.projection(y).reshape(y.shape[0], y.shape[1], self.heads, -1)
        query = self.query(context).reshape(y.shape[0], self.heads, -1)
        similarity = ((y * query[:, None]).sum(dim=3) + self.bias).tanh()  # (batch, frames, heads)
        if self.mixing is not None:
            similarity = similarity @ self.mixing
        weights = similarity.masked_fill(~mask[..., None], -torch.inf).softmax(dim=1)
        self.weights = weights.detach()
        return (weights[..., None].to(y) * y).sum(dim=1).flatten(1)


class CNNBLSTMMDA(Model):
    inputs: ClassVar = {"x": ["mel"]}
    defaults: ClassVar = {
        "features": {"mel": {"n_mels": 40, "n_fft": 512, "frame": 512, "hop": 320, "preemphasis": 0}},
        "data": {"augment": ["crop"]},
        "train": {"epochs": 50, "batch_size": 16, "lr": 2e-3, "weight_decay": 1, "bucket": 4, "label_smoothing": 0.1},
    }
    light = mixed_on_cpu = True

    @classmethod
    def idle_options(cls, options: dict[str, Any]) -> dict[str, str]:
        if not options["blstm"]:
            return dict.fromkeys(["model.attention", "model.heads", "model.units", "model.skip"], "there is no BLSTM")
        if options["attention"] == "none":
            return dict.fromkeys(["model.heads", "model.skip"], "there is no attention")
        return {"model.heads": "single attention has one head"} if options["attention"] == "single" else {}

    def __init__(
        self,
        spec: Spec,
        attention: Literal["none", "single", "multi", "mixed"] = "mixed",
        heads: int = 32,
        blstm: bool = True,
        units: int = 128,
        dense: int = 1024,
        dropout: float = 0.5,
        batch_norm: bool = True,
        skip: bool = True,
    ) -> None:
        super().__init__(spec)
        bands = frame_values(spec, "x")
        require(min(heads, units, dense) >= 1, "model.heads, model.units and model.dense must be positive.")
        require(bands >= 4 and 0 <= dropout < 1, "It needs 4 values a frame, and model.dropout from 0 to below 1.")
        self.cnn = CNN(bands, dense, dropout, batch_norm)
        self.blstm = BLSTM(bands, units) if blstm else None
        self.attention, width = None, 2 * units if blstm else 0
        if blstm and attention != "none":
            self.attention = Attention(width, dense, 1 if attention == "single" else heads, attention == "mixed")
            width = self.attention.width
        self.skip = skip or self.attention is None
        self.head = nn.Linear(width + dense if self.skip else width, spec.task.outputs)

    def forward(self, batch: Batch) -> Tensor:
        x, mask = batch["x"].flatten(2), frame_mask(batch, "x")
        context = self.cnn(x, batch["x_length"])
        parts = [context] if self.skip else []
        if self.blstm:
            y = self.blstm(x, batch["x_length"])
            parts.append(self.attention(y, context, mask) if self.attention else masked_mean(y, mask))
        return self.head(torch.cat(parts, dim=1))

    def attention_weights(self, batch: Batch) -> dict[str, Tensor]:
        if self.attention is None:
            return {}
        self(batch)
        relative = self.attention.weights.mean(dim=2) * batch["x_length"][:, None]  # 1 where attention is even
        return {"time, in twentieths of a clip": over_time(relative, batch["x_length"])}
