"""Features that a trained converter maps from the other modality."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import torch
from torch import Tensor

from emotion.features.base import Feature
from emotion.features.store import Derived, FeatureStore
from emotion.inference.saved import SavedModel
from emotion.tasks import Conversion


@dataclass
class Mapped(Derived):
    """The mean over its converters. A saved model carries them."""

    origin: ClassVar[str]
    side: ClassVar[str]

    def __post_init__(self) -> None:
        self.converters: Sequence[SavedModel] = ()

    @classmethod
    def through(cls, converters: Sequence[SavedModel]) -> Self:
        feature = cls()
        feature.converters = converters
        return feature

    @property
    def parents(self) -> list[Feature]:
        return [feature for converter in self.converters for feature in converter.inputs.slots[self.origin]]

    def derive(self, store: FeatureStore, rows: Sequence[int]) -> Tensor:
        mean = torch.stack([converter.predict(store, rows, [self.origin]) for converter in self.converters]).mean(0)
        return cast(Conversion, self.converters[0].model.task).split(mean)[self.side]

    def recipe(self) -> dict[str, Any]:
        return {"converters": [f"converter-{converter.digest[:12]}" for converter in self.converters]}

    def save(self, folder: Path) -> dict[str, Any]:
        for name, converter in zip(self.recipe()["converters"], self.converters, strict=True):
            if not (folder / name).exists():
                converter.save(folder / name)
        return self.recipe()

    @classmethod
    def load(cls, saved: dict[str, Any], folder: Path) -> Self:
        return cls.through([SavedModel.load(folder / name) for name in saved["converters"]])


class MappedArticulatory(Mapped):
    source, origin, side = "audio", "acoustic", "articulatory"


class MappedAcoustic(Mapped):
    source, origin, side = "ema", "articulatory", "acoustic"
