"""Ridge regression for many penalties at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from emotion.tasks.symmetric import gram_of, solve

PENALTIES = tuple(10 ** (power / 2) for power in range(-6, 5))  # times the number of inputs


def ridge(x: Tensor, y: Tensor, weights: Tensor, penalties: Sequence[float]) -> tuple[Tensor, Tensor]:
    """Solve for the coefficients (penalties, inputs, outputs) and the intercepts (penalties, 1, outputs)."""
    share = weights / weights.sum()
    x_mean, y_mean, root = share @ x, share @ y, weights.sqrt()[:, None]
    x, y = (x - x_mean).mul_(root), (y - y_mean) * root
    dual = len(x) < x.shape[1]  # solve whichever system is smaller
    gram, right = (gram_of(x), y) if dual else (gram_of(x.T), x.T @ y)
    solutions = torch.stack([solve(gram, penalty, right) for penalty in penalties])
    coefficients = (solutions.mT.contiguous() @ x).mT if dual else solutions  # one product for all penalties
    return coefficients, y_mean - x_mean[None] @ coefficients


def validated_ridge(
    train: tuple[Tensor, Tensor], validation: tuple[Tensor, Tensor], x: Tensor, weights: Tensor | None = None
) -> Tensor:
    """Predict for `x`, with the penalty that gives the least squared error on the validation rows."""
    weights = torch.ones(len(train[0])) if weights is None else weights
    coefficients, intercepts = ridge(*train, weights, [penalty * x.shape[1] for penalty in PENALTIES])
    inputs, targets = validation
    errors = (inputs @ coefficients + intercepts - targets).square().mean(dim=(1, 2))
    best = errors.argmin()
    return x @ coefficients[best] + intercepts[best]
