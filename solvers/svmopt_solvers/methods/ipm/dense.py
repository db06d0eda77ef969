"""The Newton system when G is held in full, at well under one full factorisation a step."""

import numpy as np
from scipy.linalg import blas

from svmopt_solvers.arrays import FloatArray, IntArray, dense, dot
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.methods.ipm.cholesky import Cholesky
from svmopt_solvers.methods.ipm.preconditioner import Preconditioner
from svmopt_solvers.qp import StandardForm

_ALWAYS_EXACT = 150
_ACCURACY = 1e-3
_MOST_ITERATIONS = 25
_DOMINANT = 100


class DenseSystem:
    """Solves [[G + D, Bᵀ], [B, −H]] by its Schur complement, with a `Preconditioner` for G + D.

    B holds the groups' indicators, where H is 0. A linear kernel's few dominant columns, which would drown
    the others in G, also move into B: their part of w stays a variable as on the low-rank path, with H = 1.

    G is never built for variables that share a row of data, as regression's do. It is K over distinct rows.
    """

    correctors = 2

    def __init__(self, form: StandardForm) -> None:
        self._form, gram = form, form.gram
        self._row, leaders = rows_of(form)
        self._shares_rows = len(leaders) < form.size
        self._dominant = _dominant_columns(form, len(leaders))
        self.rank = len(self._dominant)
        self._B = (form.group == np.arange(len(form.sums))[:, None]).astype(np.float64)
        if self.rank:
            self._B = np.vstack([dense(gram.factor[:, self._dominant]).T, self._B])
            rest = gram.factor[leaders][:, np.setdiff1d(np.arange(gram.factor.shape[1]), self._dominant)]
            self._K = np.ascontiguousarray(dense(rest @ rest.T))
        else:
            self._K = gram.block(leaders, leaders)
        self._H = np.concatenate([np.ones(self.rank), np.zeros(len(form.sums))])
        self._sums = np.concatenate([np.zeros(self.rank), form.sums])
        self._preconditioner = Preconditioner(self._K)
        self._must_be_exact = self.rank > 0 or len(leaders) <= _ALWAYS_EXACT
        self.step_flops = len(leaders) ** 3 / 6

    def weights(self, x: FloatArray, y: FloatArray) -> FloatArray | None:
        if not self.rank:
            return None
        w = np.asarray(self._form.gram.factor.T @ x)
        w[self._dominant] = y[: self.rank]
        return w

    def squared_norm(self, x: FloatArray, y: FloatArray, g: FloatArray) -> float:
        return dot(x, g - self._form.p - y @ self._B) + dot(y, self._H * y)

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._G_times(x) + self._form.p + y @ self._B, self._sums + self._H * y - self._B @ x

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        return False

    def factor(self, D: FloatArray) -> None:
        self._D = D = np.minimum(D, 1e200)
        if self._shares_rows:  # Variables on one row act like springs in series.
            D = 1 / np.bincount(self._row, 1 / D)
            self._share = D[self._row] / self._D
        self._preconditioner.factor(D, self._must_be_exact)
        self._border = np.array([self._inverse(row) for row in self._B]).reshape(self._B.shape)
        self._schur = Cholesky((self._B @ self._border.T + np.diag(self._H)).copy)

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Conjugate gradients, projected so that every iterate meets the second equation.

        Gould, Hribar and Nocedal, SIAM J. Sci. Comput. 23, 2001.
        """
        dx, dy = self._estimate(top, bottom)
        if self._preconditioner.is_accurate:
            return dx, dy
        product = self._G_times(dx) + self._D * dx
        residual, enough = top - product - dy @ self._B, _ACCURACY**2 * dot(dx, product)
        direction, before = np.zeros(len(dx)), np.inf
        for _ in range(_MOST_ITERATIONS):
            descent, shift = self._estimate(residual, np.zeros(len(dy)))
            dy += shift
            residual -= shift @ self._B
            energy = dot(residual, descent)
            if energy <= enough:
                return dx, dy
            direction, before = descent + energy / before * direction, energy
            product = self._G_times(direction) + self._D * direction
            if (curvature := dot(direction, product)) <= 0:
                break
            dx += energy / curvature * direction
            residual -= energy / curvature * product
        self._must_be_exact = True
        self.factor(self._D)
        return self._estimate(top, bottom)

    def _estimate(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        dx = self._inverse(top)
        dy = self._schur.solve(self._B @ dx - bottom)
        return dx - dy @ self._border, dy

    def _G_times(self, x: FloatArray) -> FloatArray:
        if self._shares_rows:
            return np.asarray(blas.dsymv(1.0, self._K.T, np.bincount(self._row, x), lower=1)[self._row])
        return np.asarray(blas.dsymv(1.0, self._K.T, x, lower=1))

    def _inverse(self, b: FloatArray) -> FloatArray:
        """Return about (G + D)⁻¹b. K moves each row's total, and D alone divides that among its variables."""
        if not self._shares_rows:
            return self._preconditioner.solve(b)
        mean = np.bincount(self._row, self._share * b)
        apart = (b - mean[self._row]) / self._D
        totals = self._preconditioner.solve(mean) - np.bincount(self._row, apart)
        return np.asarray(apart + self._share * totals[self._row])


def rows_of(form: StandardForm) -> tuple[IntArray, IntArray]:
    """Number the distinct feature vectors. Return each variable's number, and a variable for each number."""
    variables = np.arange(form.size)
    if not isinstance(form.gram, RowGram):
        return variables, variables
    _, leaders, row = np.unique(form.gram.distinct_rows, return_index=True, return_inverse=True)
    return (row, leaders) if len(leaders) < form.size else (variables, variables)


def _dominant_columns(form: StandardForm, rows: int) -> IntArray:
    """Find a linear kernel's columns that are far larger than the rest, unless they span all the rows."""
    if not form.gram.linear:
        return np.zeros(0, dtype=np.intp)
    magnitudes = form.gram.feature_magnitudes
    ranked = np.sort(magnitudes[magnitudes > 0])[::-1]
    ordinary = ranked[min(rows, len(ranked) // 2, 500)] if len(ranked) else 0.0
    return np.flatnonzero(magnitudes > _DOMINANT * ordinary)
