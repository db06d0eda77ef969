"""Sums of matrix-vector products in twice the working precision.

Every product and sum is split into its rounded value and its exact error, and the errors are summed apart
(Ogita, Rump and Oishi, SIAM J. Sci. Comput. 26, 2005).
"""

from typing import Self

import numpy as np
from scipy import sparse

from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.runtime.jit import inlined, jit


class CompensatedSum:
    """A vector to which products are added. `value` is right to rounding, however much they cancel."""

    def __init__(self, start: FloatArray) -> None:
        self._sums, self._errors = np.array(start, dtype=np.float64), np.zeros(len(start))

    def add(self, M: Matrix, v: FloatArray) -> Self:
        """Add Mv, for a dense or a CSR matrix."""
        if sparse.issparse(M):
            _add_sparse(self._sums, self._errors, M.indptr, M.indices, M.data, v)
        else:
            _add_dense(self._sums, self._errors, np.ascontiguousarray(M), v)
        return self

    @property
    def value(self) -> FloatArray:
        return self._sums + self._errors


@inlined
def _halves(a: float) -> tuple[float, float]:
    """Veltkamp's split into two numbers of 26 bits, whose products are exact."""
    stretched = (2.0**27 + 1) * a
    high = stretched - (stretched - a)
    return high, a - high


@inlined
def _add_product(total: float, error: float, a: float, b: float) -> tuple[float, float]:
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    new_total = total + product
    added = new_total - total
    return new_total, error + (product_error + (total - (new_total - added)) + (product - added))


@jit()
def _add_dense(sums: FloatArray, errors: FloatArray, M: FloatArray, v: FloatArray) -> None:
    for i in range(len(sums)):
        total, error = sums[i], errors[i]
        for j in range(len(v)):
            total, error = _add_product(total, error, M[i, j], v[j])
        sums[i], errors[i] = total, error


@jit()
def _add_sparse(
    sums: FloatArray,
    errors: FloatArray,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    v: FloatArray,
) -> None:
    for i in range(len(sums)):
        total, error = sums[i], errors[i]
        for k in range(starts[i], starts[i + 1]):
            total, error = _add_product(total, error, values[k], v[columns[k]])
        sums[i], errors[i] = total, error
