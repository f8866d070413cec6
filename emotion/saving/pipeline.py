"""A trained model as torch modules: from feature values to predictions, and from a waveform to them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from emotion.errors import EmotionError
from emotion.features.base import AudioFeature
from emotion.features.padding import moved
from emotion.features.preprocessor import Preprocessor
from emotion.features.table import join
from emotion.features.waveform import normalise_level
from emotion.models.base import Model


class Head(nn.Module):
    """It is all that training fits: the scaling, the network and the calibration."""

    def __init__(self, preprocessor: Preprocessor, model: Model) -> None:
        super().__init__()
        self.preprocessor, self.model = preprocessor, model

    def forward(self, values: dict[str, list[Tensor]]) -> Tensor:
        """Predict from each slot's values, which are listed by utterance."""
        batch = moved(self.preprocessor(values), self.model.device)
        return self.model.task.decode(self.model(batch))


class Pipeline(nn.Module):
    """It turns a waveform of (1, samples) into the mean prediction of its heads, and can be traced.

    Training and `predict` run the same modules, with a table of cached values between the transforms and the heads.
    """

    def __init__(self, heads: Sequence[Head], raw: bool) -> None:
        super().__init__()
        self.raw = raw
        self.heads = nn.ModuleList(heads)
        self.slots = [head.preprocessor.slots for head in heads]
        self.transforms = nn.ModuleDict()  # by key, so that the heads share them
        for feature in (feature for head in heads for feature in head.preprocessor.features):
            if not isinstance(feature, AudioFeature):
                name = feature.registered_name
                raise EmotionError(f"The feature {name} cannot be exported: it is not a torch module on a waveform.")
            if feature.key not in self.transforms:
                self.transforms[feature.key] = feature.transform

    def forward(self, waveform: Tensor) -> Tensor:
        samples = waveform[0] if self.raw else normalise_level(waveform[0])
        outputs = {key: transform(samples) for key, transform in self.transforms.items()}
        predictions = []
        for head, slots in zip(self.heads, self.slots, strict=True):
            values = {slot: [join(slot, own, [outputs[f.key] for f in own])] for slot, own in slots.items()}
            predictions.append(head(values))
        return torch.stack(predictions).mean(dim=0)
