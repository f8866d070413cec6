"""Accuracies of a sentiment score, as the MMSA toolkit defines them."""

import torch
from torch import Tensor

from emotion.corpora.base import Corpus
from emotion.tasks.base import Scores

EDGES = {"acc2": [0.0], "acc3": [-0.1, 0.1], "acc5": [-0.7, -0.1, 0.1, 0.7]}  # CH-SIMS; bins close on the right


def sentiment_scale(corpus: Corpus) -> int | None:
    """Return 1 or 3 for a lone score of both signs within that bound."""
    if corpus.targets not in (["score"], ["sentiment"]):
        return None
    values = [u.scores[corpus.targets[0]] for u in corpus.utterances]
    return next((end for end in (1, 3) if -end <= min(values) < 0 < max(values) <= end), None)


def sentiment_scores(guess: Tensor, truth: Tensor, scale: int) -> Scores:
    if scale == 1:
        bins = {name: torch.bucketize(torch.stack([guess, truth]), guess.new_tensor(e)) for name, e in EDGES.items()}
        return {name: _accuracy(*pair) for name, pair in bins.items()} | {"f1": _weighted_f1(*bins["acc2"])}
    # CMU-MOSI and MOSEI: neutral clips are left out of Acc-2, or count as positive.
    signs, with_zero = (guess[truth != 0] > 0, truth[truth != 0] > 0), (guess >= 0, truth >= 0)
    rounded = {f"acc{2 * n + 1}": _accuracy(guess.clamp(-n, n).round(), truth.clamp(-n, n).round()) for n in (1, 2, 3)}
    binary = {"acc2": _accuracy(*signs), "f1": _weighted_f1(*signs)}
    return binary | rounded | {"acc2_has0": _accuracy(*with_zero), "f1_has0": _weighted_f1(*with_zero)}


def _accuracy(guess: Tensor, truth: Tensor) -> float | None:
    return float((guess == truth).double().mean()) if len(truth) else None


def _weighted_f1(guess: Tensor, truth: Tensor) -> float | None:
    from torchmetrics.functional.classification import multiclass_f1_score

    return float(multiclass_f1_score(guess.long(), truth.long(), 2, average="weighted")) if len(truth) else None
