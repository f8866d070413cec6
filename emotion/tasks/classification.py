"""One emotion label for each utterance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from torchmetrics.functional import classification as metrics

from emotion.corpora.base import Corpus
from emotion.errors import require, some
from emotion.features.inputs import Batch, Inputs
from emotion.options import TrainOptions
from emotion.tables import to_number
from emotion.tasks.base import Columns, Examples, Scores, Task
from emotion.tasks.ridge import validated_ridge
from emotion.utterance import Utterance

MAX_LABELS = 200
MAX_GRADES = 20  # numeric labels that can still be classes
TEMPERATURES = 2 ** torch.linspace(-3, 3, 121)
CONFIDENCE_BINS = 10


@dataclass
class Classification(Task):
    labels: list[str]
    weights: list[float]  # of each label in the loss
    smoothing: float = 0.0
    temperature: float = 1.0  # divides the logits

    titles: ClassVar = {"ua": "UA", "wa": "WA", "f1": "F1", "auc": "AUC"}
    unit = "%"
    shares = ("ua", "wa", "f1", "auc", "ece")

    @classmethod
    def check(cls, corpus: Corpus) -> None:
        missing, labels = [u.id for u in corpus.utterances if u.label is None], corpus.labels
        require(labels, "The data has no column named label, emotion or score. Name it with data.columns.label=NAME.")
        require(not missing, f"These utterances have no label: {some(missing)}.")
        require(len(labels) > 1, f"Every utterance has the label '{labels[0]}'. Training needs two or more.")
        numbers = len(labels) > MAX_GRADES and None not in map(to_number, labels) and not all(map(str.isdigit, labels))
        require(not numbers, "The labels are numbers of many values. To regress them, say data.target=label.")
        require(len(labels) <= MAX_LABELS, f"The data has {len(labels)} labels. The limit is {MAX_LABELS}.")

    @classmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], inputs: Inputs, options: TrainOptions) -> Self:
        counts = Counter(u.label for u in train)
        balanced = [len(train) / len(counts) / counts[label] if label in counts else 0 for label in corpus.labels]
        weights = balanced if options.balance else [1.0] * len(balanced)
        return cls(corpus.labels, weights, options.label_smoothing)

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        return {"target": self._indices([u.label for u in utterances])}

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        # Weighted by row: cross_entropy's own weights would also tilt the smoothing toward rare labels.
        weights = torch.tensor(self.weights, device=outputs.device)[batch["target"]]
        losses = cross_entropy(outputs, batch["target"], label_smoothing=self.smoothing, reduction="none")
        return (losses * weights).mean()

    def decode(self, outputs: Tensor) -> Tensor:
        return (outputs.float() / self.temperature).softmax(dim=1)

    def calibrated(self, predictions: Tensor, truth: Tensor) -> Self:
        # Platt's softened targets, or a few rows that are all right would ask for certainty.
        logits, doubt = predictions.clamp(min=1e-30).log(), 1 / (len(truth) + 2)
        losses = torch.stack([cross_entropy(logits / t, truth, label_smoothing=doubt) for t in TEMPERATURES])
        return replace(self, temperature=self.temperature * float(TEMPERATURES[losses.argmin()]))

    def monitor(self, predictions: Tensor, truth: Tensor) -> dict[str, float]:
        # The Brier score follows accuracy, but unlike it does not jump on a small validation set.
        share = 1 / (truth.bincount()[truth] * len(truth.unique()))
        brier = (predictions - one_hot(truth, len(self.labels))).square().sum(dim=1)
        hits = (predictions.argmax(1) == truth).float()
        return {"error": float(share @ brier), "ua": float(share @ hits), "wa": float(hits.mean())}

    def columns(self, predictions: Tensor, truth: Tensor) -> Columns:
        return {
            "label": [self.labels[index] for index in truth.tolist()],
            "prediction": [self.labels[index] for index in predictions.argmax(1).tolist()],
            **{f"p_{label}": p for label, p in zip(self.labels, predictions.T.tolist(), strict=True)},
        }

    def scores(self, columns: Columns) -> Scores:
        """Means over the labels that occur: one that a test side lacks is not a recall of zero."""
        truth, guess = self._indices(columns["label"]), self._indices(columns["prediction"])
        counts = metrics.multiclass_confusion_matrix(guess, truth, len(self.labels)).double()
        hits, support, guessed = counts.diagonal(), counts.sum(1), counts.sum(0)
        areas = [
            metrics.binary_auroc(torch.tensor(columns[f"p_{label}"], dtype=torch.float64), (truth == index).long())
            for index, label in enumerate(self.labels)
            if 0 < support[index] < len(truth)
        ]
        return {
            "ua": float((hits / support).nanmean()),
            "wa": float(hits.sum() / len(truth)),
            "f1": float((2 * hits / (support + guessed)).nanmean()),
            "auc": float(torch.stack(areas).mean()) if areas else None,
            "ece": sum(n * abs(sure - right) for n, sure, right in self.reliability(columns)) / len(truth),
        }

    def reliability(self, columns: Columns) -> list[tuple[int, float, float]]:
        """The count, mean confidence and accuracy in each tenth of confidence that occurs."""
        sure = torch.tensor([columns[f"p_{label}"] for label in self.labels], dtype=torch.float64).amax(dim=0)
        right = (self._indices(columns["label"]) == self._indices(columns["prediction"])).double()
        bins = (sure * CONFIDENCE_BINS).long().clamp(max=CONFIDENCE_BINS - 1)
        return [
            (int(at.sum()), float(sure[at].mean()), float(right[at].mean())) for at in bins == bins.unique()[:, None]
        ]

    def least_squares(self, truth: Tensor) -> tuple[Tensor, Tensor]:
        """Targets and row weights for a linear model."""
        return one_hot(truth, len(self.labels)).float(), torch.tensor(self.weights)[truth]

    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        targets, weights = self.least_squares(train.truth)
        validated = validation.vectors, self.least_squares(validation.truth)[0]
        linear = validated_ridge((train.vectors, targets), validated, test.vectors, weights)
        priors = train.truth.bincount(minlength=len(self.labels)) / len(weights)
        return {"constant": priors.expand_as(linear), "linear": self.decode(linear)}

    def describe(self, prediction: Tensor) -> dict[str, Any]:
        probabilities = dict(zip(self.labels, prediction.tolist(), strict=True))
        return {"label": self.labels[int(prediction.argmax())], "probabilities": probabilities}

    def _indices(self, labels: Sequence[str | None]) -> Tensor:
        index: dict[str | None, int] = {label: number for number, label in enumerate(self.labels)}
        return torch.tensor([index[label] for label in labels])
