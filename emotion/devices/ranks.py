"""This process's place among those that train one model together. Alone, it is rank 0 of 1."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch.distributed as dist


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if count() > 1 else 0


def is_first() -> bool:
    return rank() == 0


def gathered(value: Any) -> list[Any]:
    """Return every rank's value, once all have come here."""
    values = [value] * count()
    if len(values) > 1:
        dist.all_gather_object(values, value)
    return values


def from_first[Item](value: Item) -> Item:
    """Return the first rank's value on every rank."""
    return gathered(value)[0]


def wait() -> None:
    gathered(None)


def fill_cache[Item](work: Callable[[Sequence[Item]], Iterable[Any]], items: Sequence[Item]) -> None:
    """Let each rank do a share of cached work, so that all then find the whole of it in the cache."""
    if count() > 1:
        deque(work(items[rank() :: count()]), maxlen=0)
        wait()
