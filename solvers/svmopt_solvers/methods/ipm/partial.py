"""A cheap stand-in for the Cholesky factorisation of K + D.

Its steps are slightly off Newton's. The next step starts from exact residuals, and so mends that.
"""

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray, IntArray, largest
from svmopt_solvers.methods.ipm.cholesky import Cholesky

_SMALL = 150
_LEFT_OUT = 0.3
"""The rows that are left out have Σ K_tt/D_t below this, which bounds the relative error of a step."""

_SINGLE_CONDITION = 3e6
"""float32 serves while a bound on the condition number is below this."""


class PartialFactor:
    """Early in a run D is large, so the matrix is well conditioned and float32 factors it twice as fast.

    Late in a run most variables have settled at a bound, and their D dwarfs K. Only the other rows F are
    factored then. The settled rows S keep their coupling with F, and their Schur complement is taken as D_S.
    """

    def __init__(self, K: FloatArray, is_exact: bool) -> None:
        self._K, self._diagonal = K, np.abs(K.diagonal())
        self._is_exact = is_exact or len(K) <= _SMALL
        self._space = np.empty(K.size)  # Fresh memory at every step would be paid for in page faults.
        self._lift = 0.0

    def factor(self, D: FloatArray) -> None:
        stiffness = self._diagonal / D
        self._kept = kept = np.arange(len(D)) if self._is_exact else _unsettled(stiffness)
        self._scale = scale = 1 / np.sqrt(self._diagonal[kept] + D[kept])
        # Scaled to a unit diagonal, K's part has this trace, and no eigenvalue is below D's least share.
        condition = float((stiffness / (1 + stiffness)).sum() * (1 + stiffness.max()))
        is_single = not self._is_exact and condition < _SINGLE_CONDITION

        def build() -> FloatArray:
            space = self._space.view(np.float32 if is_single else np.float64)
            M = space[: len(kept) ** 2].reshape(len(kept), len(kept))
            _gather(self._K, kept, scale, M)
            return M

        self._factor = Cholesky(build, 0.0 if is_single else self._lift / 10)
        self._lift = 0.0 if is_single else self._factor.lift
        if len(kept) < len(D):
            self._softness = 1 / D
            self._softness[kept] = 0

    def solve(self, b: FloatArray) -> FloatArray:
        kept = self._kept
        if len(kept) == len(b):
            return self._solve_kept(b)
        inner = self._solve_kept(b[kept] - _rows_times(self._K, kept, self._softness * b))
        result: FloatArray = self._softness * (b - _combined_rows(self._K, kept, inner))
        result[kept] = inner
        return result

    def _solve_kept(self, b: FloatArray) -> FloatArray:
        scaled = self._scale * b
        size = largest(scaled) or 1.0  # Keeps it within the range of float32.
        return size * self._scale * self._factor.solve(scaled / size)


def _unsettled(stiffness: FloatArray) -> IntArray:
    order = np.argsort(stiffness)
    settled = min(int(np.searchsorted(np.cumsum(stiffness[order]), _LEFT_OUT)), len(order) - 1)
    return np.sort(order[settled:]) if 8 * settled > len(order) else np.arange(len(order))


@njit(cache=True, nogil=True)
def _gather(K: FloatArray, kept: IntArray, scale: FloatArray, M: FloatArray) -> None:
    """Fill the upper triangle. The tiny constant keeps slow, subnormal numbers out of the factor."""
    tiny = 1e-12 if M.itemsize == 4 else 1e-100
    for i in range(len(kept)):
        row, source, columns, scales = M[i, i:], K[kept[i]], kept[i:], scale[i:]
        for j in range(len(row)):
            row[j] = source[np.uint64(columns[j])] * scale[i] * scales[j] + tiny
        row[0] = 1


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _rows_times(K: FloatArray, rows: IntArray, v: FloatArray) -> FloatArray:
    """Return K[rows] @ v without copying the rows."""
    result = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(v)):
            total += K[rows[i], j] * v[j]
        result[i] = total
    return result


@njit(cache=True, nogil=True, fastmath={"contract"})
def _combined_rows(K: FloatArray, rows: IntArray, weights: FloatArray) -> FloatArray:
    """Return weights @ K[rows] without copying the rows."""
    result = np.zeros(len(K))
    for i in range(len(rows)):
        row, weight = K[rows[i]], weights[i]
        for j in range(len(row)):
            result[j] += weight * row[j]
    return result
