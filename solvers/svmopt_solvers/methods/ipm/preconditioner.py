"""A cheap stand-in for the Cholesky factorisation of K + D."""

import numpy as np
from numba import njit
from scipy.linalg import blas

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.methods.ipm.cholesky import Cholesky

LEFT_OUT = 10.0
"""The rows that are left out have Σ K_tt/D_t below this, which bounds the preconditioned spectrum."""

SINGLE_IS_ENOUGH = 1e5
SINGLE_IS_USEFUL = 1e8


class Preconditioner:
    """Early in a run D is large, so the matrix is well conditioned and float32 factors it twice as fast.

    Late in a run most variables have settled at a bound, and their D dwarfs K. Only the other rows F are
    factored then. The settled rows S keep their coupling with F, and their Schur complement is taken as D_S.
    """

    def __init__(self, K: FloatArray) -> None:
        self._K, self._diagonal = K, np.abs(K.diagonal())
        self._space = np.empty(K.size)  # Fresh memory at every step would cost a page fault per 512 entries.
        self._lift = 0.0

    def factor(self, D: FloatArray, exactly: bool) -> None:
        stiffness = self._diagonal / D
        self._kept = kept = np.arange(len(D)) if exactly else _unsettled(stiffness)
        size = len(kept)
        # The matrix is scaled to a unit diagonal. Its eigenvalues lie between the least share of D and this sum.
        self._scale = scale = 1 / np.sqrt(self._diagonal[kept] + D[kept])
        condition = float((stiffness / (1 + stiffness)).sum() * (1 + stiffness.max()))
        is_single = not exactly and condition < SINGLE_IS_USEFUL
        self.is_accurate = size == len(D) and (not is_single or condition < SINGLE_IS_ENOUGH)

        def build() -> FloatArray:
            M = self._space.view(np.float32 if is_single else np.float64)[: size**2].reshape(size, size)
            _gather(self._K, kept, scale, M)
            return M

        self._factor = Cholesky(build, 0.0 if is_single else self._lift)
        self._lift = self._lift if is_single else self._factor.lift
        if size < len(D):
            self._softness = 1 / D
            self._softness[kept] = 0
            self._coupling = self._K.take(kept, axis=0).T

    def solve(self, b: FloatArray) -> FloatArray:
        if len(self._kept) == len(b):
            return self._solve_kept(b)
        inner = self._solve_kept(b[self._kept] - blas.dgemv(1.0, self._coupling, self._softness * b, trans=1))
        result: FloatArray = self._softness * (b - blas.dgemv(1.0, self._coupling, inner))
        result[self._kept] = inner
        return result

    def _solve_kept(self, b: FloatArray) -> FloatArray:
        scaled = self._scale * b
        size = float(np.abs(scaled).max()) or 1.0  # Keeps it within the range of float32.
        return size * self._scale * self._factor.solve(scaled / size)


def _unsettled(stiffness: FloatArray) -> IntArray:
    order = np.argsort(stiffness)
    settled = min(int(np.searchsorted(np.cumsum(stiffness[order]), LEFT_OUT)), len(order) - 1)
    return np.sort(order[settled:]) if 4 * settled > len(order) else np.arange(len(order))


@njit(cache=True, nogil=True)
def _gather(K: FloatArray, kept: IntArray, scale: FloatArray, M: FloatArray) -> None:
    """Fill the upper triangle. The tiny constant keeps float32 clear of subnormal numbers, which are slow."""
    tiny = 1e-12 if M.itemsize == 4 else 1e-100
    for i in range(len(kept)):
        row, source, columns, scales = M[i, i:], K[kept[i]], kept[i:], scale[i:]
        for j in range(len(row)):
            row[j] = source[np.uint64(columns[j])] * scales[0] * scales[j] + tiny
        row[0] = 1
