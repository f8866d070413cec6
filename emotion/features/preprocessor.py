"""From feature values to a model's batch, scaled as the training rows were."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from emotion.errors import require
from emotion.features.base import Feature
from emotion.features.padding import Batch, Shape
from emotion.features.table import Rows, Slots, features_of

PCA_FRAMES = 50_000


class Scaler(nn.Module):
    """It standardises one slot, and may then project it on principal components."""

    def __init__(self, mean: Tensor, scale: Tensor, pca: Tensor | None = None) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(mean), nn.Buffer(scale)
        self.pca = None if pca is None else nn.Buffer(pca)

    @property
    def shape(self) -> list[int]:
        return list(self.mean.shape if self.pca is None else self.pca.shape[1:])

    def forward(self, values: Tensor) -> Tensor:
        """Scale rows or frames, which lie along the first axis."""
        values = (values - self.mean).div_(self.scale)
        return values if self.pca is None else values.flatten(1) @ self.pca


class Preprocessor(nn.Module):
    """It holds the features of a model's slots, and what was fitted to their values on the training rows."""

    def __init__(self, slots: Slots, scalers: list[Scaler], enroll: bool) -> None:
        super().__init__()
        self.slots, self.enroll = slots, enroll
        self.scalers = nn.ModuleList(scalers)
        self.scaler = dict(zip(slots, scalers, strict=True))

    @classmethod
    def fit(cls, train: Rows, pca: int | None, enroll: bool) -> Self:
        return cls(train.slots, [_fit_scaler(train.with_slots([slot]), slot, pca) for slot in train.slots], enroll)

    @classmethod
    def restore(cls, slots: Slots, tensors: dict[str, Tensor], enroll: bool) -> Self:
        scalers = [Scaler(tensors[f"{s}.mean"], tensors[f"{s}.scale"], tensors.get(f"{s}.pca")) for s in slots]
        return cls(slots, scalers, enroll)

    def tensors(self) -> dict[str, Tensor]:
        return {f"{slot}.{key}": value for slot in self.slots for key, value in self.scaler[slot].state_dict().items()}

    @property
    def features(self) -> list[Feature]:
        return features_of(self.slots)

    @property
    def sources(self) -> frozenset[str]:
        return frozenset(feature.source for feature in self.features)

    @property
    def only_scales(self) -> bool:
        """Whether the values keep their meaning, with no projection and no speaker's mean taken off."""
        return not self.enroll and all(scaler.pca is None for scaler in self.scaler.values())

    @property
    def shapes(self) -> dict[str, Shape]:
        shapes: dict[str, Shape] = {}
        for slot, scaler in self.scaler.items():
            shapes[slot] = [None, *scaler.shape] if self.is_sequence(slot) else [*scaler.shape]
        return shapes

    def is_sequence(self, slot: str) -> bool:
        return self.slots[slot][0].sequence

    def forward(self, values: dict[str, list[Tensor]]) -> Batch:
        """Make a batch of each slot's values."""
        batch = {}
        for slot, rows in values.items():
            scaler = self.scaler[slot]
            if not self.is_sequence(slot):
                batch[slot] = scaler(torch.stack(rows))
                continue
            scaled = [scaler(frames) for frames in rows]
            batch[slot] = scaled[0][None] if len(rows) == 1 else pad_sequence(scaled, batch_first=True)
            batch[f"{slot}_length"] = _lengths(scaled)
        return batch

    def batch(self, rows: Rows, max_frames: int | None = None) -> Batch:
        """Make a batch of the rows. A sequence longer than `max_frames` gives a random stretch of that length."""
        return self.limited({slot: rows.values(slot) for slot in rows.slots}, max_frames)

    def limited(self, values: dict[str, list[Tensor]], max_frames: int | None) -> Batch:
        if max_frames:
            for slot in filter(self.is_sequence, values):
                values[slot] = [frames[first_frame(len(frames), max_frames) :][:max_frames] for frames in values[slot]]
        return self(values)

    def pooled(self, rows: Rows) -> Batch:
        """Give each row one flat vector for each slot. A sequence gives its mean and deviation."""
        pooled = {}
        for slot, scaler in self.scaler.items():
            if self.is_sequence(slot):
                clips = (scaler(rows.only([row]).values(slot)[0]) for row in rows.numbers)
                vectors = torch.stack([torch.cat([clip.mean(0), clip.std(0, correction=0)]) for clip in clips])
            else:
                vectors = scaler(torch.stack(rows.values(slot)))
            pooled[slot] = vectors.flatten(1)
        return pooled


def _lengths(sequences: list[Tensor]) -> Tensor:
    if len(sequences) == 1:  # as a sum, the length stays a variable in an exported graph
        return torch.ones_like(sequences[0].flatten(1)[:, 0], dtype=torch.long).sum()[None]
    return torch.tensor([len(frames) for frames in sequences], device=sequences[0].device)


def first_frame(length: int, max_frames: int) -> int:
    """Draw where the stretch of a sequence that is too long starts."""
    return int(torch.randint(length - max_frames + 1, ())) if length > max_frames else 0


def _fit_scaler(train: Rows, slot: str, pca: int | None) -> Scaler:
    features = train.slots[slot]
    count, total, squares = 0, torch.tensor(0.0), torch.tensor(0.0)
    for part in train.by_length(2048):
        values = part.values(slot)
        frames = (torch.cat(values) if features[0].sequence else torch.stack(values)).double()
        count += len(frames)
        total = total + frames.sum(dim=0)
        squares = squares + frames.square().sum(dim=0)
    mean = total / count
    if not pca and not all(feature.standardise for feature in features):
        return Scaler(torch.zeros_like(mean).float(), torch.ones_like(mean).float())
    deviation = (squares / count - mean**2).clamp(min=0).sqrt()
    is_constant = deviation <= 1e-6 * mean.abs()
    scaler = Scaler(mean.float(), deviation.masked_fill(is_constant, 1).float())
    return Scaler(scaler.mean, scaler.scale, _principal_axes(train, slot, scaler, pca)) if pca else scaler


def _principal_axes(train: Rows, slot: str, scaler: Scaler, count: int) -> Tensor:
    from sklearn.decomposition import PCA

    samples = []
    for row in train.numbers:
        (values,) = train.only([row]).values(slot)
        if train.slots[slot][0].sequence:  # evenly spaced frames, to bound the memory
            samples.append(scaler(values[:: len(values) * len(train) // PCA_FRAMES + 1]))
        else:
            samples.append(scaler(values[None]))
    matrix = torch.cat(samples).flatten(1)
    require(count <= min(matrix.shape), f"data.pca can be at most {min(matrix.shape)} for this data.")
    pca = PCA(count, random_state=0).fit(matrix.numpy())
    return torch.from_numpy(pca.components_.T / pca.explained_variance_.mean() ** 0.5).float().contiguous()
