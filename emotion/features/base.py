"""What a feature is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from emotion import registry
from emotion.config.schema import schema_of, typed_section
from emotion.devices.hardware import CPU
from emotion.devices.threads import on_all_cores
from emotion.errors import EmotionError, require
from emotion.media.audio import load_audio
from emotion.storage.code import code_digest, named_files
from emotion.storage.files import digest
from emotion.utterance import Utterance


@dataclass
class Feature(ABC):
    """A feature turns an utterance into a tensor, and learns nothing. Its fields are its options."""

    source: ClassVar[str] = "audio"  # the field of the utterance that it reads
    standardise: ClassVar[bool] = True  # False where a model needs the values as they are
    version: ClassVar[int] = 1  # part of the cache key and of saved models

    device = CPU  # for a feature that runs a large network

    @property
    def sequence(self) -> bool:
        """Whether the first axis is time."""
        return False

    @abstractmethod
    def __call__(self, utterance: Utterance) -> Tensor: ...

    def extract(self, utterances: Sequence[Utterance]) -> Iterable[Tensor | EmotionError]:
        """Give a value or an error for each utterance, in order."""
        return on_all_cores(self, utterances)

    def adapted(self, utterances: Sequence[Utterance]) -> Self:
        """Return the feature with any options filled in that were left to the data."""
        return self

    def on(self, device: torch.device) -> Self:
        """Set the device, before the feature is first used."""
        self.device = device
        return self

    def names(self) -> list[str]:
        """List the names of a vector's values, where they have any."""
        return []

    def recipe(self) -> dict[str, Any]:
        """Return all that decides the values, besides the utterance and the code."""
        return asdict(self)

    def variant(self) -> str:
        """Name whatever about this machine changes the values a little, such as the precision in use."""
        return ""

    @property
    def registered_name(self) -> str:
        return registry.features.name_of(type(self))

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the values, which is the same on every machine."""
        name, recipe = self.registered_name, self.recipe()
        # A built-in feature raises its version when its values change.
        code = None if registry.features.is_built_in(name) else code_digest(type(self))
        return digest(name, self.version, recipe, named_files(recipe), code)

    @cached_property
    def key(self) -> str:
        """The name of the values in the cache."""
        return digest(self.identity, self.variant())

    def save(self, folder: Path, shared: Path) -> dict[str, Any]:
        """Return what `load` needs, as JSON. Files go in `folder`, and large ones may be links into `shared`."""
        return self.recipe()

    @classmethod
    def load(cls, saved: dict[str, Any], folder: Path) -> Self:
        return cls(**saved)


@dataclass
class AudioFeature(Feature):
    """An audio feature whose values come from a torch module, so that a model with it can be exported."""

    @abstractmethod
    def build_transform(self) -> nn.Module:
        """Make the module from a waveform (samples,) at 16 kHz to the values."""

    @cached_property
    def transform(self) -> nn.Module:
        return self.build_transform().eval()

    def __call__(self, utterance: Utterance) -> Tensor:
        return self.transform(torch.from_numpy(load_audio(utterance)))


def build_feature(binding: str, options: dict[str, Any]) -> Feature:
    """Make a feature from NAME, or from NAME:VALUE, where the value is its first option."""
    name, _, value = binding.partition(":")
    feature_class = registry.features.load(name)
    section = f"features.{name}"
    if value:
        schema = schema_of(feature_class)
        require(schema, f"The feature {name} has no option for '{value}' to set.")
        first = next(iter(schema))
        options = options | typed_section(section, {first: schema[first]}, {f"{section}.{first}": value})
    try:
        return feature_class(**options)
    except EmotionError as error:
        raise EmotionError(f"{section}: {error}") from error
