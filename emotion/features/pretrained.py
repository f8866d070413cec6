"""What the features from pretrained networks share."""

import threading
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from emotion.devices.hardware import has_fast_bf16
from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.pretrained.checkpoint import Checkpoint
from emotion.utterance import Utterance

LOADING = threading.RLock()  # transformers and the exporter change global settings while they work


@dataclass
class Pretrained(Feature):
    encoder: str = ""  # a name on the hub, or a folder
    revision: str | None = None
    precision: Literal["auto", "float", "32", "bf16", "int8"] = "auto"

    needs_tokenizer: ClassVar[bool] = False

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.encoder, self.revision, self.needs_tokenizer)

    @property
    def dtype(self) -> torch.dtype:
        is_half = has_fast_bf16(self.device) if self.precision in ("auto", "float") else self.precision == "bf16"
        return torch.bfloat16 if is_half else torch.float32

    @property
    def network(self) -> Any:
        """The frozen network on the feature's device, which is loaded once however many threads ask."""
        with LOADING:
            return self._network

    @cached_property
    def _network(self) -> Any:
        require(self.precision != "int8", f"{self.registered_name} does not run in int8. Only speech_encoder does.")
        return self.placed(self.build())

    def placed(self, network: Any) -> Any:
        return network.to(self.device, self.dtype)

    @abstractmethod
    def build(self) -> Any:
        """Load a new copy of the network, on the CPU and in full precision."""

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
        """Keep each kind of device's values apart, since they round differently and a seed must repeat."""
        return str(self.dtype) if self.device.type == "cpu" else f"{self.dtype} {self.device.type}"

    def save(self, folder: Path, shared: Path) -> dict[str, Any]:
        self.checkpoint.carry(folder, shared)
        return self.recipe()

    @classmethod
    def load(cls, saved: dict[str, Any], folder: Path) -> Self:
        carried = folder / saved["encoder"]
        if carried.is_dir():
            saved = saved | {"encoder": str(carried)}
        return cls(**saved)
