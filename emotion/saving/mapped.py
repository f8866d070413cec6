"""Features that a trained converter maps from the other modality."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import torch
from torch import Tensor

from emotion.errors import EmotionError
from emotion.features.table import Derived, FeatureTable, Rows
from emotion.saving.model import SavedModel
from emotion.tasks import Conversion


@dataclass
class Mapped(Derived):
    """It is the mean of what its converters make. A saved model carries them."""

    reads: ClassVar[str]  # the converters' slot
    makes: ClassVar[str]

    def __post_init__(self) -> None:
        self.converters: Sequence[SavedModel] = ()

    @classmethod
    def through(cls, converters: Sequence[SavedModel]) -> Self:
        feature = cls()
        feature.converters = converters
        return feature

    def derive(self, table: FeatureTable) -> list[Tensor | EmotionError]:
        slots = [{self.reads: converter.preprocessor.slots[self.reads]} for converter in self.converters]
        results: dict[int, Tensor | EmotionError] = {}
        results.update(table.fill(feature for own in slots for feature in own[self.reads]))
        usable = [row for row in range(len(table.utterances)) if row not in results]
        if usable:
            each = [
                converter.predict(Rows(table, own, usable))
                for converter, own in zip(self.converters, slots, strict=True)
            ]
            task = cast(Conversion, self.converters[0].model.task)
            results.update(zip(usable, task.split(torch.stack(each).mean(dim=0))[self.makes], strict=True))
        return [results[row] for row in range(len(table.utterances))]

    def recipe(self) -> dict[str, Any]:
        return {"converters": [f"converter-{converter.digest[:12]}" for converter in self.converters]}

    def save(self, folder: Path, shared: Path) -> dict[str, Any]:
        for name, converter in zip(self.recipe()["converters"], self.converters, strict=True):
            if not (folder / name).exists():
                converter.save(folder / name, shared)
        return self.recipe()

    @classmethod
    def load(cls, saved: dict[str, Any], folder: Path) -> Self:
        return cls.through([SavedModel.load(folder / name) for name in saved["converters"]])


class MappedArticulatory(Mapped):
    source, reads, makes = "audio", "acoustic", "articulatory"


class MappedAcoustic(Mapped):
    source, reads, makes = "ema", "articulatory", "acoustic"
