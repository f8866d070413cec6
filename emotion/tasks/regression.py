"""One or several numbers for each utterance: sentiment, or valence, arousal and dominance."""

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
from emotion.tasks.sentiment import sentiment_scale, sentiment_scores
from emotion.utterance import Utterance


@dataclass
class Regression(Task):
    """A model gives standardised values. Predictions are in the targets' units, within the training range."""

    names: list[str]
    mean: list[float]
    scale: list[float]
    low: list[float]
    high: list[float]
    criterion: str = "l1"
    sentiment: int | None = None  # the end of its scale: 1 or 3

    titles: ClassVar = {
        "mae": "MAE",
        "corr": "Corr",
        "ccc": "CCC",
        "acc2": "Acc-2",
        "acc3": "Acc-3",
        "acc5": "Acc-5",
        "f1": "F1",
    }
    shares = ("acc2", "acc3", "acc5", "acc7", "f1", "acc2_has0", "f1_has0")
    example = "recordings.csv"

    @classmethod
    def check(cls, corpus: Corpus) -> None:
        for name in corpus.targets:
            varies = len({u.scores[name] for u in corpus.utterances}) > 1
            require(varies, f"Every utterance has the same {name}, so there is nothing to learn.")

    @classmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], inputs: Inputs, options: TrainOptions) -> Self:
        values = _values(train, corpus.targets)
        deviation = values.std(dim=0, correction=0)
        statistics = values.mean(dim=0), deviation.masked_fill(deviation == 0, 1), *values.aminmax(dim=0)
        mean, scale, low, high = (statistic.tolist() for statistic in statistics)
        return cls(corpus.targets, mean, scale, low, high, options.loss, sentiment_scale(corpus))

    @property
    def outputs(self) -> int:
        return len(self.names)

    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        return {"target": _values(utterances, self.names)}

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        outputs, targets = outputs.float(), self.standardised(batch["target"])
        if self.criterion == "ccc":
            return 1 - concordance(outputs, targets).mean()
        return (outputs - targets).abs().pow(1 if self.criterion == "l1" else 2).mean()

    def standardised(self, values: Tensor) -> Tensor:
        return (values - values.new_tensor(self.mean)) / values.new_tensor(self.scale)

    def bounded(self, outputs: Tensor) -> Tensor:
        low, high = self.standardised(outputs.float().new_tensor([self.low, self.high]))
        return low + (high - low) * outputs.float().sigmoid()

    def decode(self, outputs: Tensor) -> Tensor:
        mean, scale, low, high = outputs.float().new_tensor([self.mean, self.scale, self.low, self.high])
        return (outputs * scale + mean).clamp(low, high)

    def monitor(self, predictions: Tensor, truth: Tensor) -> dict[str, float]:
        return {
            "error": float(self.loss(self.standardised(predictions), {"target": truth})),
            "mae": float((predictions - truth).abs().mean()),
            "ccc": float(concordance(predictions, truth).mean()),
        }

    def columns(self, predictions: Tensor, truth: Tensor) -> Columns:
        columns = {}
        for suffix, given, found in zip(self._suffixes, truth.T.numpy(), predictions.T.tolist(), strict=True):
            columns[f"score{suffix}"] = [float(str(value)) for value in given]  # 0.2, not its nearest float32
            columns[f"prediction{suffix}"] = found
        return columns

    def scores(self, columns: Columns) -> Scores:
        """Means over the targets, and with several also each one's own."""
        each: list[Scores] = []
        for suffix in self._suffixes:
            truth, guess = torch.tensor([columns[f"{k}{suffix}"] for k in ("score", "prediction")], dtype=torch.float64)
            varied = truth.min() < truth.max() and guess.min() < guess.max()
            each.append(
                {
                    "mae": float((guess - truth).abs().mean()),
                    "corr": float(torch.stack([truth, guess]).corrcoef()[0, 1]) if varied else None,
                    "ccc": float(concordance(guess, truth)),
                }
            )
        if len(each) == 1:
            return each[0] | (sentiment_scores(guess, truth, self.sentiment) if self.sentiment else {})
        means = {key: fmean(math.nan if (v := own[key]) is None else v for own in each) for key in each[0]}
        named = {key + s: value for s, own in zip(self._suffixes, each, strict=True) for key, value in own.items()}
        return {key: None if math.isnan(value) else value for key, value in means.items()} | named

    def points(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.names, torch.stack([truth.T, predictions.T], dim=2), strict=True))

    def least_squares(self, truth: Tensor) -> tuple[Tensor, Tensor]:
        return self.standardised(truth), torch.ones(len(truth))

    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        fitted, validated = ((side.vectors, self.standardised(side.truth)) for side in (train, validation))
        linear = self.decode(validated_ridge(fitted, validated, test.vectors))
        return {"constant": train.truth.mean(dim=0).expand_as(linear), "linear": linear}

    def describe(self, prediction: Tensor) -> dict[str, Any]:
        values = prediction.tolist()
        return {"score": values[0] if len(values) == 1 else dict(zip(self.names, values, strict=True))}

    @property
    def _suffixes(self) -> list[str]:
        return [f"_{name}" for name in self.names] if len(self.names) > 1 else [""]


def concordance(x: Tensor, y: Tensor) -> Tensor:
    """Lin's coefficient along the first axis. torchmetrics' is NaN for a constant, which early training gives."""
    covariance = ((x - x.mean(0)) * (y - y.mean(0))).mean(0)
    spread = x.var(0, correction=0) + y.var(0, correction=0) + (x.mean(0) - y.mean(0)).square()
    return 2 * covariance / spread.clamp(min=1e-12)


def _values(utterances: Sequence[Utterance], names: Sequence[str]) -> Tensor:
    return torch.tensor([[u.scores[name] for name in names] for u in utterances], dtype=torch.float32)
