"""A linear layer solved without epochs, with its settings chosen by cross-validation inside the training split."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from emotion.features.padding import Batch
from emotion.tasks import Task
from emotion.tasks.ridge import ridge
from emotion.tasks.symmetric import gram_of, inverse_of

Depths = tuple[float, float]  # a span of the layers, from 0 at the input to 1 at the top

DEPTHS = ((0.6, 1), (0.3, 1), (0.2, 0.7), (0, 1), (0, 0.5))  # the first is the best on most corpora
PENALTIES = (1.0, 0.03, 0.1, 0.3, 3.0, 10.0)  # and so is the first of these
CLEARLY = 2  # standard errors by which another must beat the first
GAINS = (2 ** torch.arange(0, 5.1, 0.25)).tolist()  # from least-squares outputs to logits
START_SHARES = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0)
INNER_FOLDS = 20
CHOOSE_ON_ROWS = 1500  # the choice costs the cube of this; the final fit uses every row

SOFTMAX_DEPTHS = (0.35, 0.85)  # the top layers carry over to another corpus less well
SOFTMAX_GAINS = (2 ** torch.arange(-3, 1.1, 0.25)).tolist()
SOFTMAX_PENALTY, SOFTMAX_STEPS, SOFTMAX_FOLDS = 2e-4, 60, 5


@dataclass
class Problem:
    slots: list[Tensor]  # each (rows, layers, values), standardised
    targets: Batch
    groups: Sequence[str | None]
    task: Task

    def folds(self, count: int) -> Tensor:
        """Deal the groups into that many folds. A row without a group gets -1."""
        names = sorted({name for name in self.groups if name is not None})
        numbers = {name: number % count for number, name in enumerate(names)}
        return torch.tensor([-1 if name is None else numbers[name] for name in self.groups])

    def loss(self, outputs: Tensor, rows: Tensor) -> Tensor:
        return self.task.loss(outputs, {key: values[rows] for key, values in self.targets.items()})


class Solution(NamedTuple):
    weight: Tensor  # (outputs, all values of all slots)
    bias: Tensor
    rows: Tensor  # those that were held out in turn
    held_out: Tensor  # their outputs then
    depths: Depths
    penalty: float
    start_share: float = 0.0


def solve_ridge(problem: Problem, focus: float, penalty: float | None) -> Solution:
    """Solve a ridge regression. The problem's slots are rescaled in place."""
    slots = problem.slots
    targets, weights = problem.task.least_squares_of(problem.targets)
    scales = [_relevance(x, targets, focus).sqrt() for x in slots]
    for x, scale in zip(slots, scales, strict=True):
        x *= scale
    rows = torch.randperm(len(targets))[:CHOOSE_ON_ROWS]
    folds = problem.folds(INNER_FOLDS)[rows]
    grams = [torch.stack([gram_of(layer) for layer in x[rows].unbind(1)]) for x in slots]

    def shares(depths: Depths) -> list[Tensor]:
        return [_layer_shares(x.shape[1], depths) / len(slots) for x in slots]

    def trial(depths: Depths, penalty: float) -> Tensor:
        gram = torch.stack([torch.tensordot(s, gram, 1) for s, gram in zip(shares(depths), grams, strict=True)]).sum(0)
        return held_out(gram, targets[rows], weights[rows], folds, penalty)

    penalties = PENALTIES if penalty is None else (penalty,)
    by_depths = [trial(depths, penalties[0]) for depths in DEPTHS]
    choice = _first_unless_beaten(problem, by_depths, rows, folds)
    depths = DEPTHS[choice]
    by_penalty = [by_depths[choice], *(trial(depths, other) for other in penalties[1:])]
    choice = _first_unless_beaten(problem, by_penalty, rows, folds)

    roots = [share.sqrt()[:, None].expand(x.shape[1:]) for share, x in zip(shares(depths), slots, strict=True)]
    coefficients, intercept = ridge(_in_use(slots, roots), targets, weights, [penalties[choice]])
    weight = _spread_out(coefficients[0].T, roots) * torch.cat([scale.flatten() for scale in scales])
    return Solution(weight, intercept.flatten(), rows, by_penalty[choice], depths, penalties[choice])


def _first_unless_beaten(problem: Problem, trials: list[Tensor], rows: Tensor, folds: Tensor) -> int:
    """Choose among held-out outputs. On a few speakers the lowest loss is often luck, so the first has the benefit."""
    losses = []
    for outputs in trials:
        _, gain = min((float(problem.loss(gain * outputs, rows)), gain) for gain in GAINS)
        losses.append([float(problem.loss(gain * outputs[folds == n], rows[folds == n])) for n in folds.unique()])
    savings = torch.tensor(losses[0]) - torch.tensor(losses)  # (trials, folds)
    if savings.shape[1] < 2:
        return 0
    is_clear = savings.mean(dim=1) > CLEARLY * savings.std(dim=1) / savings.shape[1] ** 0.5
    return int(savings.mean(dim=1).masked_fill(~is_clear, 0).argmax())


def held_out(gram: Tensor, targets: Tensor, weights: Tensor, folds: Tensor, penalty: float) -> Tensor:
    """Give each row's ridge output with its whole fold left out, from one inverse instead of a fit for each fold."""
    inverse = inverse_of(gram + 1, penalty / weights)  # the constant stands in for an intercept
    dual, outputs = inverse @ targets.double(), targets.clone()
    for fold in folds.unique():
        rows = (folds == fold).nonzero()[:, 0]
        outputs[rows] -= torch.linalg.solve(inverse[rows[:, None], rows], dual[rows]).float()
    return outputs


def solve_softmax(problem: Problem, used_values: list[int], penalty: float | None) -> Solution:
    """Minimise the task's own loss, which least squares cannot where corpora offer different labels.

    `used_values` says how many of each layer's first values to use, for each slot.
    """
    factors = []
    for x, count in zip(problem.slots, used_values, strict=True):
        factor = torch.zeros(x.shape[1:])
        factor[:, :count] = _layer_shares(x.shape[1], SOFTMAX_DEPTHS)[:, None] / count / len(used_values)
        factors.append(factor.sqrt())
    x = _in_use(problem.slots, factors)
    penalty = penalty or 1.0
    folds = problem.folds(SOFTMAX_FOLDS)
    outputs = torch.zeros(len(x), problem.task.outputs)
    for fold in folds[folds >= 0].unique():
        weight, bias = _minimise(problem, x, (folds != fold).nonzero()[:, 0], penalty)
        outputs[folds == fold] = x[folds == fold] @ weight.T + bias
    weight, bias = _minimise(problem, x, torch.arange(len(x)), penalty)
    rows = (folds >= 0).nonzero()[:, 0]
    return Solution(_spread_out(weight, factors), bias, rows, outputs[rows], SOFTMAX_DEPTHS, penalty)


@torch.enable_grad()
def _minimise(problem: Problem, x: Tensor, rows: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    x = x[rows]
    weight = torch.zeros(problem.task.outputs, x.shape[1], requires_grad=True)
    bias = torch.zeros(problem.task.outputs, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], 1, SOFTMAX_STEPS, history_size=20, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = problem.loss(x @ weight.T + bias, rows) + penalty * SOFTMAX_PENALTY * weight.square().sum() / 2
        loss.backward()
        return loss

    if len(rows):
        optimizer.step(objective)
    return weight.detach(), bias.detach()


class Start(NamedTuple):
    """Another model's linear layer for the same values, with its outputs for the problem's rows."""

    weight: Tensor
    outputs: Tensor


def blended(problem: Problem, solution: Solution, start: Start | None, gains: Sequence[float]) -> Solution:
    """Scale the solution, and add as much of the start as lowers the held-out loss."""
    shares = START_SHARES if start else (0.0,)
    gains = (0.0, *gains) if start else gains
    start = start or Start(torch.zeros_like(solution.weight), torch.zeros(len(problem.groups), len(solution.bias)))
    # Most of what a model loses on a new corpus is one offset, which the mean over balanced labels shows.
    _, weights = problem.task.least_squares_of(problem.targets)
    offset = weights @ start.outputs / weights.sum()
    centred = start.outputs[solution.rows] - offset

    def loss(pair: tuple[float, float]) -> float:
        gain, share = pair
        return float(problem.loss(gain * solution.held_out + share * centred, solution.rows))

    gain, share = min((pair for pair in product(gains, shares) if any(pair)), key=loss)
    return solution._replace(
        weight=gain * solution.weight + share * start.weight,
        bias=gain * solution.bias - share * offset,
        held_out=gain * solution.held_out + share * centred,
        start_share=share,
    )


def _in_use(slots: list[Tensor], factors: list[Tensor]) -> Tensor:
    """Join the values whose factor is not 0, each times its factor."""
    return torch.cat([x[:, own > 0].mul_(own[own > 0]) for x, own in zip(slots, factors, strict=True)], dim=1)


def _spread_out(weight: Tensor, factors: list[Tensor]) -> Tensor:
    """Turn the weights of what `_in_use` gave into weights of all the values."""
    factor = torch.cat([own.flatten() for own in factors])
    whole = torch.zeros(len(weight), len(factor))
    whole[:, factor > 0] = weight * factor[factor > 0]
    return whole


def _relevance(x: Tensor, targets: Tensor, focus: float) -> Tensor:
    """Weigh each value by how much of its variance the targets explain, so that each layer sums to 1."""
    centred = targets - targets.mean(dim=0)
    correlations = torch.tensordot(centred.T, x, 1) / len(x) / centred.std(dim=0).clamp(min=1e-6)[:, None, None]
    relevance = (correlations.square().sum(dim=0) + 1e-3) ** focus
    return relevance / relevance.sum(dim=1, keepdim=True)


def _layer_shares(layers: int, depths: Depths) -> Tensor:
    first, last = (round(depth * (layers - 1)) for depth in depths)
    shares = torch.zeros(layers)
    shares[first : last + 1] = 1
    return shares / shares.sum()
