"""From feature values to a model's batch: joined by slot, and scaled as the training rows were."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from emotion.errors import require
from emotion.features.base import Feature
from emotion.features.store import FeatureStore

Batch = dict[str, Tensor]  # each slot, with "<slot>_length" for a sequence
Shape = list[int | None]  # of one utterance; None stands for time

PCA_FRAMES = 50_000


class Inputs:
    def __init__(
        self, slots: dict[str, list[Feature]], state: dict[str, Tensor] | None = None, *, enroll: bool = False
    ) -> None:
        self.slots, self.enroll = slots, enroll
        self.state = state or {}
        for slot, features in slots.items():
            mixed = len({feature.sequence for feature in features}) > 1
            require(not mixed, f"inputs.{slot} joins a frame sequence with one vector per utterance.")

    @property
    def features(self) -> list[Feature]:
        return [feature for features in self.slots.values() for feature in features]

    @property
    def altered(self) -> bool:
        """Whether values are more than scaled."""
        return self.enroll or any(f"{slot}.pca" in self.state for slot in self.slots)

    @property
    def sources(self) -> set[str]:
        return {feature.source for feature in self.features}

    def is_sequence(self, slot: str) -> bool:
        return self.slots[slot][0].sequence

    @property
    def shapes(self) -> dict[str, Shape]:
        sizes = {
            s: self.state[f"{s}.pca"].shape[1:] if f"{s}.pca" in self.state else self.state[f"{s}.mean"].shape
            for s in self.slots
        }
        return {slot: [*[None] * self.is_sequence(slot), *size] for slot, size in sizes.items()}

    def fit(self, store: FeatureStore, rows: Sequence[int], pca: int | None = None) -> None:
        """Learn the scaling, and any projection, from these rows alone."""
        for slot in self.slots:
            count, total, squares = 0, torch.tensor(0.0), torch.tensor(0.0)
            for part in batches_by_length(rows, self.lengths(store, rows, [slot]), 2048):
                values = self._joined(store, part, slot)
                frames = (torch.cat if self.is_sequence(slot) else torch.stack)(values).double()
                count, total, squares = count + len(frames), total + frames.sum(0), squares + (frames**2).sum(0)
            mean = total / count
            deviation = (squares / count - mean**2).clamp(min=0).sqrt()
            constant = deviation <= 1e-6 * mean.abs()
            if not pca and not all(feature.standardise for feature in self.slots[slot]):
                mean, constant = torch.zeros_like(mean), torch.ones_like(constant)
            self.state[f"{slot}.mean"] = mean.float()
            self.state[f"{slot}.scale"] = deviation.masked_fill(constant, 1).float()
            if pca:
                self.state[f"{slot}.pca"] = self._principal_axes(store, rows, slot, pca)

    def _principal_axes(self, store: FeatureStore, rows: Sequence[int], slot: str, count: int) -> Tensor:
        from sklearn.decomposition import PCA

        values = (self.batch(store, [row], [slot])[slot][0] for row in rows)
        if self.is_sequence(slot):  # evenly spaced frames, to bound the memory
            values = (frame for v in values for frame in v[:: len(v) * len(rows) // PCA_FRAMES + 1].clone())
        matrix = torch.stack(list(values)).flatten(1)
        require(count <= min(matrix.shape), f"data.pca can be at most {min(matrix.shape)} for this data.")
        pca = PCA(count, random_state=0).fit(matrix.numpy())
        return torch.from_numpy(pca.components_.T / pca.explained_variance_.mean() ** 0.5).float().contiguous()

    def batch(
        self,
        store: FeatureStore,
        rows: Sequence[int],
        slots: Iterable[str] | None = None,
        max_frames: int | None = None,
    ) -> Batch:
        """A sequence longer than `max_frames` gives a random stretch, or it would widen a whole training batch."""
        batch = {}
        for slot in slots or self.slots:
            values = self._joined(store, rows, slot)
            if self.is_sequence(slot):
                values = [_stretch(value, max_frames) for value in values] if max_frames else values
                batch[slot] = pad_sequence([self._scaled(value, slot) for value in values], batch_first=True)
                batch[f"{slot}_length"] = torch.tensor([len(value) for value in values])
            else:
                batch[slot] = self._scaled(torch.stack(values), slot)
        return batch

    def lengths(self, store: FeatureStore, rows: Sequence[int], slots: Iterable[str] | None = None) -> Tensor:
        """Frames in each row's longest sequence; 1 where there is none."""
        features = [self.slots[slot][0] for slot in slots or self.slots if self.is_sequence(slot)]
        return torch.tensor([max((store.length(f, row) for f in features), default=1) for row in rows])

    def pooled(self, store: FeatureStore, rows: Sequence[int]) -> Batch:
        """One flat vector for each row and slot: a sequence gives its mean and deviation."""
        pooled = {}
        for slot in self.slots:
            if self.is_sequence(slot):
                values = (self.batch(store, [row], [slot])[slot][0] for row in rows)
                pooled[slot] = torch.stack([torch.cat([v.mean(0), v.std(0, correction=0)]) for v in values])
            else:
                pooled[slot] = self.batch(store, rows, [slot])[slot]
        return {slot: values.flatten(1) for slot, values in pooled.items()}

    def _scaled(self, values: Tensor, slot: str) -> Tensor:
        values = (values - self.state[f"{slot}.mean"]).div_(self.state[f"{slot}.scale"])
        return values.flatten(1) @ self.state[f"{slot}.pca"] if f"{slot}.pca" in self.state else values

    def _value(self, store: FeatureStore, feature: Feature, row: int) -> Tensor:
        value = store.value(feature, row)
        return value - store.speaker_mean(feature, row) if self.enroll else value

    def _joined(self, store: FeatureStore, rows: Sequence[int], slot: str) -> list[Tensor]:
        columns = [[self._value(store, feature, row) for row in rows] for feature in self.slots[slot]]
        if len(columns) == 1:
            return columns[0]
        if not self.is_sequence(slot):
            return [torch.cat([part.flatten() for part in parts]) for parts in zip(*columns, strict=True)]
        joined = []
        for parts in zip(*columns, strict=True):
            frames = min(map(len, parts))
            require(max(map(len, parts)) - frames <= 2, f"inputs.{slot} joins sequences of different frame rates.")
            joined.append(torch.cat([part[:frames].flatten(1) for part in parts], dim=1))
        return joined


def _stretch(frames: Tensor, length: int) -> Tensor:
    return (
        frames if len(frames) <= length else frames.narrow(0, int(torch.randint(len(frames) - length + 1, ())), length)
    )


def batches_by_length(rows: Sequence[int], lengths: Tensor, frames: int = 16_384) -> list[list[int]]:
    """Batches of at most that many padded frames, so that one long clip does not widen a full batch."""
    batches: list[list[int]] = []
    for length, row in sorted(zip(lengths.tolist(), rows, strict=True)):
        if not batches or (len(batches[-1]) + 1) * max(length, 32) > frames:
            batches.append([])
        batches[-1].append(row)
    return batches
