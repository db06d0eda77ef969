"""Units in which a general QP's rows, columns, objective and solution are all of about size 1."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.runtime.arrays import FloatArray, Matrix, largest

_PASSES = 6
_NOISE = 1e-13
"""A right-hand side below this share of the box's width may be only rounding."""


@dataclass(frozen=True)
class Units:
    """x = columns ∘ (scaled x), and the equations and the objective are multiplied by `rows` and `cost`.

    Every factor is a power of two, so scaling adds no rounding.
    """

    columns: FloatArray
    rows: FloatArray
    cost: float

    @classmethod
    def of(cls, qp: GeneralQP) -> Self:
        """Equilibrate by Ruiz's iteration: divide each row and column by the root of its largest entry."""
        diagonal, columns, rows = qp.P.diagonal(), np.ones(qp.size), np.ones(len(qp.b))
        for _ in range(_PASSES):
            curvature, (of_rows, of_columns) = diagonal * columns**2, _magnitudes(qp.A, rows, columns)
            sizes = np.maximum(of_columns, curvature / _typical(curvature))
            by_column, by_row = _rounded(np.sqrt(sizes)), _rounded(np.sqrt(of_rows))
            if (by_column == 1).all() and (by_row == 1).all():
                break
            columns, rows = columns / by_column, rows / by_row

        # x is at least as large as b and the bounds force it to be, unless b is only rounding noise.
        lower, upper = qp.lower, qp.upper
        forced = max(largest(qp.b * rows), largest(np.clip(0, lower, upper) / columns))
        with np.errstate(all="ignore"):
            is_boxed = np.isfinite(upper - lower)
            widths = np.where(is_boxed, upper - lower, np.fmin(abs(lower), abs(upper)))
            reach = _typical(np.fmin(np.abs(qp.q) / diagonal, widths) / columns)
        is_noise = is_boxed.any() and forced < _NOISE * reach < 1
        length = _typical(np.array([reach if forced == 0 or is_noise else forced]))
        columns, rows = columns * length, rows / length
        return cls(columns, rows, 1 / _typical(np.abs(qp.q) * columns + diagonal * columns**2))

    @np.errstate(over="ignore")
    def scaled(self, qp: GeneralQP) -> GeneralQP:
        return replace(
            qp,
            P=_scaled(qp.P, self.columns * self.cost, self.columns),
            q=qp.q * self.columns * self.cost,
            A=_scaled(qp.A, self.rows, self.columns),
            b=qp.b * self.rows,
            lower=qp.lower / self.columns,
            upper=qp.upper / self.columns,
            constant=qp.constant * self.cost,
        )


def _scaled(M: Matrix, rows: FloatArray, columns: FloatArray) -> Matrix:
    if not sparse.issparse(M):
        return M * columns * rows[:, None]
    values = M.data * columns[M.indices] * np.repeat(rows, np.diff(M.indptr))
    return sparse.csr_array((values, M.indices, M.indptr), shape=M.shape)


def _magnitudes(M: Matrix, rows: FloatArray, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the largest entry of each row and of each column of the scaled matrix."""
    if not sparse.issparse(M):
        sizes = np.abs(_scaled(M, rows, columns))
        return sizes.max(axis=1, initial=0), sizes.max(axis=0, initial=0)
    row, of_rows, of_columns = np.repeat(np.arange(len(rows)), np.diff(M.indptr)), 0 * rows, 0 * columns
    sizes = np.abs(M.data) * columns[M.indices] * rows[row]
    np.maximum.at(of_rows, row, sizes)
    np.maximum.at(of_columns, M.indices, sizes)
    return of_rows, of_columns


def _rounded(sizes: FloatArray) -> FloatArray:
    """Return the nearest powers of two, and 1 for a size of 0."""
    return np.asarray(np.exp2(np.round(np.log2(np.where(sizes > 0, sizes, 1)))))


def _typical(sizes: FloatArray) -> float:
    """Return a power of two near the median of the sizes that are neither 0 nor infinite."""
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    return float(_rounded(sizes[len(sizes) // 2])) if len(sizes) else 1.0
