"""Feature values on disk: one file for each, written atomically and checked when read."""

import io
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from emotion.files import atomic, cache_folder


def folder(feature: str) -> Path:
    return cache_folder() / "features" / feature


def read(path: Path) -> Tensor | None:
    """The value, or None if the entry is missing or damaged."""
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    if len(stored) <= 4 or _checksum(stored[4:]) != stored[:4]:
        return None
    return torch.from_numpy(np.load(io.BytesIO(stored[4:])))


def write(path: Path, value: Tensor) -> None:
    array = io.BytesIO()
    np.save(array, value.numpy())
    with atomic(path) as draft:
        draft.write_bytes(_checksum(array.getvalue()) + array.getvalue())


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
