"""A small CNN on crops of 40 filter-bank values by 40 frames.

From an unsigned Chinese article on classifying speech emotion with a CNN; its learned filters follow Sainath
et al., "Learning filter banks within a deep neural network framework", ASRU 2013.

Departures from the text:
- The first kernel is 5 x 5. The stated map sizes (36, 18, 16, 8, 6, 3, 2) need it, not the stated 3 x 3.
- Each convolution has a batch norm, and a training step pools several overlapping crops of a clip.
  `configs/papers/fbank_cnn.yaml` has neither.
"""

from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from emotion.errors import require
from emotion.features.padding import Batch, length_mask
from emotion.features.spectral import mel_bank
from emotion.models.base import Model
from emotion.models.sequences import frame_values, masked_mean
from emotion.models.spec import Spec

CROP, STRIDE = 40, 8  # frames; three poolings put neighbouring crops 8 apart
BANDS = 40

Filters = Literal["mel", "learned"]


class LearnedFilters(nn.Module):
    """It trains the weights of mel filters. They stay positive, and within their own bands."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        bank = mel_bank(2 * (bins - 1), BANDS)
        self.support = nn.Buffer(bank > 0)
        self.log_weights = nn.Parameter(bank.clamp(min=1e-8).log())
        self.norm = nn.BatchNorm1d(BANDS)

    def forward(self, decibels: Tensor) -> Tensor:
        with torch.autocast(decibels.device.type, enabled=False):  # power spans too many orders for half precision
            energies = 10 ** (decibels / 10) @ (self.log_weights.exp() * self.support)
            return self.norm(energies.clamp(min=1e-12).log().mT).mT


class FbankCNN(Model):
    defaults: ClassVar = {
        "features": {"mel": {"n_mels": BANDS, "preemphasis": 0}},
        "data": {"augment": ["speed", "frequency_mask"], "copies": 4},
        "train": {"epochs": 60, "batch_size": 32, "bucket": 1, "lr": 3e-3, "weight_decay": 1, "label_smoothing": 0.1},
    }
    light = mixed_on_cpu = True

    @classmethod
    def slots(cls, filters: Filters = "mel") -> dict[str, list[str]]:
        return {"x": ["mel" if filters == "mel" else "spectrogram"]}

    def __init__(
        self, spec: Spec, filters: Filters = "mel", crops: int = 3, batch_norm: bool = True, dropout: float = 0.2
    ) -> None:
        super().__init__(spec)
        values = frame_values(spec, "x")
        bands = BANDS if filters == "learned" else values
        require(bands >= 32, f"fbank_cnn needs at least 32 values a frame, not {bands}.")
        require(crops >= 1 and 0 <= dropout < 1, "model.crops must be positive, and model.dropout from 0 to below 1.")
        self.crops = crops
        self.filters = LearnedFilters(values) if filters == "learned" else nn.Identity()
        self.convolutions = nn.Sequential()
        for inputs, outputs, kernel, pool in ((1, 20, 5, 2), (20, 40, 3, 2), (40, 60, 3, 2), (60, 80, 2, 1)):
            self.convolutions.append(nn.Conv2d(inputs, outputs, kernel, bias=not batch_norm))
            self.convolutions.append(nn.MaxPool2d(pool))
            if batch_norm:
                self.convolutions.append(nn.BatchNorm2d(outputs))
            self.convolutions.append(nn.ReLU())
            bands = (bands - kernel + 1) // pool
        self.convolutions.to(memory_format=torch.channels_last)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(80 * 2 * bands, spec.task.outputs))

    def forward(self, batch: Batch) -> Tensor:
        x, lengths = batch["x"].flatten(2), batch["x_length"]
        if self.training:
            frames = CROP + STRIDE * (self.crops - 1)
            starts = (torch.rand_like(lengths, dtype=torch.float) * (lengths - frames + 1).clamp(min=1)).long()
            positions = starts[:, None] + torch.arange(frames, device=x.device)
        else:
            positions = torch.arange(lengths.max().clamp(min=CROP), device=x.device)[None]  # type: ignore[call-overload]
        index = positions % lengths[:, None]  # a short clip repeats
        x = self.filters(x.gather(1, index[..., None].expand(-1, -1, x.shape[2])))

        # No convolution pads, so one pass over the frames gives what each crop would give alone.
        maps = self.convolutions(x[:, None])
        crops = torch.stack([maps[:, :, :-1], maps[:, :, 1:]], dim=4).transpose(1, 2).flatten(2)  # (batch, crops, 320)
        counts = (lengths.clamp(min=CROP) - CROP) // STRIDE + 1
        is_real = None if self.training else length_mask(counts, crops.shape[1])
        return self.head(masked_mean(crops.float(), is_real))
