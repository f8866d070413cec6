"""A linear head solved in closed form, with its layers and penalty chosen inside the training side."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from emotion.tasks import Classification, Regression
from emotion.tasks.ridge import ridge

DEPTHS = ((0, 1), (0.3, 1), (0.6, 1), (0.2, 0.7), (0, 0.5))  # spans of the layers, from input to top
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
GAINS = 2 ** torch.arange(0, 5.1, 0.25)  # from least-squares outputs to logits
INNER_FOLDS = 20
CHOOSE_ON_ROWS = 1500  # the choice costs the cube of this; the final fit uses every row


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor
    depths: tuple[float, float]
    penalty: float


def solve_head(
    slots: list[Tensor],
    truth: Tensor,
    groups: Sequence[str],
    task: Classification | Regression,
    focus: float,
    penalty: float | None,
) -> Head:
    """`slots` are standardised (rows, layers, values), and are rescaled in place."""
    targets, weights = task.least_squares(truth)
    scales = [_relevance(x, targets, focus).sqrt() for x in slots]
    for x, scale in zip(slots, scales, strict=True):
        x *= scale

    rows = torch.randperm(len(truth))[:CHOOSE_ON_ROWS]
    numbers = {name: number % INNER_FOLDS for number, name in enumerate(sorted(set(groups)))}
    folds = torch.tensor([numbers[name] for name in groups])[rows]
    grams = [torch.stack([layer @ layer.T for layer in x[rows].unbind(1)]) for x in slots]

    def shares(depths: tuple[float, float]) -> list[Tensor]:
        return [_layer_shares(x.shape[1], *depths) / len(slots) for x in slots]

    def trial(depths: tuple[float, float], penalty: float) -> tuple[float, float, tuple[float, float], float]:
        gram = sum(torch.tensordot(share, gram, 1) for share, gram in zip(shares(depths), grams, strict=True))
        outputs = held_out(torch.as_tensor(gram), targets[rows], weights[rows], folds, penalty)
        loss, gain = min((float(task.loss(gain * outputs, {"target": truth[rows]})), float(gain)) for gain in GAINS)
        return loss, gain, depths, penalty

    _, gain, depths, chosen = min(trial(depths, penalty or 1.0) for depths in DEPTHS)
    if penalty is None:
        _, gain, depths, chosen = min(trial(depths, penalty) for penalty in PENALTIES)

    roots = [share.sqrt()[:, None] for share in shares(depths)]
    x = torch.cat([x.mul_(root).flatten(1) for x, root in zip(slots, roots, strict=True)], dim=1)
    coefficients, intercept = ridge(x, targets, weights, [chosen])
    scale = torch.cat([(scale * root).flatten() for scale, root in zip(scales, roots, strict=True)])
    return Head(gain * coefficients[0].T * scale, gain * intercept.flatten(), depths, chosen)


def held_out(gram: Tensor, targets: Tensor, weights: Tensor, folds: Tensor, penalty: float) -> Tensor:
    """Each row's ridge output with its whole fold left out, from one inverse instead of a fit for each fold."""
    system = (gram + 1).double()  # the constant stands in for an intercept
    system.diagonal().add_(penalty / weights)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
    dual, outputs = inverse @ targets.double(), targets.clone()
    for fold in folds.unique():
        rows = (folds == fold).nonzero()[:, 0]
        outputs[rows] -= torch.linalg.solve(inverse[rows[:, None], rows], dual[rows]).float()
    return outputs


def _relevance(x: Tensor, targets: Tensor, focus: float) -> Tensor:
    """(layers, values), summing to 1 in each layer: how much of each value's variance the targets explain."""
    centred = targets - targets.mean(dim=0)
    correlations = torch.tensordot(centred.T, x, 1) / len(x) / centred.std(dim=0).clamp(min=1e-6)[:, None, None]
    relevance = (correlations.square().sum(dim=0) + 1e-3) ** focus
    return relevance / relevance.sum(dim=1, keepdim=True)


def _layer_shares(layers: int, low: float, high: float) -> Tensor:
    shares = torch.zeros(layers)
    shares[round(low * (layers - 1)) : round(high * (layers - 1)) + 1] = 1
    return shares / shares.sum()
