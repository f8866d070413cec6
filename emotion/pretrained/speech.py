"""Speech encoders, cut to the layers needed and run on a clip's own length.

State 0 is the embedded input, and state n is the output of layer n, as in transformers' `hidden_states`.
"""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch.nn.utils import parametrize

from emotion.audio import SAMPLE_RATE
from emotion.errors import require
from emotion.pretrained.checkpoint import Checkpoint


class Encoder(nn.Module):
    depth_key: ClassVar[str]
    useful_depth: ClassVar[float]  # the share of layers to run: the top ones serve words, not how they are said
    layers: nn.ModuleList

    def embed(self, waveform: Tensor) -> Tensor:
        """(frames, width) for one clip. Clips go alone here because padding would change the result."""
        raise NotImplementedError

    def states(self, hidden: Tensor, mask: Tensor | None = None, first: int = 0) -> Iterator[Tensor]:
        """From the batch of state `first` onward. `mask` is (batch, frames), true on real frames."""
        yield hidden
        for layer in self.layers[first:]:
            yield (hidden := layer(hidden, attention_mask=None if mask is None else mask[:, None, None]))


class Whisper(Encoder):
    depth_key, useful_depth = "encoder_layers", 2 / 3

    def __init__(self, checkpoint: Checkpoint, layers: int) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__()
        stock = checkpoint.load("WhisperModel", "encoder.", encoder_layers=layers, decoder_layers=0).encoder
        self.conv1, self.conv2, self.positions, self.layers = (
            stock.conv1,
            stock.conv2,
            stock.embed_positions,
            stock.layers,
        )
        bank = mel_filter_bank(201, stock.num_mel_bins, 0, 8000, SAMPLE_RATE, norm="slaney", mel_scale="slaney")
        self.filters = torch.from_numpy(bank.T).float()  # not a buffer, so that it stays in fp32

    def embed(self, waveform: Tensor) -> Tensor:
        spectrum = torch.stft(waveform, 400, 160, window=torch.hann_window(400), return_complex=True)[:, :-1]
        mel = (self.filters @ (spectrum.real.square() + spectrum.imag.square())).clamp(min=1e-10).log10()
        mel = (mel.clamp(min=mel.max() - 8) + 4) / 4
        hidden = gelu(self.conv2(gelu(self.conv1(mel.to(self.conv1.weight))))).T
        return hidden + self.positions.weight[: len(hidden)]


class Wav2Vec2(Encoder):
    depth_key, useful_depth = "num_hidden_layers", 1 / 2
    architecture = "Wav2Vec2Model"

    def __init__(self, checkpoint: Checkpoint, layers: int) -> None:
        super().__init__()
        stock = checkpoint.load(self.architecture, num_hidden_layers=layers)
        self.normalise = checkpoint.settings("preprocessor_config.json").get("do_normalize", True)
        self.convolutions, self.projection = stock.feature_extractor, stock.feature_projection
        self.positions, self.layers = stock.encoder.pos_conv_embed, stock.encoder.layers
        self.norm = nn.Identity() if stock.config.do_stable_layer_norm else stock.encoder.layer_norm
        if parametrize.is_parametrized(self.positions.conv):  # or its weight is renormalised for every clip
            parametrize.remove_parametrizations(self.positions.conv, "weight")
            self.positions.conv.weight = nn.Parameter(self.positions.conv.weight, requires_grad=False)

    def embed(self, waveform: Tensor) -> Tensor:
        if self.normalise:
            waveform = (waveform - waveform.mean()) / (waveform.var(correction=0) + 1e-7).sqrt()
        hidden = self.projection(self.convolutions(waveform[None].to(self.positions.conv.weight)).mT)
        hidden = hidden[0] if isinstance(hidden, tuple) else hidden  # HuBERT's projection gives no tuple
        return self.norm(hidden + self.positions(hidden))[0]


class HuBERT(Wav2Vec2):
    architecture = "HubertModel"


class WavLM(Wav2Vec2):
    architecture = "WavLMModel"

    def states(self, hidden: Tensor, mask: Tensor | None = None, first: int = 0) -> Iterator[Tensor]:
        yield hidden
        warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")  # transformers' own call
        attention: Any = self.layers[0].attention  # every layer shares its relative position bias
        bias = attention.compute_bias(hidden.shape[1], hidden.shape[1]).repeat(len(hidden), 1, 1)
        for layer in self.layers[first:]:
            yield (hidden := layer(hidden, attention_mask=mask, position_bias=bias)[0])


FAMILIES: dict[str, Any] = {"whisper": Whisper, "wav2vec2": Wav2Vec2, "hubert": HuBERT, "wavlm": WavLM}


def family(checkpoint: Checkpoint) -> Any:
    kind = checkpoint.settings("config.json").get("model_type")
    require(kind in FAMILIES, f"{checkpoint.name} is a '{kind}' model, not one of {', '.join(FAMILIES)}.")
    return FAMILIES[str(kind)]
