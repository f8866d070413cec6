"""Two-layer multimodal fusion: a sub-network for each of text, audio and face, and an MLP over their vectors.

Zhang, Zhang, Wang and Ge, 2024: multimodal sentiment analysis with a two-layer fusion network of LSTM and MLP.

Departures from the text, the first three of which `configs/papers/lstm_mlp_fusion.yaml` undoes:
- Each modality also has a head and a loss of its own, and the answer adds them to the MLP's. Otherwise the
  modality that fits the training rows first leaves the others nothing to learn.
- Training drops whole modalities at random, so that the model can answer without one.
- Text is averaged by default, as are a recurrent sub-network's outputs, and the last layer has no sigmoid.
- Fine-tuning leaves BERT's word embeddings as they are.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from emotion.corpora.base import Corpus
from emotion.errors import EmotionError, require
from emotion.features.padding import Batch
from emotion.features.text import TextTokens
from emotion.models.multimodal import FEATURES, Multimodal
from emotion.models.sequences import frame_mask, masked_mean
from emotion.models.spec import Spec

Way = Literal["lstm", "gru", "mean"]
TextWay = Literal["lstm", "gru", "mean", "bert"]


class Mean(nn.Module):
    def __init__(self, values: int) -> None:
        super().__init__()
        self.norm, self.width = nn.BatchNorm1d(values), values

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.norm(masked_mean(x, mask))


class Recurrent(nn.Module):
    def __init__(self, way: str, values: int, units: int, last: bool, dropout: float) -> None:
        super().__init__()
        self.network = {"lstm": nn.LSTM, "gru": nn.GRU}[way](values, units, batch_first=True)
        self.dropout, self.width, self.last = nn.Dropout(dropout), units, last

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        states = self.network(self.dropout(x))[0]
        if self.last:
            return states[torch.arange(x.shape[0], device=x.device), mask.sum(dim=1) - 1]
        return masked_mean(states, mask)


class Bert(nn.Module):
    """It gives the first token's state, and tunes the top `layers`, or all."""

    def __init__(self, feature: TextTokens, layers: int | None) -> None:
        super().__init__()
        self.network = feature.build()
        self.width = self.network.config.hidden_size
        stack = next((m for m in self.network.modules() if isinstance(m, nn.ModuleList)), None)
        if stack is None:
            raise EmotionError(f"{feature.encoder} has no stack of layers to tune.")
        stack[-(layers or len(stack)) :].requires_grad_(True)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.network(inputs_embeds=x, attention_mask=mask.long()).last_hidden_state[:, 0]


class LSTMMLPFusion(Multimodal):
    defaults: ClassVar = {
        "features": {"mfcc": {"n_mfcc": 10, "hop": 512}},
        "train": {"epochs": 12, "batch_size": 32, "lr": 2e-3, "weight_decay": 1, "label_smoothing": 0.1},
    }

    @classmethod
    def slots(
        cls, modalities: tuple[str, ...] = (), text: TextWay = "mean", audio: Way = "mean"
    ) -> dict[str, list[str]]:
        changed = {"text": ["text_tokens"]} if text == "bert" else {}
        changed |= {"audio": ["zcr", "mfcc"]} if audio != "mean" else {}
        return {name: changed.get(name, features) for name, features in super().slots(modalities).items()}

    @classmethod
    def defaults_for(cls, corpus: Callable[[], Corpus], chosen: dict[str, Any]) -> dict[str, Any]:
        defaults = super().defaults_for(corpus, chosen)
        if chosen.get("model.text") == "bert":  # it reads the words, not a corpus's ready-made states
            defaults["inputs"].pop("text", None)
        return defaults

    @classmethod
    def idle_options(cls, options: dict[str, Any]) -> dict[str, str]:
        used = options["modalities"] or FEATURES
        idle = {f"model.{name}": f"{name} is not among the modalities" for name in FEATURES if name not in used}
        ways = {options[name] for name in used}
        if "bert" not in ways:
            idle |= dict.fromkeys(["model.bert_layers", "model.bert_lr"], "it goes with model.text=bert")
        if ways.isdisjoint({"lstm", "gru"}):
            idle |= dict.fromkeys(["model.units", "model.last_state"], "no modality has a recurrent network")
        if len(used) == 1:
            idle |= dict.fromkeys(["model.own_heads", "model.drop_modality"], "there is only one modality")
        return idle

    def __init__(
        self,
        spec: Spec,
        text: TextWay = "mean",
        audio: Way = "mean",
        face: Way = "mean",
        units: int = 64,
        width: int = 128,
        hidden: tuple[int, ...] = (32, 32),
        dropout: float = 0.5,
        last_state: bool = False,
        own_heads: bool = True,
        drop_modality: float = 0.15,
        sigmoid: bool = False,
        bert_layers: int | None = None,
        bert_lr: float = 2e-5,
    ) -> None:
        super().__init__(spec)
        require(min(units, width, *hidden, bert_layers or 1) >= 1, "The sizes under model. must be positive.")
        require(0 <= dropout < 1 and 0 <= drop_modality < 1, "model.dropout and drop_modality go from 0 to below 1.")
        self.drop_modality, self.sigmoid, self.width, self.bert_lr = drop_modality, sigmoid, width, bert_lr
        self.readers, self.mlps, self.heads = nn.ModuleDict(), nn.ModuleDict(), nn.ModuleDict()
        for slot, shape in spec.shapes.items():
            way, values = {"text": text, "audio": audio, "face": face}[slot], math.prod(n for n in shape if n)
            reader: Mean | Recurrent | Bert
            if way == "bert":
                reader = Bert(spec.sole_feature(slot, "text_tokens", "model.text=bert"), bert_layers)
            else:
                reader = Mean(values) if way == "mean" else Recurrent(way, values, units, last_state, dropout)
            self.readers[slot] = reader
            self.mlps[slot] = nn.Sequential(
                nn.Dropout(dropout), nn.Linear(reader.width, width), nn.ReLU(), nn.Dropout(dropout)
            )
            if own_heads and len(spec.shapes) > 1:
                self.heads[slot] = nn.Linear(width, spec.task.outputs)
        self.fusion, inputs = nn.Sequential(), width * len(spec.shapes)
        for size in hidden:
            self.fusion.extend([nn.Linear(inputs, size), nn.ReLU()])
            inputs = size
        self.fusion.append(nn.Linear(inputs, spec.task.outputs))
        self.optional_slots = bool(drop_modality) and len(spec.shapes) > 1
        self.light = self.averaged = not any(isinstance(reader, Bert) for reader in self.readers.values())

    def forward(self, batch: Batch) -> Tensor:
        return self.answers(batch)[0]

    def answers(self, batch: Batch) -> list[Tensor]:
        """Give the whole network's answer, and then each modality's own."""
        vectors = {slot: self.mlps[slot](self._read(batch, slot)) for slot in self.readers if slot in batch}
        absent = torch.zeros_like(next(iter(vectors.values())))
        stacked = torch.stack([vectors.get(slot, absent) for slot in self.readers], dim=1)  # (batch, slots, width)
        used = self._used(stacked, [slot in vectors for slot in self.readers])
        fused = self.fusion((stacked * used).flatten(1))
        own = [head(stacked[:, number]) for number, head in enumerate(self.heads.values())]
        if own:
            fused = (fused + (torch.stack(own, dim=1) * used).sum(dim=1)) / (used.sum(dim=1) + 1)
        answers = [fused, *own]
        return [self.task.bounded(answer) for answer in answers] if self.sigmoid else answers

    def _used(self, stacked: Tensor, is_given: list[bool]) -> Tensor:
        """Return (batch, slots, 1), which is 0 for a modality that is missing or dropped, and else 1."""
        used = stacked.new_tensor(is_given).expand(stacked.shape[0], -1)
        if self.training and self.optional_slots:
            draws = torch.rand_like(used)
            is_spared = draws == draws.amax(dim=1, keepdim=True)  # a row keeps at least one
            used = used.masked_fill((draws < self.drop_modality) & ~is_spared, 0)
        return used[..., None]

    def _read(self, batch: Batch, slot: str) -> Tensor:
        if f"{slot}_length" in batch:
            return self.readers[slot](batch[slot].flatten(2), frame_mask(batch, slot))
        x = batch[slot].flatten(1)[:, None]  # a vector is a sequence of one frame
        return self.readers[slot](x, torch.ones_like(x[..., 0], dtype=torch.bool))

    def training_step(self, batch: Batch, index: int) -> Tensor:
        losses = torch.stack([self.task.loss(answer, batch) for answer in self.answers(batch)])
        self.record(losses[0])
        return losses.sum()

    def configure_optimizers(self) -> Any:
        slow = [reader for reader in self.readers.values() if isinstance(reader, Bert)]
        return self.optimizer_for(self, rates=dict.fromkeys(slow, self.bert_lr))
