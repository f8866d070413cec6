"""MTCNN, the face detector, with the networks and weights of facenet-pytorch."""

from importlib.resources import files

import numpy as np
import torch
from torch import Tensor, nn

from emotion.devices.seeds import own_random_numbers

THRESHOLDS = (0.6, 0.7, 0.7)  # of the three networks
PYRAMID_STEP = 0.709
SURE = 0.9  # the last network's probability


class FaceDetector:
    """It stands in for the package's own class, which cannot load its weights under torch's safe default."""

    def __init__(self, smallest: int, device: torch.device) -> None:
        from facenet_pytorch import ONet, PNet, RNet

        self.smallest, self.device = smallest, device
        self.networks = [_trained(kind).to(device) for kind in (PNet, RNet, ONet)]

    @torch.no_grad()
    def __call__(self, picture: Tensor) -> np.ndarray:
        """Return the faces in (height, width, 3) as rows of left, top, right and bottom, the largest first."""
        from facenet_pytorch.models.utils.detect_face import detect_face

        found, _ = detect_face(picture, self.smallest, *self.networks, THRESHOLDS, PYRAMID_STEP, self.device)
        faces = np.array(found[0], dtype=float).reshape(-1, 5)
        boxes = faces[faces[:, 4] >= SURE, :4]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        return boxes[areas.argsort()[::-1]]


def _trained(kind: type[nn.Module]) -> nn.Module:
    with own_random_numbers():
        network = kind(pretrained=False)
    # The file is in torch's old format, which only pickle reads. It comes with the package, as its code does.
    with files("facenet_pytorch").joinpath("data", f"{kind.__name__.lower()}.pt").open("rb") as file:
        network.load_state_dict(torch.load(file, weights_only=False))
    return network
