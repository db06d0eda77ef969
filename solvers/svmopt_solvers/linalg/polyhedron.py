"""The nearest point of a polyhedron Aw ≥ h, or a proof that it is empty."""

import numpy as np
from scipy import sparse

from svmopt_solvers.runtime.arrays import EPSILON, BoolArray, FloatArray, IntArray, Matrix, largest

_MOST_FLOPS = 1e10
"""A projection that would cost more than this is not tried."""
_MOST_ROUNDS = 30
_FARTHEST = 1e7
"""A point that is this multiple of the worst violation away counts as none."""


class Polyhedron:
    """Aw ≥ h. A row with one entry is a bound, `lower` ≤ w ≤ `upper`, and is met exactly."""

    def __init__(self, A: Matrix, h: FloatArray) -> None:
        self.A, self.h = sparse.csr_array(A, copy=True), h
        self.A.eliminate_zeros()
        self.is_bound = np.diff(self.A.indptr) == 1
        entries = self.A.indptr[:-1][self.is_bound]
        a, columns = self.A.data[entries], self.A.indices[entries]
        limits = h[self.is_bound] / a
        limits = np.where(a * limits < h[self.is_bound], np.nextafter(limits, a * np.inf), limits)
        self.lower, self.upper = np.full(A.shape[1], -np.inf), np.full(A.shape[1], np.inf)
        np.maximum.at(self.lower, columns[a > 0], limits[a > 0])
        np.minimum.at(self.upper, columns[a < 0], limits[a < 0])
        self._sizes = abs(self.A)

    def rounding(self, w: FloatArray) -> FloatArray:
        """Bound the rounding error of each entry of Aw − h."""
        return np.asarray(8 * EPSILON * (self._sizes @ np.abs(w) + np.abs(self.h)))

    def contains(self, w: FloatArray) -> bool:
        """Test Aw ≥ h to rounding, which is all that an equality allows."""
        return bool((self.h - self.A @ w <= self.rounding(w)).all())

    def nearest(self, w: FloatArray, may_move: BoolArray) -> tuple[FloatArray, FloatArray | None]:
        """Return the nearest point that differs from w only where it `may_move`, and None.

        If there is none, return w, and any y ≥ 0 that was found with hᵀy > 0 and Aᵀy = 0 in those columns.
        A row is taken into account once it has been violated.
        """
        point, is_working = w, np.zeros(len(self.h), dtype=bool)
        shortfalls = self.h - self.A @ w - self.rounding(w) / 4
        for _ in range(_MOST_ROUNDS):
            is_new = (self.h - self.A @ point > self.rounding(point)) & ~is_working
            if not is_new.any():
                return self._refined(point, may_move), None
            is_working |= is_new
            rows = is_working.nonzero()[0]
            if (block := self._block(rows, may_move)) is None:
                break
            E, columns, lengths = block
            step, weights = _shortest_step(E, shortfalls[rows] / lengths)
            if step is None:
                return w, np.bincount(rows, weights / lengths, len(self.h)).astype(np.float64)
            point = _moved(w, columns, step)
        return w, None

    def _refined(self, w: FloatArray, may_move: BoolArray) -> FloatArray:
        """Put the tight rows just inside. Least squares leaves two opposite rows on their common plane."""
        may_move = may_move & (w > self.lower) & (w < self.upper)
        for _ in range(2):
            w = np.clip(w, self.lower, self.upper)
            slack, rounding = self.A @ w - self.h, self.rounding(w)
            rows = ((slack < rounding) & ~self.is_bound).nonzero()[0]
            if (slack >= rounding / 8)[rows].all() or (block := self._block(rows, may_move)) is None:
                break
            E, columns, lengths = block
            w = _moved(w, columns, np.linalg.lstsq(E, (rounding / 2 - slack)[rows] / lengths)[0])
        return np.clip(w, self.lower, self.upper)

    def _block(self, rows: IntArray, may_move: BoolArray) -> tuple[FloatArray, IntArray, FloatArray] | None:
        """Return these rows with length 1, on the columns that they use, with those columns and lengths."""
        A = self.A[rows]
        columns = np.unique(A.indices[may_move[A.indices]])
        if len(rows) * len(columns) * min(len(rows), len(columns)) > _MOST_FLOPS:
            return None
        E = A[:, columns].toarray()
        lengths = np.linalg.norm(E, axis=1)
        lengths[lengths == 0] = 1
        return E / lengths[:, None], columns, lengths


def _moved(w: FloatArray, columns: IntArray, step: FloatArray) -> FloatArray:
    """Add the step. An entry that it cancels to rounding becomes 0."""
    result, new = w.copy(), w[columns] + step
    result[columns] = np.where(np.abs(new) > 64 * EPSILON * largest(step), new, 0)
    return result


def _shortest_step(E: FloatArray, f: FloatArray) -> tuple[FloatArray | None, FloatArray]:
    """Minimise ‖s‖ subject to Es ≥ f. Return s, or None if there is none, and the rows' weights u.

    The u ≥ 0 that minimises ‖Eᵀu‖² + (1 − fᵀu)² gives s = Eᵀu / (1 − fᵀu), and is Farkas's proof if
    that minimum is 0 (Lawson and Hanson, Solving Least Squares Problems, chapter 23).
    """
    from scipy.optimize import nnls

    target = np.zeros(E.shape[1] + 1)
    target[-1] = 1
    u, residual = nnls(np.vstack([E.T, f / f.max()]), target, maxiter=50 * len(f) + 100)
    u[u < 64 * EPSILON * u.max()] = 0
    if residual * _FARTHEST < 1:
        return None, u
    return np.linalg.lstsq(E[u > 0], f[u > 0])[0], u  # The same s, without the division's cancellation.
