"""The token states of any Hugging Face text encoder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from emotion.errors import EmotionError, require
from emotion.features.base import on_all_cores
from emotion.features.pretrained import Pretrained
from emotion.hardware import best_device
from emotion.utterance import Utterance

CHUNK = 1024  # texts encoded at a time
BATCH_TOKENS = 1024
MAX_TOKENS = 512


@dataclass
class TextTokens(Pretrained):
    """(tokens, width): the word embeddings, for a model that runs the encoder itself to tune it."""

    encoder: str = "google-bert/bert-base-chinese"

    source: ClassVar = "text"
    standardise: ClassVar = False
    tokenizer: ClassVar = True

    @property
    def sequence(self) -> bool:
        return True

    @cached_property
    def tokenize(self) -> Any:
        return self.checkpoint.load_tokenizer()

    def build(self) -> Any:
        network = self.checkpoint.load("AutoModel")
        return network.get_encoder() if network.config.is_encoder_decoder else network

    def extract(self, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        network, limit = self.network, min(self.tokenize.model_max_length, MAX_TOKENS)
        for first in range(0, len(utterances), CHUNK):
            texts = self.tokenize([u.text for u in utterances[first : first + CHUNK]], verbose=False)["input_ids"]
            found: dict[int, Any] = {}
            by_length = defaultdict(list)  # texts of one length need no padding
            for number, tokens in enumerate(texts):
                if len(tokens) > limit:
                    found[number] = EmotionError(f"its text has {len(tokens)} tokens, and the limit is {limit}")
                elif set(tokens) <= set(self.tokenize.all_special_ids):
                    found[number] = EmotionError(f"{self.encoder} knows no word of its text")
                else:
                    by_length[len(tokens)].append(number)
            batches = [
                numbers[n : n + BATCH_TOKENS // length]
                for length, numbers in by_length.items()
                for n in range(0, len(numbers), BATCH_TOKENS // length)
            ]
            ids = [torch.tensor([texts[number] for number in batch], device=best_device()) for batch in batches]
            for batch, states in zip(batches, on_all_cores(lambda x: self.encode(network, x), ids), strict=True):
                found.update(zip(batch, map(torch.clone, torch.as_tensor(states).float().cpu()), strict=True))
            yield from (found[number] for number in range(len(texts)))

    def encode(self, network: Any, ids: Tensor) -> Tensor:
        return network.get_input_embeddings()(ids)


@dataclass
class TextEncoder(TextTokens):
    """(tokens, width): the mean of the top layers' states."""

    top_layers: int = 4

    standardise: ClassVar = True

    def __post_init__(self) -> None:
        require(self.top_layers >= 1, "top_layers must be at least 1.")

    def encode(self, network: Any, ids: Tensor) -> Tensor:
        states = network(input_ids=ids, output_hidden_states=True).hidden_states
        return torch.stack(states[-self.top_layers :]).float().mean(dim=0)
