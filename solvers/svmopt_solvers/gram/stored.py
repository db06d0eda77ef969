"""A kernel matrix that is held in memory."""

from functools import cached_property

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray, IntArray, Matrix, Precision
from svmopt_solvers.gram.kernels import Kernel
from svmopt_solvers.gram.matrix import KernelMatrix
from svmopt_solvers.machine import split_across_threads


class StoredMatrix(KernelMatrix):
    """K as a symmetric float64 array: a precomputed kernel, or one that many solves share."""

    entry_seconds = 6e-10

    def __init__(self, kernel: Kernel, X: Matrix, values: FloatArray, entry_rounding: float = 1.0) -> None:
        super().__init__(kernel, X)
        self.values = values
        self.entry_rounding = entry_rounding

    @classmethod
    def of(cls, matrix: KernelMatrix) -> "StoredMatrix":
        """Compute all of `matrix` once."""
        rows = np.arange(matrix.size)
        return cls(matrix.kernel, matrix.X, matrix.block(rows, rows), matrix.entry_rounding)

    @cached_property
    def diagonal(self) -> FloatArray:
        return np.diagonal(self.values).copy()

    def block(self, rows: IntArray, columns: IntArray, precision: Precision = np.float64) -> FloatArray:
        return gather(self.values, rows, columns, precision)

    def product(
        self, rows: IntArray, columns: IntArray, coefficients: FloatArray, precision: Precision = np.float64
    ) -> FloatArray:
        if coefficients.ndim == 2:
            spread = np.zeros((self.size, coefficients.shape[1]))
            np.add.at(spread, columns, coefficients)
            return (self.values @ spread)[rows]
        return combine_rows(self.values, columns, coefficients, rows)


def gather(values: FloatArray, rows: IntArray, columns: IntArray, precision: Precision) -> FloatArray:
    """Return values[rows, columns]."""
    result = np.empty((len(rows), len(columns)), precision)
    split_across_threads(
        lambda start, stop: _gather(values, rows[start:stop], columns, result[start:stop]),
        len(rows),
        result.size * StoredMatrix.entry_seconds,
    )
    return result


def combine_rows(values: FloatArray, rows: IntArray, weights: FloatArray, columns: IntArray) -> FloatArray:
    """Return weights @ values[rows, columns]."""
    result = np.zeros(len(columns))
    split_across_threads(
        lambda start, stop: _add_rows(values, rows, weights, columns[start:stop], result[start:stop]),
        len(columns),
        len(rows) * len(columns) * StoredMatrix.entry_seconds,
        unit=512,
    )
    return result


@njit(cache=True, nogil=True)
def _gather(values: FloatArray, rows: IntArray, columns: IntArray, result: FloatArray) -> None:
    for i in range(len(rows)):
        row = values[rows[i]]
        for j in range(len(columns)):
            result[i, j] = row[np.uint64(columns[j])]


@njit(cache=True, nogil=True, fastmath={"contract"})
def _add_rows(
    values: FloatArray, rows: IntArray, weights: FloatArray, columns: IntArray, result: FloatArray
) -> None:
    for i in range(len(rows)):
        row, weight = values[rows[i]], weights[i]
        for j in range(len(columns)):
            result[j] += weight * row[np.uint64(columns[j])]
