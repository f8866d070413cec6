"""Helpers for models that read padded sequences."""

import math

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from emotion.errors import require
from emotion.features.padding import Batch, length_mask
from emotion.models.spec import Spec


def frame_mask(batch: Batch, slot: str) -> Tensor:
    """Return (batch, frames), which is true on a slot's real frames and false on its padding."""
    return length_mask(batch[f"{slot}_length"], batch[slot].shape[1])


def masked_mean(x: Tensor, mask: Tensor | None) -> Tensor:
    """Average (batch, frames, ...) over the real frames."""
    if mask is None:
        return x.mean(dim=1)
    while mask.ndim < x.ndim:
        mask = mask[..., None]
    return (x * mask).sum(dim=1) / mask.sum(dim=1)


def mean_and_deviation(x: Tensor, mask: Tensor | None) -> Tensor:
    """Join the mean and the deviation over the real frames along the last axis."""
    mean = masked_mean(x, mask)
    variance = masked_mean((x - mean[:, None]).square(), mask)
    return torch.cat([mean, (variance + 1e-6).sqrt()], dim=-1)


def reversed_in_time(x: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each clip of (batch, frames, values) within its own length, so that its padding stays at the end."""
    frames = x.shape[1]
    index = (lengths[:, None] - 1 - torch.arange(frames, device=x.device) + frames) % frames
    return x.gather(1, index[..., None].expand_as(x))


def frame_values(spec: Spec, slot: str) -> int:
    """Count the values in a frame of a slot, which must hold a sequence."""
    problem = f"inputs.{slot} must be a frame sequence, such as mel, not one vector per utterance."
    require(spec.is_sequence(slot), problem)
    return math.prod(size for size in spec.shapes[slot] if size)


def over_time(weights: Tensor, lengths: Tensor, points: int = 20) -> Tensor:
    """Stretch each clip of (batch, frames) to the same number of points."""
    clips = zip(weights, lengths.tolist(), strict=True)
    return torch.cat([adaptive_avg_pool1d(clip[None, :length], points) for clip, length in clips])
