"""A cache of rows of G, for kernels whose entries cost more to compute than to read."""

import numpy as np

from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.gram.stored import combine_rows, gather
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Precision
from svmopt_solvers.runtime.forks import cached_property
from svmopt_solvers.runtime.memory import affordable

_WHOLE_ROW_FROM = 0.4
_ROWS_AT_ONCE = 1024


class CachedGram(Gram):
    """G, with whole float32 rows kept from the products that needed most of them anyway.

    Rows are kept until the cache is full, and never evicted: the variables that move first keep moving.
    Requests in float64 go straight to `gram`.
    """

    def __init__(self, gram: Gram, megabytes: float) -> None:
        super().__init__(gram.matrix, gram.size)
        self._gram = gram
        capacity = int(affordable(min(megabytes * 2**20, 4.0 * gram.size**2)) / (4 * gram.size))
        self._rows = np.empty((capacity, gram.size), np.float32)
        self._slot, self._filled = np.full(gram.size, -1), 0

    @cached_property
    def diagonal(self) -> FloatArray:
        return self._gram.diagonal

    def block(self, rows: IntArray, columns: IntArray, precision: Precision = np.float64) -> FloatArray:
        is_new = self._slot[rows] < 0
        if precision is np.float64 or is_new.all():
            return self._gram.block(rows, columns, precision)
        result = gather(self._rows, np.maximum(self._slot[rows], 0), columns, precision)
        result[is_new] = self._gram.block(rows[is_new], columns, precision)
        return result

    def block_product(
        self, rows: IntArray, columns: IntArray, coefficients: FloatArray, precision: Precision = np.float64
    ) -> FloatArray:
        if precision is np.float64:
            return self._gram.block_product(rows, columns, coefficients)
        if len(rows) >= _WHOLE_ROW_FROM * self.size:
            self._store(columns[self._slot[columns] < 0][: len(self._rows) - self._filled])
        is_new = self._slot[columns] < 0
        result = combine_rows(self._rows, self._slot[columns[~is_new]], coefficients[~is_new], rows)
        return result + self._gram.block_product(rows, columns[is_new], coefficients[is_new], precision)

    def row_loads(self, x: FloatArray) -> FloatArray:
        return self._gram.row_loads(x)

    def _store(self, variables: IntArray) -> None:
        for start in range(0, len(variables), _ROWS_AT_ONCE):
            some = variables[start : start + _ROWS_AT_ONCE]
            slots = self._filled + np.arange(len(some))
            self._rows[slots[0] : slots[-1] + 1] = self._gram.block(some, np.arange(self.size), np.float32)
            self._slot[some], self._filled = slots, self._filled + len(some)
