"""What the features from pretrained networks share."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from emotion.errors import EmotionError
from emotion.features.base import Feature
from emotion.hardware import best_device, has_fast_bf16
from emotion.pretrained.checkpoint import Checkpoint
from emotion.utterance import Utterance


@dataclass
class Pretrained(Feature):
    encoder: str = ""  # a name on the hub, or a folder
    revision: str | None = None
    precision: Literal["auto", "32", "bf16"] = "auto"

    tokenizer: ClassVar[bool] = False

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.encoder, self.revision, self.tokenizer)

    @cached_property
    def dtype(self) -> torch.dtype:
        fast = has_fast_bf16(best_device())
        return torch.bfloat16 if self.precision == "bf16" or (self.precision == "auto" and fast) else torch.float32

    @cached_property
    def network(self) -> Any:
        return self.build().to(best_device(), self.dtype)

    @abstractmethod
    def build(self) -> Any: ...

    @abstractmethod
    def extract(self, utterances: Sequence[Utterance]) -> Iterable[Tensor | EmotionError]: ...

    def __call__(self, utterance: Utterance) -> Tensor:
        (result,) = self.extract([utterance])
        if isinstance(result, EmotionError):
            raise result
        return result

    def recipe(self) -> dict[str, Any]:
        return asdict(self) | self.checkpoint.identity

    def variant(self) -> str:
        return str(self.dtype)

    def save(self, folder: Path) -> dict[str, Any]:
        self.checkpoint.copy_into(folder)
        return self.recipe()

    @classmethod
    def load(cls, saved: dict[str, Any], folder: Path) -> Self:
        carried = folder / saved["encoder"]
        return cls(**saved | {"encoder": str(carried)} if carried.is_dir() else saved)
