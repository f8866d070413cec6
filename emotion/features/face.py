"""A face's embedding in sampled video frames: MTCNN finds it, and a pretrained image encoder reads the crop."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from emotion.errors import Absent, EmotionError, require
from emotion.features.base import on_all_cores
from emotion.features.pretrained import Pretrained
from emotion.hardware import best_device
from emotion.utterance import Utterance
from emotion.video import pictures

SEARCH_PIXELS = 240  # the picture's shorter side while faces are looked for
SURE = 0.9  # MTCNN's probability
MARGIN = 1.15


@dataclass
class FaceEmbedding(Pretrained):
    """(frames, width) of the largest face. Frames without one are left out."""

    encoder: str = "facebook/dinov2-small"
    rate: float = 3.0  # frames a second
    max_frames: int = 48
    size: int = 112  # pixels a side
    smallest: float = 0.1  # of a face, as a share of the picture's shorter side

    source: ClassVar = "video"

    def __post_init__(self) -> None:
        require(self.rate > 0 and self.max_frames >= 1, "rate and max_frames must be positive.")
        require(32 <= self.size <= 1024 and 0.02 <= self.smallest < 1, "size is 32 to 1024, and smallest 0.02 to 1.")

    @property
    def sequence(self) -> bool:
        return True

    @cached_property
    def detector(self) -> Any:
        from facenet_pytorch import MTCNN

        with torch.random.fork_rng(devices=[]):
            return MTCNN(min_face_size=round(SEARCH_PIXELS / 10), select_largest=True, device=best_device())

    def build(self) -> Any:
        network = self.checkpoint.load("AutoModel")
        network = getattr(network, "vision_model", network)
        require("pixel_values" in inspect.signature(network.forward).parameters, f"{self.encoder} reads no images.")
        return network

    def extract(self, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        network, detector = self.network, self.detector  # loaded once, before the threads
        return on_all_cores(lambda utterance: self._encode(network, self.crops(utterance, detector)), utterances)

    def crops(self, utterance: Utterance, detector: Any) -> Tensor:
        """(frames, 3, size, size), from 0 to 1."""
        assert utterance.video is not None
        frames = pictures(utterance.video, utterance.start, utterance.end, self.rate, self.max_frames)
        crops = [crop for frame in frames if (crop := self._crop(frame, detector)) is not None]
        if not crops:
            raise Absent("no face was found in the video")
        return torch.cat(crops) / 255

    def _crop(self, frame: np.ndarray, detector: Any) -> Tensor | None:
        picture = torch.from_numpy(frame).permute(2, 0, 1)[None]
        zoom = SEARCH_PIXELS / 10 / self.smallest / min(frame.shape[:2])
        small = interpolate(picture, scale_factor=zoom, mode="bilinear", antialias=True)
        boxes, probabilities = detector.detect(small[0].permute(1, 2, 0))
        if boxes is None or not (sure := probabilities >= SURE).any():
            return None
        low, high = (boxes[sure][0].astype(float) / zoom).reshape(2, 2)
        half = (high - low).max() * MARGIN / 2
        left, top, right, bottom = (
            np.concatenate([(low + high) / 2 - half, (low + high) / 2 + half]).clip(0).astype(int)
        )
        return interpolate(
            picture[..., top:bottom, left:right].float(), (self.size,) * 2, mode="bilinear", antialias=True
        )

    def _encode(self, network: Any, crops: Tensor) -> Tensor:
        settings = self.checkpoint.settings("preprocessor_config.json")
        mean, deviation = (torch.tensor(settings.get(key, 0.5)).view(-1, 1, 1) for key in ("image_mean", "image_std"))
        any_size = {"interpolate_pos_encoding"} & inspect.signature(network.forward).parameters.keys()
        pixels = ((crops - mean) / deviation).to(best_device(), self.dtype)
        states = network(pixel_values=pixels, **dict.fromkeys(any_size, True)).last_hidden_state.float()
        return (states.mean(dim=(2, 3)) if states.ndim == 4 else states.mean(dim=1)).cpu()
