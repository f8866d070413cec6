"""Features that were computed elsewhere, and came with the data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from emotion.errors import EmotionError, require, some
from emotion.features.base import Feature
from emotion.utterance import Utterance, Values


@dataclass
class Given(Feature):
    """It gives (values,) or (frames, values), from `data.given.NAME`. The other options are filled in from the data."""

    name: str = "x"
    columns: tuple[str, ...] = ()
    size: int | None = None
    frames: bool = False

    @property
    def source(self) -> str:  # type: ignore[override]
        return f"given.{self.name}"

    @property
    def sequence(self) -> bool:
        return self.frames

    def adapted(self, utterances: Sequence[Utterance]) -> Self:
        for utterance in (u for u in utterances if u.has(self.source)):
            with suppress(EmotionError, OSError):  # reported later, with the utterance's id
                array, names = self._values(utterance)
                columns = tuple(self.columns) or names
                return replace(self, columns=columns, size=len(columns) or array.shape[-1], frames=array.ndim == 2)
        return self

    def __call__(self, utterance: Utterance) -> Tensor:
        array, names = self._values(utterance)
        if self.columns and names and names != tuple(self.columns):
            exact = {name: place for place, name in enumerate(names)}
            in_any_case = {name.casefold(): place for place, name in enumerate(names)}
            found = {name: exact.get(name, in_any_case.get(name.casefold())) for name in self.columns}
            lacking = [name for name, place in found.items() if place is None]
            require(not lacking, f"its {self.name} features lack {some(lacking)}")
            array = array[..., np.array(list(found.values()))]
        expected = f"(frames, {self.size})" if self.frames else f"({self.size},)"
        fits = array.ndim == (2 if self.frames else 1) and array.shape[-1] == self.size
        require(self.size is None or fits, f"its {self.name} features have the shape {array.shape}, not {expected}")
        return torch.from_numpy(array)

    def names(self) -> list[str]:
        return list(self.columns)

    def _values(self, utterance: Utterance) -> Values:
        values = utterance.given[self.name]
        if isinstance(values, Path):
            try:
                values = Values(np.load(values).astype(np.float32))
            except (ValueError, EOFError, AttributeError, TypeError) as error:
                raise EmotionError("the file is not an array of numbers") from error
        shape = values.array.shape
        require(len(shape) in (1, 2) and all(shape), f"its array is {shape}, not (values,) or (frames, values)")
        return values
