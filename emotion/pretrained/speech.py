"""Speech encoders, cut to the layers needed and run on a clip's own length.

State 0 is the embedded input, and state n is the output of layer n, as in transformers' `hidden_states`.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad
from torch.nn.utils import parametrize
from torch.nn.utils.rnn import pad_sequence

from emotion.devices.seeds import own_random_numbers
from emotion.errors import require
from emotion.media.audio import SAMPLE_RATE
from emotion.pretrained.checkpoint import Checkpoint
from emotion.pretrained.spectrum import PowerSpectrum, convolved_power, fourier_kernel

FRAME, HOP = 400, 160  # samples
CHECKED_SAMPLES = 20 * HOP


class Encoder(nn.Module):
    depth_key: ClassVar[str]  # in its config.json
    useful_depth: ClassVar[float]  # the share of layers to run: the top ones serve words, not how they are said
    fewest_samples: ClassVar[int] = FRAME
    holds_in_int8: ClassVar[bool] = False  # whether its scores were measured to

    front: nn.Module  # from waveforms to what the network reads; it always runs in full precision
    layers: nn.ModuleList

    def __init__(self, checkpoint: Checkpoint, layers: int) -> None:
        super().__init__()

    @property
    def device(self) -> torch.device:
        return next(self.layers.parameters()).device

    def cast(self, dtype: torch.dtype) -> Self:
        for part in self.children():
            if part is not self.front:
                part.to(dtype)
        return self

    def embed(self, waveforms: Tensor) -> Tensor:
        """Turn (batch, samples) without padding into state 0, which is (batch, frames, width)."""
        raise NotImplementedError

    @torch.no_grad()
    def require_as_stock(self, stock: Callable[[Tensor], Any], name: str) -> None:
        """Compare a short run with transformers' own, since we call inner layers that any release of it may change."""
        waveform = torch.randn(1, CHECKED_SAMPLES, generator=torch.Generator().manual_seed(0)) / 10
        try:
            ours = list(islice(self.states(self.embed(waveform)), min(2, len(self.layers))))  # its last may be normed
            with own_random_numbers():  # it draws for layer drop even when it is not training
                theirs = stock(self.front(waveform)).hidden_states
            is_same = all(torch.allclose(a, b, rtol=1e-2, atol=1e-2) for a, b in zip(ours, theirs, strict=False))
        except (TypeError, ValueError, AttributeError, LookupError, RuntimeError):
            is_same = False
        changed = f"transformers {version('transformers')} runs {name} in a way that this release does not know."
        require(is_same, f"{changed} Upgrade emotion, or install an earlier transformers.")

    def embed_each(self, waveforms: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Embed clips one by one, since padding would change them. Return them padded, with their lengths."""
        clips = [self.embed(waveform[None].to(self.device))[0] for waveform in waveforms]
        return pad_sequence(clips, batch_first=True), torch.tensor([len(clip) for clip in clips])

    def states(self, hidden: Tensor, mask: Tensor | None = None, first: int = 0) -> Iterator[Tensor]:
        """Yield state `first`, which is given, and those after it. `mask` is (batch, frames), true on real frames."""
        yield hidden
        for layer in self.layers[first:]:
            hidden = self.run(layer, hidden, mask)
            yield hidden

    def run(self, layer: nn.Module, hidden: Tensor, mask: Tensor | None) -> Tensor:
        return layer(hidden, attention_mask=None if mask is None else mask[:, None, None])


class WhisperMel(nn.Module):
    def __init__(self, bands: int) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__()
        self.spectrum = PowerSpectrum(FRAME, HOP, torch.hann_window(FRAME))
        bank = mel_filter_bank(FRAME // 2 + 1, bands, 0, 8000, SAMPLE_RATE, norm="slaney", mel_scale="slaney")
        self.filters = nn.Buffer(torch.from_numpy(bank.T).float(), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        return _within_range(self._log_mel(reflect(waveforms)))

    def of_reflected(self, waveforms: Tensor, is_real: Tensor) -> Tensor:
        """Do the same for a padded batch of reflected clips, with zeros in the frames that are not real."""
        return _within_range(self._log_mel(waveforms).masked_fill(~is_real, -10)).masked_fill(~is_real, 0)

    def _log_mel(self, reflected: Tensor) -> Tensor:
        return (self.filters @ self.spectrum(reflected)[..., :-1]).clamp(min=1e-10).log10()


def reflect(waveforms: Tensor) -> Tensor:
    return pad(waveforms, (FRAME // 2, FRAME // 2), mode="reflect")


def _within_range(mel: Tensor) -> Tensor:
    floor = mel.amax(dim=(1, 2), keepdim=True) - 8
    return (torch.maximum(mel, floor) + 4) / 4


class Whisper(Encoder):
    depth_key, useful_depth = "encoder_layers", 2 / 3
    holds_in_int8 = True

    def __init__(self, checkpoint: Checkpoint, layers: int) -> None:
        super().__init__(checkpoint, layers)
        stock = checkpoint.load("WhisperModel", "encoder.", encoder_layers=layers, decoder_layers=0).encoder
        self.front = WhisperMel(stock.num_mel_bins)
        self.conv1, self.conv2 = stock.conv1, stock.conv2
        self.positions, self.layers = stock.embed_positions, stock.layers
        # The stock encoder insists on as many frames as it has positions.
        stock.config.max_source_positions = frames = CHECKED_SAMPLES // HOP // 2
        stock.embed_positions = nn.Embedding.from_pretrained(self.positions.weight[:frames])
        self.require_as_stock(partial(stock, output_hidden_states=True), checkpoint.name)

    def embed_each(self, waveforms: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Embed all clips at once. Padding is set to zero before each convolution, as a lone clip's is."""
        lengths = torch.tensor([len(waveform) // HOP for waveform in waveforms])
        reflected = pad_sequence([reflect(waveform[None])[0] for waveform in waveforms], batch_first=True)
        is_real = (torch.arange(int(lengths.max())) < lengths[:, None])[:, None].to(self.device)
        front: Any = self.front
        mel = front.of_reflected(reflected.to(self.device), is_real).to(self.conv1.weight.dtype)
        hidden = gelu(self.conv2(gelu(self.conv1(mel)).masked_fill(~is_real, 0))).transpose(1, 2)
        return hidden + self.positions.weight[: hidden.shape[1]], (lengths + 1) // 2

    def embed(self, waveforms: Tensor) -> Tensor:
        mel = self.front(waveforms).to(self.conv1.weight.dtype)
        hidden = gelu(self.conv2(gelu(self.conv1(mel)))).transpose(1, 2)
        return hidden + self.positions.weight[: hidden.shape[1]]


class Standardise(nn.Module):
    def forward(self, waveforms: Tensor) -> Tensor:
        centred = waveforms - waveforms.mean(dim=1, keepdim=True)
        return centred / (centred.square().mean(dim=1, keepdim=True) + 1e-7).sqrt()


class Wav2Vec2(Encoder):
    depth_key, useful_depth = "num_hidden_layers", 1 / 2
    architecture = "Wav2Vec2Model"

    def __init__(self, checkpoint: Checkpoint, layers: int) -> None:
        super().__init__(checkpoint, layers)
        stock = checkpoint.load(self.architecture, num_hidden_layers=layers)
        self.front = Standardise() if checkpoint.preprocessor.get("do_normalize", True) else nn.Identity()
        self.convolutions, self.projection = stock.feature_extractor, stock.feature_projection
        self.positions, self.layers = stock.encoder.pos_conv_embed, stock.encoder.layers
        self.norm = nn.Identity() if stock.config.do_stable_layer_norm else stock.encoder.layer_norm
        if parametrize.is_parametrized(self.positions.conv):  # or its weight is renormalised for every clip
            parametrize.remove_parametrizations(self.positions.conv, "weight")
            self.positions.conv.weight = nn.Parameter(self.positions.conv.weight, requires_grad=False)
        self.require_as_stock(partial(stock, output_hidden_states=True), checkpoint.name)

    def embed(self, waveforms: Tensor) -> Tensor:
        waveforms = self.front(waveforms).to(self.positions.conv.weight.dtype)
        hidden = self.projection(self.convolutions(waveforms).transpose(1, 2))
        hidden = hidden[0] if isinstance(hidden, tuple) else hidden  # HuBERT's projection gives no tuple
        return self.norm(hidden + self.positions(hidden))


class HuBERT(Wav2Vec2):
    architecture = "HubertModel"


class WavLM(Wav2Vec2):
    architecture = "WavLMModel"

    def states(self, hidden: Tensor, mask: Tensor | None = None, first: int = 0) -> Iterator[Tensor]:
        yield hidden
        batch, frames = hidden.shape[:2]
        attention: Any = self.layers[0].attention  # every layer shares its relative position bias
        bias = attention.compute_bias(frames, frames).repeat(batch, 1, 1)
        for layer in self.layers[first:]:
            # With a mask, transformers' own call makes torch warn of its type.
            with nullcontext() if mask is None else warnings.catch_warnings(action="ignore"):
                hidden = layer(hidden, attention_mask=mask, position_bias=bias)[0]
            yield hidden


class KaldiMel(nn.Module):
    """It gives Kaldi's 80 log-mel bands, each standardised over the clip, with two frames joined into one."""

    def __init__(self) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__()
        # Removing a frame's mean, pre-emphasis and the window are all linear, so they fold into the transform.
        centred = torch.eye(FRAME, dtype=torch.float64) - 1 / FRAME
        emphasised = centred - 0.97 * torch.cat([centred[:, :1], centred[:, :-1]], dim=1)
        povey = torch.hann_window(FRAME, periodic=False, dtype=torch.float64) ** 0.85
        self.kernel = nn.Buffer(fourier_kernel(emphasised * povey * 2**15, 512), persistent=False)
        bank = mel_filter_bank(257, 80, 20, 8000, SAMPLE_RATE, mel_scale="kaldi", triangularize_in_mel_space=True)
        self.filters = nn.Buffer(torch.from_numpy(bank.T).float(), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        power = convolved_power(waveforms, self.kernel, HOP)
        mel = (self.filters @ power).clamp(min=torch.finfo(torch.float32).eps).log().transpose(1, 2)
        mel = (mel - mel.mean(dim=1, keepdim=True)) / (mel.var(dim=1, keepdim=True) + 1e-7).sqrt()
        return mel[:, : mel.shape[1] // 2 * 2].reshape(mel.shape[0], -1, 160)


class Wav2Vec2Bert(Encoder):
    depth_key, useful_depth = "num_hidden_layers", 1 / 4
    fewest_samples = FRAME + HOP

    def __init__(self, checkpoint: Checkpoint, layers: int) -> None:
        super().__init__(checkpoint, layers)
        stock = checkpoint.load("Wav2Vec2BertModel", num_hidden_layers=layers, add_adapter=False)
        require(stock.config.position_embeddings_type == "relative_key", f"{checkpoint.name} is not as w2v-BERT 2.0.")
        self.front, self.projection, self.layers = KaldiMel(), stock.feature_projection, stock.encoder.layers
        self.require_as_stock(partial(stock, output_hidden_states=True), checkpoint.name)

    def embed(self, waveforms: Tensor) -> Tensor:
        return self.projection(self.front(waveforms).to(self.projection.projection.weight.dtype))[0]

    def run(self, layer: nn.Module, hidden: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            return layer(hidden)
        bias = torch.zeros_like(hidden[..., 0]).masked_fill(~mask, torch.finfo(hidden.dtype).min)
        return layer(hidden, attention_mask=bias[:, None, None], conv_attention_mask=mask)


FAMILIES: dict[str, type[Encoder]] = {
    "whisper": Whisper,
    "wav2vec2-bert": Wav2Vec2Bert,
    "wav2vec2": Wav2Vec2,
    "hubert": HuBERT,
    "wavlm": WavLM,
}


def family(checkpoint: Checkpoint) -> type[Encoder]:
    kind = checkpoint.settings("config.json").get("model_type")
    require(kind in FAMILIES, f"{checkpoint.name} is a '{kind}' model, not one of {', '.join(FAMILIES)}.")
    return FAMILIES[str(kind)]
