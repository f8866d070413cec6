"""Functions on whole waveforms, which several features share. All can be traced at any length."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

LEVEL = 0.05  # the RMS of ordinary recorded speech
TRIM_DB, TRIM_HOP, TRIM_MARGIN = 35, 160, 1600


def normalise_level(waveform: Tensor) -> Tensor:
    """Remove the DC offset and the recording's gain."""
    centred = waveform - waveform.mean()
    return centred * (LEVEL / centred.square().mean().sqrt().clamp(min=1e-10))


def trim_silence(waveform: Tensor) -> Tensor:
    """Cut both ends of raw audio to a margin around its loud frames."""
    frames = waveform[: waveform.shape[0] // TRIM_HOP * TRIM_HOP].reshape(-1, TRIM_HOP)
    energy = avg_pool1d(frames.var(dim=1, correction=0)[None, None], 3, stride=1, padding=1)[0, 0]
    loud = torch.nonzero(energy >= energy.max() * 10 ** (-TRIM_DB / 10))[:, 0]
    first = (loud[0] * TRIM_HOP - TRIM_MARGIN).clamp(min=0)
    return waveform[first : (loud[-1] + 1) * TRIM_HOP + TRIM_MARGIN]


def framed(waveform: Tensor, frame: int, hop: int) -> Tensor:
    """Cut (samples,) into (frames, frame)."""
    starts = torch.arange(0, waveform.shape[0] - frame + 1, hop, device=waveform.device)
    return waveform[starts[:, None] + torch.arange(frame, device=waveform.device)]
