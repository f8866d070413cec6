"""Augmentation of the training side: changed copies of the audio, and masks on each batch's frames."""

import random
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from emotion.errors import require
from emotion.features.inputs import Batch, Inputs
from emotion.options import DataOptions
from emotion.perturbation import Perturbation
from emotion.utterance import Utterance

RANGES = {
    "speed": ("speed", 0.9, 1.1),
    "pitch": ("semitones", -2, 2),
    "gain": ("gain_db", -6, 6),
    "noise": ("snr_db", 15, 35),
}
CROP_SHARE = 0.5  # at least, of a clip's frames are kept
MASK_SHARE = 0.15  # at most, of a clip's frames or of its bands


def augmented_copies(utterance: Utterance, recording: str, options: DataOptions) -> list[Utterance]:
    """They keep the original's id. Seeded by its content, they are the same in every run, and so are cached."""
    ranges = [RANGES[name] for name in RANGES if name in options.augment]
    copies = []
    for number in range(options.copies if ranges else 0):
        chance = random.Random(f"{recording}-{number}")
        changes: dict[str, Any] = {field: chance.uniform(low, high) for field, low, high in ranges}
        copies.append(replace(utterance, perturbations=(Perturbation(**changes, seed=chance.getrandbits(32)),)))
    return copies


def check_augmentation(options: DataOptions, inputs: Inputs) -> None:
    masks, changes = set(options.augment) - RANGES.keys(), set(options.augment) & RANGES.keys()
    require(not masks or any(map(inputs.is_sequence, inputs.slots)), "Crops and masks need a frame sequence as input.")
    audio = any(feature.source == "audio" for feature in inputs.features)
    require(audio or not (changes or options.noise), "Noise and changed copies need audio as input.")


def masked(batch: Batch, options: DataOptions) -> Batch:
    """Each sequence cropped, or with one stretch of time or of bands set to the batch's mean."""
    for slot in [slot for slot in batch if f"{slot}_length" in batch]:
        frames, lengths = batch[slot], batch[f"{slot}_length"]
        if "crop" in options.augment:
            kept = (lengths * torch.empty(len(lengths)).uniform_(CROP_SHARE, 1)).ceil().long()
            starts = (torch.rand(len(kept)) * (lengths - kept + 1)).long()
            frames = pad_sequence(
                [x[a : a + n] for x, a, n in zip(frames, starts.tolist(), kept.tolist(), strict=True)], True
            )
            batch[slot], batch[f"{slot}_length"], lengths = frames, kept, kept
        if "time_mask" in options.augment:
            batch[slot] = _blanked(batch[slot], lengths, _stretch(lengths, frames.shape[1]), axis=1)
        if "frequency_mask" in options.augment:
            bands = frames.shape[-1]
            batch[slot] = _blanked(batch[slot], lengths, _stretch(torch.full_like(lengths, bands), bands), axis=-1)
    return batch


def _blanked(frames: Tensor, lengths: Tensor, stretch: Tensor, axis: int) -> Tensor:
    shape = [len(frames)] + [1] * (frames.ndim - 1)
    shape[axis] = -1
    return torch.where(stretch.view(shape), frames.sum(dim=(0, 1)) / lengths.sum(), frames)


def _stretch(sizes: Tensor, padded: int) -> Tensor:
    widths = torch.rand(len(sizes)) * MASK_SHARE * sizes
    offsets = torch.arange(padded) - (torch.rand(len(sizes)) * (sizes - widths))[:, None]
    return (offsets >= 0) & (offsets < widths[:, None])
