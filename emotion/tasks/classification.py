"""One emotion label for each utterance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from torchmetrics.functional import classification as metrics

from emotion.config.options import TrainOptions
from emotion.corpora.base import Corpus
from emotion.corpora.names import matching_labels
from emotion.corpora.votes import relabelled
from emotion.errors import require, some
from emotion.features.padding import Batch
from emotion.features.preprocessor import Preprocessor
from emotion.inference import answers
from emotion.storage.tables import to_number
from emotion.tasks.base import Bin, Columns, Examples, Scores, Task
from emotion.tasks.ridge import validated_ridge
from emotion.utterance import Utterance

MAX_LABELS = 200
MAX_GRADES = 20  # numeric labels that can still be classes
TEMPERATURES = 2 ** torch.linspace(-3, 3, 121)
CONFIDENCE_BINS = 10
SIZE_POWER = 0.25  # a corpus sixteen times as large counts twice as much
LEANING_CLIPS = 5  # with this many, half of a speaker's leaning is believed
NO_LABELS = (
    "The data has no labels. They come from a sub-folder for each, from data.label_pattern, or from a column named "
    "label, emotion or score, or by data.columns.label=NAME."
)


@dataclass
class Classification(Task):
    """A model gives a logit for each of the `labels`. Predictions are calibrated probabilities."""

    labels: list[str]
    weights: list[float]  # of each label in the loss
    smoothing: float = 0.0
    temperature: float = 1.0  # divides the logits
    by_corpus: dict[str, list[float]] = field(default_factory=dict)  # each one's own weights, where several train
    soft: bool = False  # it learns the shares of raters' votes

    titles: ClassVar = {"ua": "UA", "wa": "WA", "f1": "F1", "auc": "AUC"}
    unit = "%"
    shares = ("ua", "wa", "f1", "auc", "ece")
    rankings = ("auc",)
    options = ("train.balance", "train.label_smoothing")

    @classmethod
    def check(cls, corpus: Corpus) -> None:
        missing, labels = [u.id for u in corpus.utterances if u.label is None], corpus.labels
        require(labels, " ".join([NO_LABELS, *corpus.notes]))
        require(not missing, f"These utterances have no label: {some(missing)}.")
        require(len(labels) > 1, f"Every utterance has the label '{labels[0]}'. Training needs two or more.")
        are_fractions = None not in map(to_number, labels) and not all(map(str.isdigit, labels))
        is_a_score = are_fractions and len(labels) > MAX_GRADES
        require(not is_a_score, "The labels are numbers of many values. To regress them, say data.target=label.")
        require(len(labels) <= MAX_LABELS, f"The data has {len(labels)} labels. The limit is {MAX_LABELS}.")

    @classmethod
    def fit(cls, corpus: Corpus, train: Sequence[Utterance], preprocessor: Preprocessor, options: TrainOptions) -> Self:
        counts = Counter(u.label for u in train)
        balanced = [len(train) / len(counts) / counts[label] if label in counts else 0 for label in corpus.labels]
        weights = balanced if options.balance else [1.0] * len(balanced)
        is_joined = len({u.corpus for u in train}) > 1
        by_corpus = _weights_by_corpus(train, corpus.labels, options.balance) if is_joined else {}
        return cls(
            corpus.labels, weights, options.label_smoothing, by_corpus=by_corpus, soft=any(u.votes for u in train)
        )

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def targets(self, utterances: Sequence[Utterance]) -> Batch:
        """With several corpora, also give each row's weight, and the labels that its corpus offered."""
        target = self._indices([u.label for u in utterances])
        batch = {"target": target}
        if self.soft:
            batch["shares"] = torch.stack([self._shares(utterance) for utterance in utterances])
        if not self.by_corpus:
            return batch
        weights = torch.tensor([self.by_corpus.get(u.corpus, self.weights) for u in utterances])
        is_own = one_hot(target, len(self.labels)).bool()
        offered = (weights > 0) | is_own
        offered[offered.sum(dim=1) == 1] = True  # or a corpus of one label would teach nothing
        return batch | {"weight": weights[is_own], "offered": offered}

    def _shares(self, utterance: Utterance) -> Tensor:
        votes = utterance.votes or {str(utterance.label): 1.0}
        counts = torch.tensor([float(votes.get(label, 0)) for label in self.labels])
        return counts / counts.sum()

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        # It is weighted by row: cross_entropy's own weights would also tilt the smoothing toward rare labels.
        weights = batch.get("weight", outputs.new_tensor(self.weights, dtype=torch.float)[batch["target"]])
        return (_cross_entropy(outputs, batch, self.smoothing) * weights).mean()

    def decode(self, outputs: Tensor) -> Tensor:
        return (outputs.float() / self.temperature).softmax(dim=1)

    def calibrated(self, predictions: Tensor, targets: Batch) -> Self:
        # The targets are softened as Platt's are, or a few rows that are all right would ask for certainty.
        logits, doubt = predictions.clamp(min=1e-30).log(), 1 / (len(predictions) + 2)
        weights = targets.get("weight", torch.ones(len(predictions)))
        targets = {key: value for key, value in targets.items() if key != "shares"}  # it is scored by the majority
        losses = torch.stack([_cross_entropy(logits / t, targets, doubt) @ weights for t in TEMPERATURES])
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
        """Average over the labels that occur: one that a test split lacks is not a recall of zero."""
        truth, guess = self._indices(columns["label"]), self._indices(columns["prediction"])
        # An interval scores a table thirty times, and checking the arguments would be much of that.
        counts = metrics.multiclass_confusion_matrix(guess, truth, len(self.labels), validate_args=False).double()
        hits, support, guessed = counts.diagonal(), counts.sum(1), counts.sum(0)
        areas = [
            metrics.binary_auroc(probabilities, (truth == index).long(), validate_args=False)
            for index, probabilities in enumerate(self._probabilities(columns))
            if 0 < support[index] < len(truth)
        ]
        return {
            "ua": float((hits / support).nanmean()),
            "wa": float(hits.sum() / len(truth)),
            "f1": float((2 * hits / (support + guessed))[support > 0].mean()),
            "auc": float(torch.stack(areas).mean()) if areas else None,
            "ece": sum(b.rows * abs(b.confidence - b.accuracy) for b in self.reliability(columns)) / len(truth),
        }

    def matched(self, corpus: Corpus) -> tuple[list[Utterance], list[str]]:
        """Keep the utterances whose label the model has, under the model's name for it."""
        require(corpus.labels, " ".join([NO_LABELS, *corpus.notes]))
        names = matching_labels(corpus.labels, self.labels)
        require(
            names,
            f"None of the labels {some(corpus.labels, 12)} is one of the model's: {some(self.labels, 12)}. "
            "Match them with data.merge.THEIRS=OURS.",
        )
        matches = [theirs if theirs == ours else f"{theirs} as {ours}" for theirs, ours in names.items()]
        notes = [f"Labels matched: {', '.join(matches)}."]
        strays = Counter(u.label or "no label" for u in corpus.utterances if u.label not in names)
        if strays:
            counts = ", ".join(f"{label} ({count})" for label, count in strays.items())
            notes.append(f"Left out {strays.total()} utterances whose label the model lacks: {counts}.")
        others = [label for label in self.labels if label not in names.values()]
        if others:
            notes.append(f"The model can also answer {', '.join(others)}, which counts as an error.")
        return [relabelled(u, names) for u in corpus.utterances if u.label in names], notes

    def narrowed(self, labels: Sequence[str]) -> tuple[Self, list[int]]:
        places = self.answer_format().places(labels)
        kept = [self.labels[place] for place in places]
        return replace(self, labels=kept, weights=[self.weights[place] for place in places], by_corpus={}), places

    def scores_among_own_labels(self, columns: Columns) -> Scores | None:
        own = sorted(set(columns["label"]))
        if len(own) in (1, len(self.labels)):
            return None
        task, _ = self.narrowed(own)
        probabilities = task._probabilities(columns).float().T.clamp(min=1e-30)
        probabilities /= probabilities.sum(dim=1, keepdim=True)
        return task.scores(task.columns(probabilities, task._indices(columns["label"])))

    def classes(self) -> list[str]:
        return self.labels

    def reliability(self, columns: Columns) -> list[Bin]:
        confidence = self._probabilities(columns).amax(dim=0)
        is_right = self._indices(columns["label"]) == self._indices(columns["prediction"])
        numbers = (confidence * CONFIDENCE_BINS).long().clamp(max=CONFIDENCE_BINS - 1)
        bins = []
        for number in numbers.unique():
            rows = numbers == number
            bins.append(Bin(int(rows.sum()), float(confidence[rows].mean()), float(is_right[rows].double().mean())))
        return bins

    def doubts(self, columns: Columns) -> list[float]:
        """Give the logits by which the likeliest other label leads the given one."""
        logits = self._probabilities(columns).float().T.clamp(min=1e-30).log()
        is_given = one_hot(self._indices(columns["label"]), len(self.labels)).bool()
        logits = logits - _leanings(logits, is_given, columns["speaker"])
        return (logits.masked_fill(is_given, -torch.inf).amax(dim=1) - logits[is_given]).tolist()

    def mistakes(self, columns: Columns) -> Columns:
        answers = enumerate(zip(columns["label"], columns["prediction"], strict=True))
        confidence = [None if label == guess else columns[f"p_{guess}"][row] for row, (label, guess) in answers]
        return {"label": columns["label"], "prediction": columns["prediction"], "confidence": confidence}

    def least_squares(self, truth: Tensor) -> tuple[Tensor, Tensor]:
        return one_hot(truth, len(self.labels)).float(), torch.tensor(self.weights)[truth]

    def least_squares_of(self, batch: Batch) -> tuple[Tensor, Tensor]:
        targets, weights = super().least_squares_of(batch)
        return batch.get("shares", targets), weights

    def baselines(self, train: Examples, validation: Examples, test: Examples) -> dict[str, Tensor]:
        targets, weights = self.least_squares(train.truth)
        validated = validation.vectors, self.least_squares(validation.truth)[0]
        linear = validated_ridge((train.vectors, targets), validated, test.vectors, weights)
        priors = train.truth.bincount(minlength=len(self.labels)) / len(weights)
        return {"constant": priors.expand_as(linear), "linear": self.decode(linear)}

    def answer_format(self) -> answers.Labels:
        return answers.Labels(self.labels)

    def _probabilities(self, columns: Columns) -> Tensor:
        """Return the table's probabilities as (labels, rows)."""
        return torch.from_numpy(np.array([columns[f"p_{label}"] for label in self.labels], dtype=np.float64))

    def _indices(self, labels: Sequence[str | None]) -> Tensor:
        index: dict[str | None, int] = {label: number for number, label in enumerate(self.labels)}
        return torch.tensor([index[label] for label in labels])


def _cross_entropy(logits: Tensor, batch: Batch, smoothing: float) -> Tensor:
    """Give each row's loss. A label that the row's corpus never offered is neither right nor wrong."""
    if "offered" not in batch:
        return cross_entropy(logits, batch.get("shares", batch["target"]), label_smoothing=smoothing, reduction="none")
    offered = batch["offered"]
    losses = -logits.float().masked_fill(~offered, -torch.inf).log_softmax(dim=1).masked_fill(~offered, 0)
    own = (losses * batch.get("shares", one_hot(batch["target"], logits.shape[1]))).sum(dim=1)
    return (1 - smoothing) * own + smoothing * losses.sum(dim=1) / offered.sum(dim=1)


def _leanings(logits: Tensor, is_given: Tensor, speakers: list[str]) -> Tensor:
    """Give each row what its speaker's logits have beyond those usual for their labels.

    A model hears some voices as sad or angry throughout, and that says nothing against any one label.
    """
    given = is_given.float()
    residuals = logits - given @ (given.T @ logits / given.sum(dim=0).clamp(min=1)[:, None])
    numbers = {speaker: number for number, speaker in enumerate(dict.fromkeys(speakers))}
    index = torch.tensor([numbers[speaker] for speaker in speakers])
    totals = torch.zeros(len(numbers), logits.shape[1]).index_add(0, index, residuals)
    return (totals / (index.bincount()[:, None] + LEANING_CLIPS))[index]


def _weights_by_corpus(train: Sequence[Utterance], labels: list[str], balance: bool) -> dict[str, list[float]]:
    """Weigh the labels alike within each corpus, so that telling the corpora apart gains nothing."""
    counts: dict[str, Counter] = defaultdict(Counter)
    for utterance in train:
        counts[utterance.corpus][utterance.label] += 1
    weights = {}
    for name, own in counts.items():
        label_total = (own.total() / len(own)) ** SIZE_POWER
        weights[name] = {label: label_total / count if balance else 1.0 for label, count in own.items()}
    mean = fmean(weights[u.corpus][u.label] for u in train)
    return {name: [own.get(label, 0) / mean for label in labels] for name, own in weights.items()}
