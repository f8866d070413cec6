"""A run's clips as short vectors, for the report's map and for finding a new clip's neighbours."""

import io
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from emotion.devices.seeds import own_random_numbers
from emotion.features.table import Rows
from emotion.storage.outputs import writing

CLIPS = "clips.npz"
DIMENSIONS = 32
FITTED_ROWS, ROWS_AT_A_TIME = 1000, 512
NEIGHBOURS = 3


@dataclass
class ClipSpace:
    """It holds the principal components of the model's inputs, and each clip's place along them."""

    mean: np.ndarray
    axes: np.ndarray  # (values, dimensions), which also standardise
    ids: np.ndarray
    labels: np.ndarray
    places: np.ndarray  # (clips, dimensions)

    @classmethod
    def of(cls, rows: Rows) -> Self:
        sample = _pooled(rows.only(rows.numbers[:: len(rows) // FITTED_ROWS + 1]))
        mean, deviation = sample.mean(dim=0), sample.std(dim=0, correction=0)
        scale = deviation.masked_fill(deviation <= 1e-6 * mean.abs(), 1)
        with own_random_numbers():
            torch.manual_seed(0)
            axes = torch.svd_lowrank((sample - mean) / scale, min(DIMENSIONS, *sample.shape))[2] / scale[:, None]
        parts = (
            rows.only(rows.numbers[first : first + ROWS_AT_A_TIME]) for first in range(0, len(rows), ROWS_AT_A_TIME)
        )
        places = torch.cat([(_pooled(part) - mean) @ axes for part in parts])
        ids, labels = np.array([u.id for u in rows.utterances]), np.array([u.label or "" for u in rows.utterances])
        return cls(mean.numpy(), axes.numpy(), ids, labels, places.numpy())

    def nearest(self, rows: Rows) -> list[dict[str, Any]]:
        """List the clips that lie nearest to the one row."""
        distances = np.linalg.norm(self.places - (_pooled(rows).numpy() - self.mean) @ self.axes, axis=1)
        return [
            {
                "id": str(self.ids[row]),
                "label": str(self.labels[row]) or None,
                "distance": round(float(distances[row]), 2),
            }
            for row in distances.argsort(kind="stable")[:NEIGHBOURS]
        ]

    def save(self, run: Path) -> None:
        archive = io.BytesIO()
        np.savez(archive, **{field.name: getattr(self, field.name) for field in fields(self)})
        with writing(run / CLIPS) as draft:
            draft.write_bytes(archive.getvalue())

    @classmethod
    def load(cls, run: Path) -> Self | None:
        if not (run / CLIPS).is_file():
            return None
        with np.load(run / CLIPS) as arrays:
            return cls(**arrays)


def _pooled(rows: Rows) -> Tensor:
    """Join each row's slots into one vector. A sequence gives its mean and deviation."""
    slots = []
    for slot, features in rows.slots.items():
        values = rows.values(slot)
        if features[0].sequence:
            values = [torch.cat([frames.mean(dim=0), frames.std(dim=0, correction=0)]) for frames in values]
        slots.append(torch.stack(values).flatten(1))
    return torch.cat(slots, dim=1)
