"""The cost model: rough timings of one core, by which methods choose a path and share out their work.

They are constants, not measurements, so that a run takes the same path on every machine.
"""

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import Matrix

FLOP = 3e-11
"""Seconds per floating-point operation in a large matrix product or factorisation."""

DENSE_ENTRY = 2e-10
SPARSE_ENTRY = 5e-10
"""Seconds per stored entry in a product of a matrix with a vector."""

SPARSE_PAIR = 2.5e-10
"""Seconds per pair of entries of one sparse row, in a weighted Gram matrix."""

VECTOR_PASSES = 3e-8
"""Seconds per variable for the few dozen passes over vectors that an iteration makes."""

PYTHON_STEP = 2e-4
"""Seconds that an iteration written in NumPy takes, however small the problem."""


def product_seconds(Z: Matrix) -> float:
    """Predict the time of Zv or Zᵀv. A row's overhead is that of four entries."""
    return float((SPARSE_ENTRY if sparse.issparse(Z) else DENSE_ENTRY) * (Z.size + 4 * Z.shape[0]))


def gram_seconds(Z: Matrix) -> float:
    """Predict the time of Zᵀ·diag(weights)·Z."""
    if sparse.issparse(Z):
        return SPARSE_PAIR * float(np.square(np.diff(Z.indptr) + 4.0).sum())
    return float(FLOP * Z.shape[0] * (Z.shape[1] + 16) ** 2)


def cholesky_seconds(size: int) -> float:
    return FLOP * float(size) ** 3 / 3


def set_up_seconds(variables: int) -> float:
    """Predict what it costs to start a method and to certify its result, apart from products with G."""
    return 3e-3 + 5e-7 * variables


def pair_step_seconds(variables: int) -> float:
    """Predict the time of one step of SMO, which scans a block of at most a few thousand variables."""
    return 1.5e-9 * (100 + min(variables, 3000))


def epoch_seconds(rows: int, entries: int, is_sparse: bool) -> float:
    """Predict the time of one pass of coordinate descent, which visits the rows in random order."""
    return 3.4e-8 * rows + entries * (3.4e-9 if is_sparse else 8e-10)
