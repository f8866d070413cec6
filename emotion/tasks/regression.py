"""One or several numbers for each utterance: sentiment, or valence, arousal and dominance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar, Self

import torch
from torch import Tensor

from emotion.config.options import DataOptions, TrainOptions
from emotion.corpora.base import Corpus
from emotion.errors import require, some
from emotion.features.padding import Batch
from emotion.features.preprocessor import Preprocessor
from emotion.inference import answers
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
    rankings = ("corr", "ccc")
    options = ("train.loss",)
    example = "recordings.csv"

    @classmethod
    def check(cls, corpus: Corpus) -> None:
        for name in corpus.targets:
            varies = len({u.scores[name] for u in corpus.utterances}) > 1
            require(varies, f"Every utterance has the same {name}, so there is nothing to learn.")

    @classmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], preprocessor: Preprocessor, options: TrainOptions) -> Self:
        values = _values(train, corpus.targets)
        deviation = values.std(dim=0, correction=0)
        return cls(
            names=corpus.targets,
            mean=values.mean(dim=0).tolist(),
            scale=deviation.masked_fill(deviation == 0, 1).tolist(),
            low=values.amin(dim=0).tolist(),
            high=values.amax(dim=0).tolist(),
            criterion=options.loss,
            sentiment=sentiment_scale(corpus),
        )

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

    def drift(self, first: Tensor, second: Tensor) -> Tensor:
        span = (torch.tensor(self.high) - torch.tensor(self.low)).clamp(min=1e-12)
        return super().drift(first / span, second / span)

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
        """Average over the targets, and with several also give each one's own scores."""
        by_suffix = {}
        for suffix in self._suffixes:
            truth = torch.tensor(columns[f"score{suffix}"], dtype=torch.float64)
            guess = torch.tensor(columns[f"prediction{suffix}"], dtype=torch.float64)
            by_suffix[suffix] = _scores(guess, truth)
            if self.sentiment:
                by_suffix[suffix] |= sentiment_scores(guess, truth, self.sentiment)
        if len(self.names) == 1:
            return by_suffix[""]
        means: Scores = {}
        for name in ("mae", "corr", "ccc"):
            values = [own[name] for own in by_suffix.values()]
            means[name] = None if None in values else fmean(value or 0 for value in values)
        return means | {name + suffix: value for suffix, own in by_suffix.items() for name, value in own.items()}

    def reading(self, options: DataOptions) -> DataOptions:
        return replace(options, target=options.target or self.names)

    def matched(self, corpus: Corpus) -> tuple[list[Utterance], list[str]]:
        """Give the scores the model's names: a column of the same name, or else by their order."""
        require(len(corpus.targets) == len(self.names), f"data.target needs a column for each of {some(self.names)}.")
        others = (name for name in corpus.targets if name not in self.names)
        columns = {name: name if name in corpus.targets else next(others) for name in self.names}
        for name, low, high in zip(self.names, self.low, self.high, strict=True):
            values, slack = [u.scores[columns[name]] for u in corpus.utterances], (high - low) / 2
            scales = f"{name} runs from {min(values):g} to {max(values):g} here, and {low:g} to {high:g} in training"
            require(low - slack <= min(values) and max(values) <= high + slack, f"{scales}. Put them on one scale.")
        return [replace(u, scores={name: u.scores[columns[name]] for name in columns}) for u in corpus.utterances], []

    def mistakes(self, columns: Columns) -> Columns:
        truth = torch.tensor([columns[f"score{suffix}"] for suffix in self._suffixes])
        guess = torch.tensor([columns[f"prediction{suffix}"] for suffix in self._suffixes])
        names = [f"{kind}{suffix}" for suffix in self._suffixes for kind in ("score", "prediction")]
        return {name: columns[name] for name in names} | {"error": (guess - truth).abs().mean(dim=0).tolist()}

    def points(self, predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.names, torch.stack([truth.T, predictions.T], dim=2), strict=True))

    def least_squares(self, truth: Tensor) -> tuple[Tensor, Tensor]:
        return self.standardised(truth), torch.ones(len(truth))

    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        fitted = train.vectors, self.standardised(train.truth)
        validated = validation.vectors, self.standardised(validation.truth)
        linear = self.decode(validated_ridge(fitted, validated, test.vectors))
        return {"constant": train.truth.mean(dim=0).expand_as(linear), "linear": linear}

    def answer_format(self) -> answers.Scores:
        return answers.Scores(self.names)

    @property
    def _suffixes(self) -> list[str]:
        return [f"_{name}" for name in self.names] if len(self.names) > 1 else [""]


def _scores(guess: Tensor, truth: Tensor) -> Scores:
    both_vary = truth.min() < truth.max() and guess.min() < guess.max()
    return {
        "mae": float((guess - truth).abs().mean()),
        "corr": float(torch.stack([truth, guess]).corrcoef()[0, 1]) if both_vary else None,
        "ccc": float(concordance(guess, truth)),
    }


def concordance(x: Tensor, y: Tensor) -> Tensor:
    """Compute Lin's coefficient along the first axis. torchmetrics' is NaN for the constant of an early epoch."""
    covariance = ((x - x.mean(0)) * (y - y.mean(0))).mean(0)
    spread = x.var(0, correction=0) + y.var(0, correction=0) + (x.mean(0) - y.mean(0)).square()
    return 2 * covariance / spread.clamp(min=1e-12)


def _values(utterances: Sequence[Utterance], names: Sequence[str]) -> Tensor:
    return torch.tensor([[u.scores[name] for name in names] for u in utterances], dtype=torch.float32)
