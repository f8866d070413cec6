"""Random numbers that leave the caller's own alone."""

from contextlib import AbstractContextManager

import torch

from emotion.storage.files import digest


def own_random_numbers() -> AbstractContextManager:
    """Put torch's generators back afterwards, as they are now."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    return torch.random.fork_rng(devices=gpus)


def seed_torch(*parts: object) -> None:
    torch.manual_seed(int(digest(*parts)[:15], 16))
