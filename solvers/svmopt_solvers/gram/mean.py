"""G with one more variable, whose feature vector is a mean of rows."""

from typing import Self

import numpy as np
from scipy import sparse

from svmopt_solvers.gram.features import Features, features_of
from svmopt_solvers.gram.matrix import KernelMatrix
from svmopt_solvers.gram.operator import Gram, RowGram
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Precision, dot
from svmopt_solvers.runtime.forks import cached_property


class MeanGram(Gram):
    """The variables of `base`, then one with φ = Σ shares_t·φ_t. Its multiplier constrains a mean of f."""

    def __init__(self, base: RowGram, shares: FloatArray) -> None:
        super().__init__(base.matrix, base.size + 1)
        self._base, self._shares = base, shares
        to_mean = base.product(shares)
        self._last_row = np.append(to_mean, dot(shares, to_mean))

    @cached_property
    def diagonal(self) -> FloatArray:
        return np.append(self._base.diagonal, self._last_row[-1])

    def block(self, rows: IntArray, columns: IntArray, precision: Precision = np.float64) -> FloatArray:
        last = self._base.size
        result = self._base.block(rows % last, columns % last, precision)
        result[rows == last] = self._last_row[columns]
        result[:, columns == last] = self._last_row[rows, None]
        return result

    def block_product(
        self, rows: IntArray, columns: IntArray, coefficients: FloatArray, precision: Precision = np.float64
    ) -> FloatArray:
        last = self._base.size
        plain = columns != last
        result = self._last_row[rows] * coefficients[~plain].sum()
        if plain.any():
            result += self._base.block_product(rows % last, columns[plain], coefficients[plain], precision)
        result[rows == last] = dot(self._last_row[columns], coefficients)
        return np.asarray(result)

    def row_loads(self, x: FloatArray) -> FloatArray:
        shares = np.abs(self._shares)
        return self._base.row_loads(x[:-1] + x[-1] * shares.sum() * shares)

    def over(self, matrix: KernelMatrix) -> Self:
        other = super().over(matrix)
        other._base = self._base.over(matrix)
        return other

    @cached_property
    def features(self) -> Features:
        Z = self._base.features
        mean = Z.transposed_times(self._shares)[None]
        return features_of(
            sparse.vstack([Z.array, sparse.csr_array(mean)], "csr")
            if Z.is_sparse
            else np.vstack([Z.array, mean])
        )
