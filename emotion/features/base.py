"""What a feature is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import torch
from torch import Tensor

from emotion.errors import EmotionError
from emotion.files import digest
from emotion.utterance import Utterance

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Feature(ABC):
    """A dataclass whose fields are its options under `features.NAME.`."""

    source: ClassVar[str] = "audio"  # the field of the utterance that it reads
    standardise: ClassVar[bool] = True  # False where a model needs the values as they are
    version: ClassVar[int] = 1  # part of the cache key and of saved models

    @property
    def sequence(self) -> bool:
        """Whether the first axis is time."""
        return False

    @abstractmethod
    def __call__(self, utterance: Utterance) -> Tensor: ...

    def extract(self, utterances: Sequence[Utterance]) -> Iterable[Tensor | EmotionError]:
        """A value or an error for each utterance, in order."""
        return on_all_cores(self, utterances)

    def adapted(self, utterances: Sequence[Utterance]) -> Self:
        """With any options that were left to the data filled in."""
        return self

    def names(self) -> list[str]:
        """Of a vector's values, where they have any."""
        return []

    def recipe(self) -> dict[str, Any]:
        """All that decides the values, besides the utterance and the code's version."""
        return asdict(self)

    def variant(self) -> str:
        """Whatever about this machine changes the values a little, such as the precision in use."""
        return ""

    @cached_property
    def key(self) -> str:
        return digest(type(self).__module__, type(self).__name__, self.version, self.recipe(), self.variant())

    def save(self, folder: Path) -> dict[str, Any]:
        """What `load` needs, as JSON. Any files go in `folder`."""
        return self.recipe()

    @classmethod
    def load(cls, saved: dict[str, Any], folder: Path) -> Self:
        return cls(**saved)


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result | EmotionError]:
    """Map in order, a thread to a core. A bad item gives its error and harms no other."""

    def attempt(item: Item) -> Result | EmotionError:
        try:
            with torch.no_grad():
                return work(item)
        except EmotionError as error:
            return error.with_traceback(None)
        except OSError as error:
            return EmotionError(error.strerror or str(error))

    if len(items) < 2:
        yield from map(attempt, items)
        return
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(attempt, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
