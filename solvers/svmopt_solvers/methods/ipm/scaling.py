"""A general QP in units that suit an interior-point method, and the way back."""

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import FloatArray, Matrix, column_magnitudes, largest
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.solver import Iterate

_PASSES = 6
_NOISE = 1e-13


class ScaledQP:
    """`qp` has no fixed variables, and its rows, columns, objective and x are all of about unit size.

    Rows and columns are equilibrated by Ruiz's iteration: divide each by the root of its largest entry.
    Every factor is a power of two, so scaling adds no rounding.
    """

    def __init__(self, given: GeneralQP) -> None:
        self._given = given
        self._kept = kept = np.flatnonzero(given.lower < given.upper)
        self._fixed = np.where(given.lower < given.upper, 0.0, given.lower)
        P, A = given.P[kept][:, kept], given.A[:, kept]
        q, b = (given.q + given.P @ self._fixed)[kept], given.b - given.A @ self._fixed
        lower, upper = given.lower[kept], given.upper[kept]

        columns, rows = np.ones(len(kept)), np.ones(len(b))
        for _ in range(_PASSES):
            curvature = P.diagonal() * columns**2
            scaled = _scaled(A, rows, columns)
            sizes = np.maximum(_magnitudes(scaled), curvature / _typical(curvature))
            columns, rows = (
                columns / _rounded(np.sqrt(sizes)),
                rows / _rounded(np.sqrt(_magnitudes(scaled.T))),
            )

        # x is at least as large as b and the bounds force it to be, unless b is only rounding noise.
        forced = max(largest(b * rows), largest(np.clip(0, lower, upper) / columns))
        with np.errstate(all="ignore"):
            widths = np.where(np.isfinite(upper - lower), upper - lower, np.fmin(abs(lower), abs(upper)))
            reach = _typical(np.fmin(np.abs(q) / P.diagonal(), widths) / columns)
        is_noise = forced < _NOISE * largest(reach * np.isfinite(upper - lower)) and reach < 1 / _NOISE
        length = reach if forced == 0 or is_noise else _typical(np.array([forced]))
        columns, rows = columns * length, rows / length
        self._cost = 1 / _typical(np.abs(q) * columns + P.diagonal() * columns**2)
        self._columns, self._rows = columns, rows
        self.qp = GeneralQP(
            _scaled(P, columns * self._cost, columns),
            q * columns * self._cost,
            _scaled(A, rows, columns),
            b * rows,
            lower / columns,
            upper / columns,
        )

    def restore(self, scaled_x: FloatArray, scaled_y: FloatArray, duals: FloatArray) -> Iterate:
        """Return a point of the scaled problem as one of the given problem."""
        given, x, y = self._given, self._fixed.copy(), scaled_y * self._rows / self._cost
        x[self._kept] = scaled_x * self._columns
        g = given.P @ x + given.q + given.A.T @ y if len(self._kept) < given.size else np.zeros(given.size)
        all_duals = np.maximum([g, -g], 0)
        all_duals[:, self._kept] = duals / (self._columns * self._cost)
        return Iterate(x, None, y, *all_duals)


def _scaled(M: Matrix, rows: FloatArray, columns: FloatArray) -> Matrix:
    if not sparse.issparse(M):
        return M * columns * rows[:, None]
    values = M.data * columns[M.indices] * np.repeat(rows, np.diff(M.indptr))
    return sparse.csr_array((values, M.indices, M.indptr), shape=M.shape)


def _magnitudes(M: Matrix) -> FloatArray:
    if 0 in M.shape:
        return np.zeros(M.shape[1])
    return column_magnitudes(M.tocsr() if sparse.issparse(M) else M)


def _rounded(sizes: FloatArray) -> FloatArray:
    """Return the nearest powers of two, and 1 for a size of 0."""
    return np.asarray(np.exp2(np.round(np.log2(np.where(sizes > 0, sizes, 1)))))


def _typical(sizes: FloatArray) -> float:
    """Return a power of two near the median of the sizes that are neither 0 nor infinite."""
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    return float(_rounded(sizes[len(sizes) // 2])) if len(sizes) else 1.0
