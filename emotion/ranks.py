"""This process's place among those that train one model together. Alone, it is rank 0 of 1."""

from typing import Any

import torch.distributed as dist


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if count() > 1 else 0


def gathered(value: Any = None) -> list[Any]:
    """Every rank's value. Each waits here for the others."""
    values = [value] * count()
    if len(values) > 1:
        dist.all_gather_object(values, value)
    return values
