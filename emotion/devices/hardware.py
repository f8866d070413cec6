"""Choosing a device, and what it is good at."""

import re
from functools import cache

import torch

from emotion.errors import require

CPU = torch.device("cpu")


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve "auto", "cpu", "cuda", "cuda:N" or "mps". A CUDA device always gets its number."""
    name = str(name).lower()
    require(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name), f"--device takes auto, cpu, cuda:N or mps, not {name}.")
    if name == "cpu" or (name == "auto" and not gpu_count()):
        return CPU
    if name == "mps":
        require(torch.backends.mps.is_available(), "--device is mps, and torch finds no Apple GPU.")
        return torch.device("mps")
    require(gpu_count(), f"--device is {name}, and torch finds no CUDA GPU.")
    index = int(name.partition(":")[2] or torch.cuda.current_device())
    require(index < gpu_count(), f"--device is {name}, and the GPUs run from 0 to {gpu_count() - 1}.")
    return torch.device("cuda", index)


@cache  # without a GPU, each look searches for the driver again
def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def has_fast_bf16(device: torch.device) -> bool:
    """Tell whether the device has instructions for bf16, without which it is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
