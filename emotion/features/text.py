"""The token states of any Hugging Face text encoder."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from emotion.devices.threads import on_all_cores
from emotion.errors import EmotionError, require
from emotion.features.pretrained import Pretrained
from emotion.utterance import Utterance

CHUNK = 1024  # texts encoded at a time
BATCH_TOKENS = 1024
MAX_TOKENS = 512
CHINESE, ENGLISH = "google-bert/bert-base-chinese", "google-bert/bert-base-uncased"
MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
# They make up a fifth of English talk, and are rare in other languages.
ENGLISH_WORD = re.compile("the|and|you|that|it|of|this|what|have|with|are|not|my|they|your|just|but|yeah|i|is")


@dataclass
class TextTokens(Pretrained):
    """It gives (tokens, width): the word embeddings, for a model that runs the encoder itself to tune it."""

    encoder: str = "auto"  # by the language of the corpus

    source: ClassVar = "text"
    standardise: ClassVar = False
    needs_tokenizer: ClassVar = True

    @property
    def sequence(self) -> bool:
        return True

    def adapted(self, utterances: Sequence[Utterance]) -> Self:
        if self.encoder != "auto":
            return self
        return replace(self, encoder=encoder_for(" ".join(u.text for u in utterances if u.text)))

    @cached_property
    def tokenize(self) -> Any:
        return self.checkpoint.load_tokenizer()

    def build(self) -> Any:
        network = self.checkpoint.load("AutoModel")
        return network.get_encoder() if network.config.is_encoder_decoder else network

    def extract(self, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        for chunk in batched(utterances, CHUNK):
            texts = [utterance.text for utterance in chunk]
            yield from self._encode_all(self.tokenize(texts, verbose=False)["input_ids"])

    def _encode_all(self, texts: list[list[int]]) -> list[Tensor | EmotionError]:
        limit = min(self.tokenize.model_max_length, MAX_TOKENS)
        results: dict[int, Tensor | EmotionError] = {}
        by_length = defaultdict(list)  # texts of one length need no padding
        for row, tokens in enumerate(texts):
            if len(tokens) > limit:
                results[row] = EmotionError(f"its text has {len(tokens)} tokens, and the limit is {limit}")
            elif not self._knows_a_word(tokens):
                results[row] = EmotionError(f"{self.encoder} knows no word of its text")
            else:
                by_length[len(tokens)].append(row)

        batches = []
        for length, rows in by_length.items():
            size = BATCH_TOKENS // length
            batches += [rows[first : first + size] for first in range(0, len(rows), size)]
        network = self.network
        ids = [torch.tensor([texts[row] for row in rows], device=self.device) for rows in batches]
        for rows, states in zip(batches, on_all_cores(partial(self.encode, network), ids), strict=True):
            for row, own in zip(rows, torch.as_tensor(states).float().cpu(), strict=True):
                results[row] = own.clone()
        return [results[row] for row in range(len(texts))]

    def _knows_a_word(self, tokens: list[int]) -> bool:
        """Tell whether anything is left of a text but the punctuation around its unknown words."""
        known = self.tokenize.decode(tokens, skip_special_tokens=True)
        if self.tokenize.unk_token_id in tokens:
            return any(map(str.isalnum, known))
        return bool(known.strip())

    def encode(self, network: Any, ids: Tensor) -> Tensor:
        return network.get_input_embeddings()(ids)


@dataclass
class TextEncoder(TextTokens):
    """It gives (tokens, width): the mean of the top layers' states."""

    top_layers: int = 4

    standardise: ClassVar = True

    def __post_init__(self) -> None:
        require(self.top_layers >= 1, "top_layers must be at least 1.")

    def encode(self, network: Any, ids: Tensor) -> Tensor:
        states = network(input_ids=ids, output_hidden_states=True).hidden_states
        return torch.stack(states[-self.top_layers :]).float().mean(dim=0)


def encoder_for(text: str) -> str:
    """Choose BERT for Chinese or for English where nearly all the text is in one, and else the multilingual one."""
    han = len(re.findall("[\u4e00-\u9fff]", text))
    words = re.findall("[^\\W\\d_\u4e00-\u9fff]+", text.casefold())
    kana = len(re.findall("[\u3040-\u30ff]", text))
    if han > 9 * max(len(words), kana):
        return CHINESE
    common = sum(1 for word in words if ENGLISH_WORD.fullmatch(word))
    plain = sum(map(str.isascii, words))
    is_english = plain > 0.98 * (len(words) + han) and common > 0.08 * len(words)
    return ENGLISH if is_english else MULTILINGUAL
