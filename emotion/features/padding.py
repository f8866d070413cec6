"""Batching sequences of different lengths."""

from collections.abc import Sequence

import torch
from torch import Tensor

Batch = dict[str, Tensor]  # a tensor for each slot, "<slot>_length" for a padded sequence, and the task's targets
Shape = list[int | None]  # of one utterance; None stands for time

SHORTEST = 32  # frames that a row counts as, so that a batch of vectors stays bounded too


def length_mask(lengths: Tensor, frames: int) -> Tensor:
    """Return (batch, frames), which is true on real frames and false on padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def batches_by_length(rows: Sequence[int], lengths: Tensor, frames: int = 16_384) -> list[list[int]]:
    """Make batches of at most that many padded frames, so that one long clip does not widen a full batch."""
    batches: list[list[int]] = []
    for length, row in sorted(zip(lengths.tolist(), rows, strict=True)):
        if not batches or (len(batches[-1]) + 1) * max(length, SHORTEST) > frames:
            batches.append([])
        batches[-1].append(row)
    return batches


def sequence_slots(batch: Batch) -> list[str]:
    return [slot for slot in batch if f"{slot}_length" in batch]


def moved(batch: Batch, device: torch.device) -> Batch:
    return {key: value.to(device) for key, value in batch.items()}
