"""G + diag(d), for a solver that knows no diagonal."""

import numpy as np
from scipy import sparse

from svmopt_solvers.gram.features import Features, features_of
from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.gram.shift import stored_by_density
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Precision
from svmopt_solvers.runtime.forks import cached_property


class ExtendedGram(Gram):
    """Each variable gains a feature √d of its own. Those beyond the size of G have no other."""

    def __init__(self, base: Gram, d: FloatArray) -> None:
        super().__init__(base.matrix, len(d))
        self._base, self._d = base, d

    @cached_property
    def diagonal(self) -> FloatArray:
        return np.pad(self._base.diagonal, (0, self.size - self._base.size)) + self._d

    def block(self, rows: IntArray, columns: IntArray, precision: Precision = np.float64) -> FloatArray:
        rows, columns = np.asarray(rows), np.asarray(columns)
        i, j = rows < self._base.size, columns < self._base.size
        result = np.where(rows[:, None] == columns, self._d[columns], 0).astype(precision)
        if i.any() and j.any():
            result[np.ix_(i, j)] += self._base.block(rows[i], columns[j], precision)
        return result

    def block_product(
        self, rows: IntArray, columns: IntArray, coefficients: FloatArray, precision: Precision = np.float64
    ) -> FloatArray:
        i, j = rows < self._base.size, columns < self._base.size
        result: FloatArray = (self._d * np.bincount(columns, coefficients, self.size))[rows]
        result[i] += self._base.block_product(rows[i], columns[j], coefficients[j], precision)
        return result

    def row_loads(self, x: FloatArray) -> FloatArray:
        return self._base.row_loads(x[: self._base.size])

    @cached_property
    def features(self) -> Features:
        Z = sparse.csr_array(self._base.features.array)
        padded = sparse.vstack([Z, sparse.csr_array((self.size - Z.shape[0], Z.shape[1]))])
        own = sparse.diags_array(np.sqrt(self._d), format="csr")[:, self._d.nonzero()[0]]
        return features_of(stored_by_density(sparse.hstack([padded, own], format="csr")))
