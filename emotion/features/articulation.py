"""The articulatory values of Li et al. (2023)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor

from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.media.ema import load_ema, read_track
from emotion.utterance import Utterance


@dataclass
class EMAStats(Feature):
    """It gives (4 * sensors,): each sensor's x, y and z displacement in mm, and its mean speed in mm/s."""

    sensors: tuple[str, ...] = ()
    displacement: Literal["position", "deviation"] = "position"
    max_gap: float = 0.1

    source: ClassVar = "ema"

    def __post_init__(self) -> None:
        require(self.max_gap >= 0, "max_gap cannot be negative.")

    def adapted(self, utterances: Sequence[Utterance]) -> Self:
        """Name the sensors, so that a file with other sensors is refused rather than misread."""
        if self.sensors:
            return self
        files, names = [u.ema for u in utterances if u.ema], list[str]()
        for file in files[:: len(files) // 16 + 1]:
            with suppress(EmotionError, OSError):  # reported later, with the utterance's id
                names += read_track(file).sensors
        return replace(self, sensors=tuple(dict.fromkeys(names)))

    def __call__(self, utterance: Utterance) -> Tensor:
        positions, rate, _ = load_ema(utterance, self.sensors, self.max_gap)
        # Speakers share no origin, so a position is measured from the utterance's own centroid.
        centred = positions.mean(axis=0) - positions.mean(axis=(0, 1))
        displacement = centred if self.displacement == "position" else positions.std(axis=0)
        speed = np.linalg.norm(np.diff(positions, axis=0), axis=2).mean(axis=0) * rate
        return torch.from_numpy(np.concatenate([*displacement.T, speed])).float()

    def names(self) -> list[str]:
        return [f"{sensor}_{value}" for value in ("x_mm", "y_mm", "z_mm", "speed_mm_s") for sensor in self.sensors]
