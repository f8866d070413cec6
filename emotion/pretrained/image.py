"""Image trunks: torchvision's AlexNet, or any of timm's."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from emotion.errors import EmotionError, require, unknown
from emotion.pretrained.hub import limit_hub_timeout


class Trunk(nn.Module):
    """It turns images into maps (batch, channels, height, width). `weights` is "pretrained", "random" or a file."""

    def __init__(self, name: str, stage: int, size: tuple[int, ...], dense: bool, weights: str = "random") -> None:
        super().__init__()
        require(weights in ("pretrained", "random") or Path(weights).is_file(), f"{weights} is not a file.")
        require(name == "alexnet" or not dense, "model.dense=true needs model.trunk=alexnet.")
        try:
            if name == "alexnet":
                self.network, self.channels = _alexnet(dense, weights)
            else:
                self.network, self.channels = _timm(name, stage, size, weights)
        except EmotionError:
            raise
        except Exception as error:  # the hubs' errors and the file formats' share no base class
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"
            raise EmotionError(
                f"Could not get {name} with {weights} weights ({cause}). Give model.weights=FILE, choose another "
                "model.trunk, or ask for an untrained start with model.weights=random."
            ) from error

    def forward(self, images: Tensor) -> Tensor:
        maps = self.network(images)
        maps = maps[0] if isinstance(maps, list) else maps
        if maps.ndim == 2:
            return maps[..., None, None]
        return maps if maps.shape[1] == self.channels else maps.movedim(3, 1)  # Swin puts channels last


def _alexnet(dense: bool, weights: str) -> tuple[nn.Module, int]:
    from torchvision.models import alexnet

    network = alexnet(weights="DEFAULT" if weights == "pretrained" else None)
    if weights not in ("pretrained", "random"):
        from timm.models import load_state_dict

        network.load_state_dict(load_state_dict(weights, weights_only=True))
    network.classifier = network.classifier[:-1]
    return (network, 4096) if dense else (network.features, 256)


def _timm(name: str, stage: int, size: tuple[int, ...], weights: str) -> tuple[nn.Module, int]:
    import timm

    if not timm.is_model(name):
        raise unknown("trunk", name, ["alexnet", *timm.list_models()])
    settings: dict[str, Any] = {"features_only": True, "out_indices": [stage]}
    if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        settings["img_size"] = tuple(size)
    if weights not in ("pretrained", "random"):
        settings["pretrained_cfg_overlay"] = {"file": weights}
    limit_hub_timeout()
    network: Any = timm.create_model(name, pretrained=weights != "random", **settings)
    return network.to(memory_format=torch.channels_last), network.feature_info.channels()[0]
