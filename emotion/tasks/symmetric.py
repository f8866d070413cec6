"""Gram matrices and their ridge systems, on the CPU.

NumPy computes only one triangle of such a product, where torch computes both. On AMD, SciPy also factors the system
about twice as fast as torch.
"""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
import torch
from scipy import linalg
from threadpoolctl import ThreadpoolController
from torch import Tensor


def gram_of(x: Tensor) -> Tensor:
    """Return the products of the rows with each other."""
    rows = x.numpy()
    with _torchs_threads():
        return torch.from_numpy(rows @ rows.T)


def solve(gram: Tensor, ridge: Tensor | float, right: Tensor) -> Tensor:
    """Solve for `right` with `ridge` added to the Gram matrix's diagonal, in double precision."""
    with _torchs_threads():
        factor = linalg.cho_factor(_system(gram, ridge), lower=True, overwrite_a=True, check_finite=False)
        solution = linalg.cho_solve(factor, right.numpy(), check_finite=False)
    return torch.from_numpy(solution).to(right.dtype)


def inverse_of(gram: Tensor, ridge: Tensor | float) -> Tensor:
    """Invert the Gram matrix with `ridge` added to its diagonal, and return it in double precision."""
    with _torchs_threads():
        inverse = linalg.inv(_system(gram, ridge), assume_a="pos", overwrite_a=True, check_finite=False)
    return torch.from_numpy(inverse)


def _system(gram: Tensor, ridge: Tensor | float) -> np.ndarray:
    system = gram.to(torch.float64, copy=True)
    system.diagonal().add_(ridge)
    return system.numpy().T  # by columns, which LAPACK takes without a copy


def _torchs_threads() -> AbstractContextManager:
    """Hold BLAS to this process's share of the cores."""
    return _libraries().limit(limits=torch.get_num_threads())


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
