"""The hidden states of a pretrained speech encoder: Whisper, wav2vec 2.0, HuBERT or WavLM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from emotion.audio import MIN_SAMPLES, SAMPLE_RATE, load_audio, trim_silence
from emotion.errors import EmotionError, require
from emotion.features.base import on_all_cores
from emotion.features.inputs import batches_by_length
from emotion.features.pretrained import Pretrained
from emotion.hardware import best_device
from emotion.pretrained.speech import Encoder, family
from emotion.utterance import Utterance

WINDOW = 30 * SAMPLE_RATE  # Whisper's limit; attention also grows with the square of the length
CHUNK = 64  # clips decoded at a time
GPU_BATCH = 8 * WINDOW  # padded samples


@dataclass
class SpeechEncoder(Pretrained):
    """(layers + 1, 2 * width): the mean and deviation over time of every state."""

    encoder: str = "openai/whisper-small"
    layers: int | None = None
    trim: bool = True

    @cached_property
    def depth(self) -> int:
        kind = family(self.checkpoint)
        full = self.checkpoint.settings("config.json")[kind.depth_key]
        depth = math.ceil(full * kind.useful_depth) if self.layers is None else self.layers
        require(1 <= depth <= full, f"{self.encoder} has layers 1 to {full}, not {depth}.")
        return depth

    def build(self) -> Encoder:
        return family(self.checkpoint)(self.checkpoint, self.depth)

    def extract(self, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        network = self.network
        for first in range(0, len(utterances), CHUNK):
            clips = list(on_all_cores(self._windows, utterances[first : first + CHUNK]))
            windows = [window for clip in clips if isinstance(clip, list) for window in clip]
            if best_device() == "cuda":
                encoded = self.encode_padded(network, windows)
            else:  # a clip to a core: as fast as batches, and no rounding depends on the neighbours
                encoded = on_all_cores(lambda window: self._encode(network, [window])[0], windows)  # type: ignore[assignment]
            for clip in clips:
                yield self._join([next(encoded) for _ in clip]) if isinstance(clip, list) else clip
            list(encoded)  # lets the threads go

    def encode_padded(self, network: Encoder, windows: list[Tensor]) -> Iterator[Tensor]:
        """In masked batches of similar lengths."""
        lengths, found = torch.tensor([len(window) for window in windows]), dict[int, Tensor]()
        with torch.no_grad():
            for batch in batches_by_length(range(len(windows)), lengths, GPU_BATCH):
                found.update(zip(batch, self._encode(network, [windows[n] for n in batch]), strict=True))
        return (found[number] for number in range(len(windows)))

    def _windows(self, utterance: Utterance) -> list[Tensor]:
        samples = trim_silence(load_audio(utterance)) if self.trim else load_audio(utterance)
        samples = np.pad(samples, (0, max(0, MIN_SAMPLES - len(samples))))  # a sped-up copy can fall short
        return list(torch.from_numpy(samples).tensor_split(math.ceil(len(samples) / WINDOW)))

    def _encode(self, network: Encoder, windows: list[Tensor]) -> list[Tensor]:
        embedded = [network.embed(window) for window in windows]
        hidden, lengths = pad_sequence(embedded, batch_first=True), [len(frames) for frames in embedded]
        mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(hidden.device)
        return self._reduce(network.states(hidden, None if len(windows) == 1 else mask), lengths)

    def _reduce(self, states: Iterator[Tensor], lengths: list[int]) -> list[Tensor]:
        """What is kept of each window."""
        stacked = torch.stack(list(states), dim=1)
        clips = (clip[:, :length].float() for clip, length in zip(stacked, lengths, strict=True))
        return [torch.stack([clip.mean(1), clip.square().mean(1)]).cpu() for clip in clips]

    def _join(self, windows: list[Tensor]) -> Tensor:
        mean, square = torch.stack(windows).mean(dim=0)  # a clip's windows are equally long
        return torch.cat([mean, (square - mean.square()).clamp(min=0).sqrt()], dim=1)

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"layers": self.depth}


@dataclass
class SpeechFrames(SpeechEncoder):
    """(frames, width), 50 a second: the state below the top layers, which a model may go on to tune."""

    top_layers: int = 2

    standardise: ClassVar = False

    def __post_init__(self) -> None:
        require(0 <= self.top_layers <= self.depth, f"top_layers must be from 0 to the {self.depth} layers in use.")

    @property
    def sequence(self) -> bool:
        return True

    def _reduce(self, states: Iterator[Tensor], lengths: list[int]) -> list[Tensor]:
        state = next(islice(states, self.depth - self.top_layers, None))
        return [clip[:length].float().cpu() for clip, length in zip(state, lengths, strict=True)]

    def _join(self, windows: list[Tensor]) -> Tensor:
        return torch.cat(windows)
