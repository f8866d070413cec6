"""Mapping between an utterance's acoustic and articulatory vectors. "Forward" is toward the acoustic one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, Self

import torch
from torch import Tensor

from emotion.config.options import TrainOptions
from emotion.corpora.base import Corpus
from emotion.errors import require
from emotion.features.padding import Batch
from emotion.features.preprocessor import Preprocessor
from emotion.inference import answers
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
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], preprocessor: Preprocessor, options: TrainOptions) -> Self:
        in_own_units = "A converter answers in the features' own units: drop data.enroll and data.pca."
        require(preprocessor.only_scales, in_own_units)
        names, mean, scale = {}, [], []
        for side in SIDES:
            shape, scaler = preprocessor.shapes[side], preprocessor.scaler[side]
            require(len(shape) == 1, f"inputs.{side} must be one flat vector per utterance.")
            known = [name for feature in preprocessor.slots[side] for name in feature.names()]
            are_all_named = len(set(known)) == len(known) == len(scaler.mean)
            names[side] = known if are_all_named else [str(number) for number in range(len(scaler.mean))]
            mean += scaler.mean.tolist()
            scale += scaler.scale.tolist()
        return cls(names, mean, scale)

    @property
    def outputs(self) -> int:
        return len(self.mean)

    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        return {}

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return (outputs - _joined(batch)).abs().mean()

    def decode(self, outputs: Tensor) -> Tensor:
        outputs = outputs.float()
        return outputs * outputs.new_tensor(self.scale) + outputs.new_tensor(self.mean)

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
            fitted = train.inputs[source], train.inputs[target]
            validated = validation.inputs[source], validation.inputs[target]
            return validated_ridge(fitted, validated, test.inputs[source])

        constant = train.truth.mean(dim=0)
        means = {
            speaker: train.truth[[u.speaker == speaker for u in train.utterances]].mean(dim=0)
            for speaker in {u.speaker for u in train.utterances} - {None}
        }
        mapped = [linear("articulatory", "acoustic"), linear("acoustic", "articulatory")]
        return {
            "constant": constant.expand_as(test.truth),
            "speaker_mean": torch.stack([means.get(u.speaker, constant) for u in test.utterances]),
            "linear": self.decode(torch.cat(mapped, dim=1)),
        }

    def mistakes(self, columns: Columns) -> Columns:
        return {name: columns[name] for name in ("inverse_mae", "forward_mae")}

    def answer_format(self) -> answers.Vectors:
        return answers.Vectors(self.names)

    def _errors(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """Give the errors by the pattern of their scores' names. Millimetres cover displacements, not speeds."""
        forward, inverse = self.split((predictions - truth) / torch.tensor(self.scale)).values()
        errors = {"forward_{}": forward, "inverse_{}": inverse}
        is_length = [name.endswith("_mm") for name in self.names["articulatory"]]
        if any(is_length):
            errors["inverse_{}_mm"] = self.split(predictions - truth)["articulatory"][:, is_length]
        return errors


def _joined(batch: Batch) -> Tensor:
    return torch.cat([batch[side] for side in SIDES], dim=1)
