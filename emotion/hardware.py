"""What this machine is good at."""

from functools import cache

import torch


@cache  # without a GPU, each look searches for the driver again
def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def has_fast_bf16(device: str) -> bool:
    """Without the instructions for it, bf16 is far slower than fp32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
