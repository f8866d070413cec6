"""Augmentation of the training split: changed copies of the audio, and masks on each batch's frames."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from emotion.config.options import DataOptions
from emotion.errors import require
from emotion.features.base import Feature
from emotion.features.padding import Batch, sequence_slots
from emotion.media.perturbation import Perturbation
from emotion.utterance import Utterance

Draw = Callable[[random.Random], dict[str, Any]]

CHANGES: dict[str, Draw] = {
    "speed": lambda chance: {"speed": chance.uniform(0.9, 1.1)},
    "pitch": lambda chance: {"semitones": chance.uniform(-2, 2)},
    "gain": lambda chance: {"gain_db": chance.uniform(-6, 6)},
    "noise": lambda chance: {"snr_db": chance.uniform(5, 25), "noise": chance.uniform(0, 1.5)},
    "reverb": lambda chance: {"reverb_s": chance.uniform(0.2, 0.8)},
    "phone": lambda chance: {"phone": True},
}
CORRUPTIONS = ("noise", "reverb", "phone")  # a copy gets one of these, and each of the others by chance
ANOTHER_CORRUPTION = 0.25
MASK_SHARE = 0.15  # at most, of a clip's frames or of its bands


def augmented_copies(utterance: Utterance, recording: str, options: DataOptions) -> list[Utterance]:
    """Make copies with the original's id. Seeded by its content, they are the same in every run, and so are cached."""
    names = [name for name in CHANGES if name in options.augment]
    corruptions = [name for name in names if name in CORRUPTIONS]
    copies = []
    for number in range(options.copies if names else 0):
        chance = random.Random(f"{recording}-{number}")
        certain = chance.choice(corruptions) if corruptions else None
        changes: dict[str, Any] = {}
        for name in names:
            if name not in corruptions or name == certain or chance.random() < ANOTHER_CORRUPTION:
                changes |= CHANGES[name](chance)
        copies.append(replace(utterance, perturbations=(Perturbation(**changes, seed=chance.getrandbits(32)),)))
    return copies


def check_augmentation(options: DataOptions, features: Sequence[Feature]) -> None:
    masks, changes = set(options.augment) - CHANGES.keys(), set(options.augment) & CHANGES.keys()
    has_sequence = any(feature.sequence for feature in features)
    require(has_sequence or not masks, "Crops and masks need a frame sequence as input.")
    has_audio = any(feature.source == "audio" for feature in features)
    require(has_audio or not (changes or options.has_condition), "Noise and changed copies need audio as input.")


def masked(batch: Batch, options: DataOptions) -> Batch:
    """Crop each sequence, or set one stretch of its time or of its bands to the batch's mean."""
    for slot in sequence_slots(batch):
        frames, lengths = batch[slot], batch[f"{slot}_length"]
        if "crop" in options.augment:
            frames, lengths = _cropped(frames, lengths, options.crop)
        if "time_mask" in options.augment:
            frames = _blanked(frames, lengths, _stretch(lengths, frames.shape[1]), axis=1)
        if "frequency_mask" in options.augment:
            bands = frames.shape[-1]
            frames = _blanked(frames, lengths, _stretch(torch.full_like(lengths, bands), bands), axis=-1)
        batch[slot], batch[f"{slot}_length"] = frames, lengths
    return batch


def _cropped(frames: Tensor, lengths: Tensor, shares: Sequence[float]) -> tuple[Tensor, Tensor]:
    kept = (lengths * torch.empty(len(lengths)).uniform_(*shares)).ceil().long()
    starts = (torch.rand(len(kept)) * (lengths - kept + 1)).long()
    spans = zip(frames, starts.tolist(), kept.tolist(), strict=True)
    return pad_sequence([clip[start : start + length] for clip, start, length in spans], batch_first=True), kept


def _blanked(frames: Tensor, lengths: Tensor, stretch: Tensor, axis: int) -> Tensor:
    shape = [len(frames)] + [1] * (frames.ndim - 1)
    shape[axis] = -1
    return torch.where(stretch.view(shape).to(frames.device), frames.sum(dim=(0, 1)) / lengths.sum(), frames)


def _stretch(sizes: Tensor, padded: int) -> Tensor:
    """Mark a random stretch within each size, as (batch, padded)."""
    widths = torch.rand(len(sizes)) * MASK_SHARE * sizes
    starts = torch.rand(len(sizes)) * (sizes - widths)
    offsets = torch.arange(padded) - starts[:, None]
    return (offsets >= 0) & (offsets < widths[:, None])
