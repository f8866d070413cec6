"""Mapping between an utterance's acoustic and articulatory vectors. "Forward" is toward the acoustic one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from emotion.corpora.base import Corpus
from emotion.errors import require
from emotion.features.inputs import Batch, Inputs
from emotion.options import TrainOptions
from emotion.tasks.base import Columns, Examples, Scores, Task
from emotion.tasks.ridge import validated_ridge
from emotion.utterance import Utterance

SIDES = ("acoustic", "articulatory")


@dataclass
class Conversion(Task):
    """A prediction joins both sides in their own units, with NaN for a side that had no input to come from."""

    names: dict[str, list[str]]  # of each side's values
    mean: list[float]
    scale: list[float]

    titles: ClassVar = {
        "forward_mae": "to acoustic\nMAE",
        "forward_rmse": "RMSE",
        "inverse_mae": "to articulatory\nMAE",
        "inverse_rmse": "RMSE",
        "inverse_mae_mm": "MAE, mm",
        "inverse_rmse_mm": "RMSE, mm",
    }
    unit = "standardised"
    example = "PATH/TO/STEM-E2VA"
    any_slot = True

    @classmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], inputs: Inputs, options: TrainOptions) -> Self:
        require(not inputs.altered, "A converter answers in the features' own units: drop data.enroll and data.pca.")
        names = {}
        for side in SIDES:
            size, *others = inputs.shapes[side]
            require(size and not others, f"inputs.{side} must be one flat vector per utterance.")
            known = [name for feature in inputs.slots[side] for name in feature.names()]
            names[side] = known if len(set(known)) == size == len(known) else [str(n) for n in range(size or 0)]
        mean, scale = (torch.cat([inputs.state[f"{side}.{key}"] for side in SIDES]) for key in ("mean", "scale"))
        return cls(names, mean.tolist(), scale.tolist())

    @property
    def outputs(self) -> int:
        return len(self.mean)

    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        return {}

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return (outputs - _joined(batch)).abs().mean()

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs.float().cpu() * torch.tensor(self.scale) + torch.tensor(self.mean)

    def truth(self, batch: Batch) -> Tensor:
        return self.decode(_joined(batch))

    def split(self, values: Tensor) -> dict[str, Tensor]:
        return dict(zip(SIDES, values.split([len(self.names[side]) for side in SIDES], dim=-1), strict=True))

    def monitor(self, predictions: Tensor, truth: Tensor) -> dict[str, float]:
        errors = self._errors(predictions, truth)
        forward, inverse = (float(errors[name].abs().mean()) for name in ("forward_{}", "inverse_{}"))
        return {"error": (forward + inverse) / 2, "forward_mae": forward, "inverse_mae": inverse}

    def columns(self, predictions: Tensor, truth: Tensor) -> Columns:
        columns = {}
        for name, errors in self._errors(predictions, truth).items():
            columns[name.format("mae")] = errors.abs().mean(dim=1).tolist()
            columns[name.format("rmse")] = errors.square().mean(dim=1).sqrt().tolist()
        return columns

    def scores(self, columns: Columns) -> Scores:
        return {
            name: math.sqrt(fmean(error**2 for error in columns[name])) if "rmse" in name else fmean(columns[name])
            for name in self.titles
            if name in columns
        }

    def points(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        pairs = self.split((torch.stack([truth, predictions]) - torch.tensor(self.mean)) / torch.tensor(self.scale))
        return {f"{side} values, standardised": values.flatten(1).T for side, values in pairs.items()}

    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        def linear(source: str, target: str) -> Tensor:
            fitted, validated = ((side.inputs[source], side.inputs[target]) for side in (train, validation))
            return validated_ridge(fitted, validated, test.inputs[source])

        constant = train.truth.mean(dim=0)
        means = {
            speaker: train.truth[[u.speaker == speaker for u in train.utterances]].mean(dim=0)
            for speaker in {u.speaker for u in train.utterances} - {None}
        }
        return {
            "constant": constant.expand_as(test.truth),
            "speaker_mean": torch.stack([means.get(u.speaker, constant) for u in test.utterances]),
            "linear": self.decode(torch.cat([linear(*SIDES[::-1]), linear(*SIDES)], dim=1)),
        }

    def describe(self, prediction: Tensor) -> dict[str, Any]:
        mapped = {side: values for side, values in self.split(prediction).items() if values.isfinite().all()}
        return {side: dict(zip(self.names[side], values.tolist(), strict=True)) for side, values in mapped.items()}

    def _errors(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """By the pattern of their scores' names. Millimetres cover displacements, not speeds."""
        forward, inverse = self.split((predictions - truth) / torch.tensor(self.scale)).values()
        errors = {"forward_{}": forward, "inverse_{}": inverse}
        if any(lengths := [name.endswith("_mm") for name in self.names["articulatory"]]):
            errors["inverse_{}_mm"] = self.split(predictions - truth)["articulatory"][:, lengths]
        return errors


def _joined(batch: Batch) -> Tensor:
    return torch.cat([batch[side] for side in SIDES], dim=1)
