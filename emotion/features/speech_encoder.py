"""The hidden states of a pretrained speech encoder: Whisper, w2v-BERT 2.0, wav2vec 2.0, HuBERT or WavLM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from emotion.devices.hardware import has_fast_bf16
from emotion.devices.threads import on_all_cores
from emotion.errors import EmotionError, require
from emotion.features.base import AudioFeature
from emotion.features.padding import batches_by_length, length_mask
from emotion.features.pretrained import LOADING, Pretrained
from emotion.features.waveform import trim_silence
from emotion.media.audio import SAMPLE_RATE, load_audio
from emotion.pretrained.speech import Encoder, family
from emotion.runtime.progress import notify
from emotion.runtime.sessions import open_session
from emotion.storage import cache
from emotion.storage.files import digest
from emotion.utterance import Utterance

WINDOW = 30 * SAMPLE_RATE  # Whisper's limit; attention also grows with the square of the length
GPU_BATCH = 16 * WINDOW  # padded samples


class Encoded(nn.Module):
    """From a waveform to what `keep` makes of the encoder's states. A long one is cut into equal windows."""

    def __init__(self, encoder: Encoder, trim: bool) -> None:
        super().__init__()
        self.encoder, self.trim = encoder, trim

    def forward(self, waveform: Tensor) -> Tensor:
        waveform = self.prepared(waveform)
        count = (waveform.shape[0] + WINDOW - 1) // WINDOW
        windows = waveform[: waveform.shape[0] // count * count].reshape(count, -1)
        states = self.encoder.states(self.encoder.embed(windows.to(self.encoder.device)))
        return self.keep(state.flatten(0, 1) for state in states)

    def prepared(self, waveform: Tensor) -> Tensor:
        if self.trim:
            waveform = trim_silence(waveform)
        missing = torch.as_tensor(self.encoder.fewest_samples - waveform.shape[0]).clamp(min=0)
        return torch.cat([waveform, waveform.new_zeros(self.encoder.fewest_samples)[:missing]])

    def together(self, waveforms: list[Tensor]) -> list[Tensor]:
        """Encode prepared clips of one window each as a masked batch, which keeps a GPU busy."""
        hidden, lengths = self.encoder.embed_each(waveforms)
        states = self.encoder.states(hidden, length_mask(lengths.to(hidden.device), hidden.shape[1]))
        return self.keep_each(states, lengths)

    def keep(self, states: Iterator[Tensor]) -> Tensor:
        """Reduce one clip's states, each (frames, width)."""
        raise NotImplementedError

    def keep_each(self, states: Iterator[Tensor], lengths: Tensor) -> list[Tensor]:
        """Do the same for padded states, each (batch, frames, width)."""
        raise NotImplementedError


class Pooled(Encoded):
    def keep(self, states: Iterator[Tensor]) -> Tensor:
        floats = (state.float() for state in states)
        return torch.stack([_mean_and_deviation(state.mean(dim=0), state.square().mean(dim=0)) for state in floats])

    def keep_each(self, states: Iterator[Tensor], lengths: Tensor) -> list[Tensor]:
        pooled = []
        for state in states:
            counts = lengths.to(state.device)
            real = state.float().masked_fill(~length_mask(counts, state.shape[1])[..., None], 0)
            pooled.append(_mean_and_deviation(real.sum(1) / counts[:, None], real.square().sum(1) / counts[:, None]))
        return [clip.clone() for clip in torch.stack(pooled, dim=1).cpu()]


def _mean_and_deviation(mean: Tensor, mean_square: Tensor) -> Tensor:
    return torch.cat([mean, (mean_square - mean.square()).clamp(min=0).sqrt()], dim=-1)


class OneState(Encoded):
    def __init__(self, encoder: Encoder, trim: bool, number: int) -> None:
        super().__init__(encoder, trim)
        self.number = number

    def keep(self, states: Iterator[Tensor]) -> Tensor:
        return next(islice(states, self.number, None)).float()

    def keep_each(self, states: Iterator[Tensor], lengths: Tensor) -> list[Tensor]:
        clips = self.keep(states).cpu()
        return [clip[:length].clone() for clip, length in zip(clips, lengths.tolist(), strict=True)]


class OneClip(nn.Sequential):
    """It takes a waveform as an exported graph does, with a batch axis of one."""

    def forward(self, waveform: Tensor) -> Tensor:
        return super().forward(waveform[0])


@dataclass
class SpeechEncoder(Pretrained, AudioFeature):
    """It gives (layers + 1, 2 * width): the mean and deviation over time of every state."""

    encoder: str = "openai/whisper-small"
    layers: int | None = None
    trim: bool = False

    @cached_property
    def depth(self) -> int:
        """How many layers are run."""
        kind = family(self.checkpoint)
        full = self.checkpoint.settings("config.json")[kind.depth_key]
        depth = math.ceil(full * kind.useful_depth) if self.layers is None else self.layers
        require(1 <= depth <= full, f"{self.encoder} has layers 1 to {full}, not {depth}.")
        return depth

    def build(self) -> Encoder:
        return family(self.checkpoint)(self.checkpoint, self.depth)

    def placed(self, network: Encoder) -> Encoder:
        return network.cast(self.dtype).to(self.device)

    def build_transform(self) -> Encoded:
        return Pooled(self.network, self.trim)

    def extract(self, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        if self.is_int8:
            with LOADING:
                session = self._int8_session
            return on_all_cores(partial(_run, session), utterances)
        transform: Any = self.transform
        if self.device.type == "cpu":  # a clip to a core is as fast as batches, and no rounding depends on neighbours
            return on_all_cores(lambda utterance: transform(_waveform(utterance)), utterances)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # or "32" would convolve with 19 bits
            return iter(encode_in_batches(transform, utterances))

    @property
    def is_int8(self) -> bool:
        if self.sequence:  # a model goes on from the frames with the same layers in floats
            return False
        if self.precision != "auto":
            return self.precision == "int8"
        is_measured = family(self.checkpoint).holds_in_int8 and not self.checkpoint.is_local
        return is_measured and self.device.type == "cpu" and not has_fast_bf16(self.device)

    @cached_property
    def _int8_session(self) -> Any:
        def make() -> bytes:
            from emotion.pretrained.graphs import quantised, traced

            notify(f"Converting {self.encoder} to int8, once.")
            return quantised(traced(OneClip(Pooled(self.build(), self.trim)), "values")).SerializeToString()

        return open_session(cache.remembered(cache.feature_folder(self.key) / digest("graph"), make))

    def variant(self) -> str:
        return "int8" if self.is_int8 else super().variant()

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"layers": self.depth}


@dataclass
class SpeechFrames(SpeechEncoder):
    """It gives (frames, width), 50 a second: the state below the top layers, which a model may go on to tune."""

    top_layers: int = 2

    standardise: ClassVar = False

    def __post_init__(self) -> None:
        require(0 <= self.top_layers <= self.depth, f"top_layers must be from 0 to the {self.depth} layers in use.")

    @property
    def sequence(self) -> bool:
        return True

    def build_transform(self) -> Encoded:
        return OneState(self.network, self.trim, self.depth - self.top_layers)


@torch.no_grad()
def encode_in_batches(transform: Encoded, utterances: Sequence[Utterance]) -> list[Tensor | EmotionError]:
    """Encode the clips of one window in batches of similar lengths, and each longer one alone."""
    results = list(on_all_cores(lambda utterance: transform.prepared(_waveform(utterance)), utterances))
    clips = {row: clip for row, clip in enumerate(results) if isinstance(clip, Tensor)}
    short = [row for row, clip in clips.items() if len(clip) <= WINDOW]
    for rows in batches_by_length(short, torch.tensor([len(clips[row]) for row in short]), GPU_BATCH):
        for row, values in zip(rows, transform.together([clips[row] for row in rows]), strict=True):
            results[row] = values
    for row in clips.keys() - set(short):
        results[row] = transform(clips[row]).cpu()
    return results


def _run(session: Any, utterance: Utterance) -> Tensor:
    (values,) = session.run(None, {"waveform": load_audio(utterance)[None]})
    return torch.from_numpy(values).clone()  # or it would hold on to the session's memory


def _waveform(utterance: Utterance) -> Tensor:
    return torch.from_numpy(load_audio(utterance))
