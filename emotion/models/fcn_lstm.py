"""A fully convolutional network on the spectrogram as a picture, beside an LSTM on its frames.

Zhu, Jiang and Zhao, Technical Acoustics 40(5), 2021, doi:10.16300/j.cnki.1000-3630.2021.05.009.

Departures from the text:
- The default trunk, picture and LSTM are smaller, and the pooling keeps eight bands apart, since where
  energy lies matters in a spectrogram. `configs/papers/fcn_lstm.yaml` has the paper's.
- The "trainable weight layer" of each branch is read as a dense layer, and the LSTM's outputs are averaged.
- The 25 mel values among the LSTM's 80 come from a bank of 25 filters.
"""

import math
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from emotion.errors import require
from emotion.features.padding import Batch
from emotion.models.base import Model
from emotion.models.sequences import frame_mask, frame_values, masked_mean
from emotion.models.spec import Spec
from emotion.pretrained.image import Trunk

Branches = Literal["both", "fcn", "lstm"]


class FCN(nn.Module):
    def __init__(self, trunk: Trunk, size: tuple[int, ...], width: int, bands: int) -> None:
        super().__init__()
        self.trunk, self.size, self.bands = trunk, size, bands
        self.convolution = nn.Conv2d(trunk.channels, math.ceil(width / bands), 1)
        self.width = self.convolution.out_channels * bands

    def forward(self, batch: Batch) -> Tensor:
        pictures = []
        for row in range(batch["picture"].shape[0]):
            frames = batch["picture"][row, : batch["picture_length"][row]]
            pictures.append(interpolate(frames.permute(1, 2, 0)[None], self.size, mode="bilinear"))
        maps = self.trunk(torch.cat(pictures).contiguous(memory_format=torch.channels_last))
        return _in_bands(self.convolution(maps).relu().mean(dim=3), self.bands).flatten(1)


def _in_bands(rows: Tensor, bands: int) -> Tensor:
    """Average (batch, channels, height) as adaptive pooling does, which the exporter lacks."""
    height = int(rows.shape[2])
    spans = [(band * height // bands, math.ceil((band + 1) * height / bands)) for band in range(bands)]
    return torch.stack([rows[:, :, low:high].mean(dim=2) for low, high in spans], dim=2)


class LSTM(nn.Module):
    def __init__(self, values: int, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(values, units, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        return masked_mean(self.lstm(batch["frames"].flatten(2))[0], frame_mask(batch, "frames"))


class FCNLSTM(Model):
    defaults: ClassVar = {
        "features": {"mel_deltas": {"preemphasis": 0}, "mel_mfcc": {"hop": 320}},
        "data": {"augment": ["crop"]},
        "train": {"epochs": 30, "batch_size": 16, "bucket": 1, "lr": 2e-3, "weight_decay": 0.1, "label_smoothing": 0.1},
    }
    unsaved = ("weights",)
    mixed_on_cpu = True

    @classmethod
    def slots(cls, branches: Branches = "both") -> dict[str, list[str]]:
        fcn, lstm = {"picture": ["mel_deltas"]}, {"frames": ["mel_mfcc"]}
        return {"both": fcn | lstm, "fcn": fcn, "lstm": lstm}[branches]

    @classmethod
    def idle_options(cls, options: dict[str, Any]) -> dict[str, str]:
        if options["branches"] == "both":
            return {}
        of_fcn = ["trunk", "weights", "stage", "size", "dense", "width", "bands"]
        names = ["fusion", *of_fcn] if options["branches"] == "lstm" else ["fusion", "units"]
        return {f"model.{name}": f"the only branch is {options['branches']}" for name in names}

    def __init__(
        self,
        spec: Spec,
        trunk: str = "resnet18",
        weights: str = "pretrained",
        stage: int = -3,
        size: tuple[int, ...] = (64, 192),
        dense: bool = False,
        width: int = 1024,
        bands: int = 8,
        units: int = 128,
        fusion: Literal["plain", "weighted"] = "weighted",
        dropout: float = 0.5,
    ) -> None:
        super().__init__(spec)
        least = 63 if trunk == "alexnet" else 32
        require(len(size) == 2 and min(size) >= least, f"model.size is [bands,frames], each at least {least}.")
        require(min(width, bands, units) >= 1, "model.width, model.bands and model.units must be positive.")
        require(0 <= dropout < 1, "model.dropout goes from 0 to below 1.")
        self.trunk, self.weights = (trunk, stage, size, dense), weights
        self.started = nn.Buffer(torch.tensor(False))
        self.branches, widths = nn.ModuleDict(), []
        if "picture" in spec.shapes:
            require(spec.shapes["picture"][:-1] == [None, 3], "inputs.picture needs three planes, as mel_deltas has.")
            fcn = FCN(Trunk(*self.trunk), size, width, bands)
            self.branches["fcn"] = fcn
            widths.append(fcn.width)
        if "frames" in spec.shapes:
            self.branches["lstm"] = LSTM(frame_values(spec, "frames"), units)
            widths.append(units)
        weighted = fusion == "weighted" and len(widths) > 1
        self.weighting = nn.ModuleList(nn.Linear(n, n) if weighted else nn.Identity() for n in widths)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(sum(widths), spec.task.outputs))

    def setup(self, stage: str) -> None:
        """Fetch the starting weights for training only, so that a saved model loads without them."""
        if stage == "fit" and "fcn" in self.branches and not self.started:
            self.branches["fcn"].trunk = Trunk(*self.trunk, self.weights)
            self.started.fill_(True)

    def forward(self, batch: Batch) -> Tensor:
        parts = [weigh(branch(batch)) for branch, weigh in zip(self.branches.values(), self.weighting, strict=True)]
        return self.head(torch.cat(parts, dim=1))
