"""The kernel matrix K over the rows of a data set, computed piece by piece."""

from functools import cached_property

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import EPSILON, FloatArray, IntArray, Matrix, Precision, largest
from svmopt_solvers.errors import InputError
from svmopt_solvers.gram.kernels import Kernel

CHECKED_ROWS = 2000
"""A kernel that may be indefinite or asymmetric is checked on at most this many rows."""

_PIECE = 1024


class KernelMatrix:
    """K for any kernel, straight from its definition. Subclasses do the same faster."""

    entry_seconds = 2e-8
    """A guess at the cost of one entry, to choose between computing and remembering."""

    entry_rounding = 1.0
    """The relative error of an entry, in units of the machine ε of the precision asked for."""

    data_epsilon = EPSILON
    """The machine ε of the precision in which the kernel's values were first computed."""

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.kernel = kernel
        self.X = X
        self.size: int = X.shape[0]

    @cached_property
    def diagonal(self) -> FloatArray:
        return self.kernel.diagonal(self.X)

    def block(self, rows: IntArray, columns: IntArray, precision: Precision = np.float64) -> FloatArray:
        """Return K[rows, columns]."""
        return np.ascontiguousarray(self.kernel(self.X[rows], self.X[columns]), dtype=precision)

    def product(
        self, rows: IntArray, columns: IntArray, coefficients: FloatArray, precision: Precision = np.float64
    ) -> FloatArray:
        """Return K[rows, columns] @ coefficients, which may be a vector or a matrix.

        The result is float64; `precision` is the least that the entries of K need.
        """
        return self._product(self.X[rows], self.X[columns], coefficients)

    def evaluate(self, X_new: Matrix, coefficients: FloatArray) -> FloatArray:
        """Return K(X_new, X) @ coefficients."""
        return self._product(X_new, self.X, coefficients)

    def _product(self, A: Matrix, B: Matrix, coefficients: FloatArray) -> FloatArray:
        result = np.zeros((A.shape[0], *coefficients.shape[1:]))
        for i in range(0, A.shape[0], _PIECE):
            for j in range(0, B.shape[0], _PIECE):
                piece = self.kernel(A[i : i + _PIECE], B[j : j + _PIECE])
                result[i : i + _PIECE] += piece @ coefficients[j : j + _PIECE]
        return result

    @cached_property
    def first_equal_row(self) -> IntArray:
        """For each row, the first row that is known to equal it."""
        return np.arange(self.size)

    @cached_property
    def has_equal_rows(self) -> bool:
        return bool((self.first_equal_row != np.arange(self.size)).any())

    @cached_property
    def semidefinite(self) -> bool:
        """Whether K is positive semidefinite: by theory, or else by a Cholesky factorisation of a sample."""
        if self.kernel.known_semidefinite:
            return True
        rows = np.sort(np.random.default_rng(0).permutation(self.size)[:CHECKED_ROWS])
        sample = self.block(rows, rows)
        rounding = self.entry_rounding * self.data_epsilon * largest(sample)
        check_symmetric(sample, rounding)
        slack = 4 * np.sqrt(len(rows)) * rounding
        try:
            np.linalg.cholesky(sample + max(slack, 1e-10 * largest(sample), 1e-300) * np.eye(len(rows)))
        except np.linalg.LinAlgError:
            return False
        return bool(self.diagonal.min() >= -slack)


def check_symmetric(K: FloatArray, rounding: float) -> None:
    """Refuse a K whose two triangles differ by much more than `rounding`."""
    limit = max(100 * rounding, 1e-9 * largest(np.diagonal(K)))
    for start in range(0, len(K), 128):
        difference = np.abs(K[start : start + 128, start:] - K[start:, start : start + 128].T)
        if difference.max() > limit:
            i, j = np.add(np.unravel_index(difference.argmax(), difference.shape), start)
            raise InputError(
                f"the kernel is not symmetric: it gives {K[i, j]:g} one way and {K[j, i]:g} the other"
            )


def first_equal_rows(X: Matrix) -> IntArray:
    """For each row, find the first equal one: sort by a random projection, then compare neighbours."""
    keys = np.asarray(X @ np.random.default_rng(0).random(X.shape[1]))
    order = np.argsort(keys)
    repeats = np.flatnonzero(keys[order[1:]] == keys[order[:-1]]) + 1
    if len(repeats) == 0:
        return np.arange(len(keys))
    differences = X[order[repeats]] != X[order[repeats - 1]]
    equal = np.diff(differences.indptr) == 0 if sparse.issparse(X) else ~differences.any(axis=1)
    starts_run = np.ones(len(keys), dtype=bool)
    starts_run[repeats[equal]] = False
    first = np.empty(len(keys), dtype=np.intp)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(starts_run))[np.cumsum(starts_run) - 1]
    return first
