"""The Newton system when G is held in full, at well under one full factorisation a step."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from svmopt_solvers.arrays import FloatArray, IntArray, dense, dot
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.linalg.kkt import HELD
from svmopt_solvers.methods.ipm.bordered import BorderedSystem

_PROXIMAL = 1e-14
_STRIP_ENTRIES = 2**22
_DOMINANT = 100
"""A column dominates if it is this many times the size of an ordinary one."""


class DenseSystem(BorderedSystem):
    """The border B holds the groups' indicators, where H is 0.

    A linear kernel's few dominant columns, which would drown the others in G, also move into B: their part
    of w stays a variable as on the low-rank path, with H = 1.

    G is never built for variables that share a row of data, as regression's do. K is over distinct rows.
    """

    def __init__(self, form: StandardForm) -> None:
        self._form, gram = form, form.gram
        self._row, leaders = _distinct_rows(form)
        self._shares_rows = len(leaders) < form.size
        self._dominant = _dominant_columns(form, len(leaders))
        self.rank, self.step_flops = len(self._dominant), len(leaders) ** 3 / 6
        B = form.indicators()
        if self.rank:
            B = np.vstack([dense(gram.features.array[:, self._dominant]).T, B])
            rest = gram.features.take(leaders).array[
                :, np.setdiff1d(np.arange(gram.features.shape[1]), self._dominant)
            ]
            K = _in_strips(len(leaders), lambda rows: dense(rest[rows] @ rest.T))
        else:
            K = _in_strips(len(leaders), lambda rows: gram.block(leaders[rows], leaders))
        super().__init__(K, B, 1.0 * (np.arange(len(B)) < self.rank), is_exact=self.rank > 0)
        self._sums = np.concatenate([np.zeros(self.rank), form.sums])
        # Two free variables on one row have no curvature between them but this proximal term.
        self._least_curvature = _PROXIMAL * self._shares_rows * K.diagonal()[self._row]

    def weights(self, x: FloatArray, y: FloatArray) -> FloatArray | None:
        if not self.rank:
            return None
        w = self._form.gram.features.transposed_times(x)
        w[self._dominant] = y[: self.rank]
        return w

    def squared_norm(self, x: FloatArray, y: FloatArray, g: FloatArray) -> float:
        return dot(x, g - self._form.p - y @ self._B) + dot(y, self._H * y)

    def product(self, x: FloatArray) -> FloatArray:
        """Return Gx, less the dominant columns' part."""
        if self._shares_rows:
            return np.asarray(blas.dsymv(1.0, self._K.T, self._row_sums(x), lower=1)[self._row])
        return np.asarray(blas.dsymv(1.0, self._K.T, x, lower=1))

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.product(x) + self._form.p + y @ self._B, self._sums + self._H * y - self._B @ x

    def factor(self, D: FloatArray) -> None:
        self._D = D = np.clip(D, self._least_curvature, HELD)
        if self._shares_rows:  # Variables on one row act like springs in series.
            D = 1 / self._row_sums(1 / D)
            self._share = D[self._row] / self._D
        super().factor(D)

    def _row_sums(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self._row, values), dtype=np.float64)

    def _inverse(self, b: FloatArray) -> FloatArray:
        """Return about (G + D)⁻¹b. K moves each row's total, and D alone divides that among its variables."""
        if not self._shares_rows:
            return self._factor.solve(b)
        mean = self._row_sums(self._share * b)
        apart = (b - mean[self._row]) / self._D
        totals = self._factor.solve(mean) - self._row_sums(apart)
        return np.asarray(apart + self._share * totals[self._row])


def _in_strips(size: int, strip: Callable[[slice], FloatArray]) -> FloatArray:
    """Build a square matrix a few rows at a time, which bounds temporaries and lets Ctrl-C be heard."""
    height = max(_STRIP_ENTRIES // size, 64)
    if height >= size:
        return np.ascontiguousarray(strip(slice(None)))
    K = np.empty((size, size))
    for start in range(0, size, height):
        K[start : start + height] = strip(slice(start, start + height))
    return K


def _distinct_rows(form: StandardForm) -> tuple[IntArray, IntArray]:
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
    magnitudes = form.gram.features.magnitudes
    ranked = np.sort(magnitudes[magnitudes > 0])[::-1]
    ordinary = ranked[min(rows, len(ranked) // 2, 500)] if len(ranked) else 0.0
    return np.flatnonzero(magnitudes > _DOMINANT * ordinary)
