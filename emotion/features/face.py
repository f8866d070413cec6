"""A face's embedding in sampled video frames: MTCNN finds it, and a pretrained image encoder reads the crop."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from emotion.devices.threads import on_all_cores
from emotion.errors import Absent, EmotionError, require
from emotion.features.pretrained import Pretrained
from emotion.media.video import pictures
from emotion.pretrained.mtcnn import FaceDetector
from emotion.utterance import Utterance

SEARCH_PIXELS = 240  # the picture's shorter side while faces are looked for
MARGIN = 1.15


@dataclass
class FaceEmbedding(Pretrained):
    """It gives (frames, width) of one face. Frames without it are left out."""

    encoder: str = "facebook/dinov2-small"
    rate: float = 3.0  # frames a second
    max_frames: int = 48
    size: int = 112  # pixels a side
    smallest: float = 0.1  # of a face, as a share of the picture's shorter side
    follow: bool = True  # one person throughout, in place of each frame's largest face

    source: ClassVar = "video"

    def __post_init__(self) -> None:
        require(self.rate > 0 and self.max_frames >= 1, "rate and max_frames must be positive.")
        require(32 <= self.size <= 1024 and 0.02 <= self.smallest < 1, "size is 32 to 1024, and smallest 0.02 to 1.")

    @property
    def sequence(self) -> bool:
        return True

    @cached_property
    def detector(self) -> FaceDetector:
        return FaceDetector(round(SEARCH_PIXELS / 10), self.device)

    def build(self) -> Any:
        network = self.checkpoint.load("AutoModel")
        network = getattr(network, "vision_model", network)
        require("pixel_values" in inspect.signature(network.forward).parameters, f"{self.encoder} reads no images.")
        return network

    def extract(self, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        # They are loaded once, before the threads.
        network, detector, settings = self.network, self.detector, self.checkpoint.preprocessor
        return on_all_cores(lambda u: self._encode(network, self.crops(u, detector), settings), utterances)

    def crops(self, utterance: Utterance, detector: FaceDetector) -> Tensor:
        """Cut the face out of the frames, as (frames, 3, size, size) from 0 to 1."""
        assert utterance.video is not None
        frames = pictures(utterance.video, utterance.start, utterance.end, self.rate, self.max_frames)
        sightings = [self._sightings(frame, detector) for frame in frames]
        if not any(sightings):
            raise Absent("no face was found in the video")
        faces = follow_one(sightings) if self.follow else [seen[0] for seen in sightings if seen]
        return torch.cat([face.crop for face in faces]) / 255

    def _sightings(self, frame: np.ndarray, detector: FaceDetector) -> list["Sighting"]:
        """Find the faces in a picture, the largest first."""
        picture = torch.from_numpy(frame).permute(2, 0, 1)[None]
        zoom = SEARCH_PIXELS / 10 / self.smallest / min(frame.shape[:2])
        small = interpolate(picture, scale_factor=zoom, mode="bilinear", antialias=True)
        sightings = []
        for box in detector(small[0].permute(1, 2, 0)):
            low, high = (box / zoom).reshape(2, 2)
            centre, side = (low + high) / 2, (high - low).max() * MARGIN
            left, top = (centre - side / 2).clip(0).astype(int)
            right, bottom = (centre + side / 2).astype(int)
            face = picture[..., top:bottom, left:right].float()
            crop = interpolate(face, (self.size, self.size), mode="bilinear", antialias=True)
            sightings.append(Sighting(centre, side, crop))
        return sightings

    def _encode(self, network: Any, crops: Tensor, settings: dict[str, Any]) -> Tensor:
        mean, deviation = (torch.tensor(settings.get(key, 0.5)).view(-1, 1, 1) for key in ("image_mean", "image_std"))
        has_fixed_size = "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
        resizing = {"interpolate_pos_encoding": True} if has_fixed_size else {}
        pixels = ((crops - mean) / deviation).to(self.device, self.dtype)
        states = network(pixel_values=pixels, **resizing).last_hidden_state.float()
        return (states.mean(dim=(2, 3)) if states.ndim == 4 else states.mean(dim=1)).cpu()


class Sighting(NamedTuple):
    centre: np.ndarray
    side: float  # pixels
    crop: Tensor


def follow_one(frames: list[list[Sighting]]) -> list[Sighting]:
    """Link the faces from frame to frame by their places, and return the person who fills the most of the video."""
    people: list[list[Sighting]] = []
    for seen in frames:
        free = list(range(len(people)))
        for face in seen:
            distances = {n: np.linalg.norm(face.centre - people[n][-1].centre) / face.side for n in free}
            nearest = min(distances, key=distances.__getitem__, default=None)
            # Someone who has always been alone in view is that person wherever they move.
            if nearest is not None and (distances[nearest] < 1 or len(people) == len(seen) == 1):
                people[nearest].append(face)
                free.remove(nearest)
            else:
                people.append([face])
    return max(people, key=lambda person: sum(face.side for face in person))
