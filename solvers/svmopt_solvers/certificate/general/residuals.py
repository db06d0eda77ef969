"""A general QP's KKT residuals, each relative to the terms of its own equation. They prove nothing alone."""

from math import inf, isnan
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, Matrix, column_magnitudes, dot, largest
from svmopt_solvers.runtime.forks import cached_property

ROUNDING = 8 * EPSILON
"""A sum within this share of its terms counts as zero: rounding the data could have made it so."""

_FLOOR = 1e-3
"""Where all the terms of an equation vanish, it is measured against this share of its neighbours'."""
_LEAST_FLOOR = 1e-9
"""An objective that goes to 0 is measured against `_FLOOR` times the least cost times the least length. If
that is above 1 in the user's units it could hide much, and falls to 1, or to this share if that is more."""
_NOISE = 1e-12
"""A cost below this share of the largest term may be only rounding."""
_SPREAD = 4
"""An equation may take on the rounding of neighbours whose terms are up to this many times its own."""


class Residuals(NamedTuple):
    gap: float
    """The relative gap to first order."""
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementarity: float

    @property
    def worst(self) -> float:
        return inf if any(map(isnan, self)) else float(max(self))


class Magnitudes:
    """A QP in balanced units, with the sizes against which its residuals are measured."""

    def __init__(self, qp: GeneralQP, cost_unit: float = inf) -> None:
        self.qp, self._cost_unit = qp, cost_unit
        self.At: Matrix = qp.A.T.tocsr() if sparse.issparse(qp.A) else np.ascontiguousarray(qp.A.T)
        self.abs_P, self.abs_A = abs(qp.P), abs(qp.A)
        self.abs_At = self.abs_A.T
        self.has_lower, self.has_upper = np.isfinite(qp.lower), np.isfinite(qp.upper)
        self.finite_lower = np.where(self.has_lower, qp.lower, 0.0)
        self.finite_upper = np.where(self.has_upper, qp.upper, 0.0)

    @cached_property
    @np.errstate(all="ignore")
    def _least_length(self) -> float:
        """The smallest size that the data suggest for x: the measure of an x that goes to 0."""
        qp = self.qp
        return _least_positive(qp.b / column_magnitudes(self.At), qp.q / qp.P.diagonal(), qp.lower, qp.upper)

    @cached_property
    def _least_slope(self) -> float:
        return _least_positive(self.qp.q, self.qp.P.diagonal() * self._least_length)

    def length(self, x: FloatArray) -> float:
        return max(largest(x), self._least_length)

    def slope(self, slopes: FloatArray) -> float:
        return max(largest(slopes), self._least_slope)

    def objective_size(self, value: float, other: float, gap: float, rounding: float) -> float:
        """Return what a gap is relative to, given both values less the constant, which must not excuse it."""
        shifts = {0.0, self.qp.constant}
        return min(self._size_of(value + shift, other + shift, gap, rounding) for shift in shifts)

    def _size_of(self, value: float, other: float, gap: float, rounding: float) -> float:
        """The size is infinite if the gap and both values are only rounding."""
        if max(abs(value), abs(other), gap) <= rounding:
            return inf
        least = self._least_slope * self._least_length
        return max(abs(value), abs(other), _LEAST_FLOOR * least, min(_FLOOR * least, self._cost_unit))

    def objective_rounding(self, x: FloatArray, Px: FloatArray) -> float:
        """Return how far rounding x, and summing its terms, may move the objective."""
        sizes = np.abs(x)
        return ROUNDING * dot(sizes, np.abs(Px) + np.abs(self.qp.q) + ROUNDING * (self.abs_P @ sizes))

    def residuals(
        self, returned: FloatArray, y: FloatArray, s: FloatArray | None, t: FloatArray | None
    ) -> Residuals:
        """Measure a point as a solver returned it. Without s and t, take (g)₊ and (−g)₊."""
        qp = self.qp
        x = np.clip(returned, qp.lower, qp.upper)
        Px, Aty = qp.P @ x, self.At @ y
        g, primal_residual = Px + qp.q + Aty, qp.b - qp.A @ x
        if s is None or t is None:
            s, t = np.maximum(g, 0) * self.has_lower, np.maximum(-g, 0) * self.has_upper
        valid_s, valid_t = np.maximum(s, 0) * self.has_lower, np.maximum(t, 0) * self.has_upper
        dual_residual = g - valid_s + valid_t

        # A far bound would magnify the rounding in its multiplier. The proof of the lower bound removes that.
        length = self.length(x)
        slacks = np.minimum([x - qp.lower, qp.upper - x], length)
        products = valid_s * slacks[0] + valid_t * slacks[1]
        gap = float(products.sum()) + abs(dot(x, dual_residual)) + abs(dot(y, primal_residual))
        value = dot(x, Px / 2 + qp.q)
        objective = self.objective_size(value, value - gap, gap, self.objective_rounding(x, Px))

        slopes = np.abs(Px) + np.abs(qp.q) + np.abs(Aty)
        steepest = self.slope(slopes)
        # A cost keeps its equation from vanishing. Its neighbours' units would hide a slope that it leaves.
        terms = self.abs_P @ np.abs(x) + np.abs(qp.q) + self.abs_At @ np.abs(y)
        slopes += np.minimum(np.where(np.abs(qp.q) > _NOISE * steepest, terms, inf), _FLOOR * steepest)
        lengths = np.abs(x) + _FLOOR * length
        row_sizes = self.abs_A @ lengths + np.abs(qp.b)
        return Residuals(
            gap / objective,
            largest(dual_residual / slopes),
            max(
                largest((returned - x) / lengths),
                largest(primal_residual / np.where(row_sizes, row_sizes, 1)),
            ),
            largest((np.abs(s - valid_s) + np.abs(t - valid_t)) / slopes),
            largest(products) / objective,
        )


def rounding_of(terms: FloatArray, widest: FloatArray) -> FloatArray:
    """Return how much of each sum is rounding, given the size of its terms.

    `widest` is what that size would be if every unknown were as large as the largest. A sum whose terms are
    themselves only rounding beside that should have been 0 + 0.
    """
    rounding = ROUNDING * np.clip(widest, terms, _SPREAD * terms)
    return np.where(terms <= ROUNDING * widest, 2 * terms, rounding)


def _least_positive(*arrays: FloatArray) -> float:
    sizes = np.abs(np.concatenate(arrays))
    sizes = sizes[(sizes > 0) & (sizes < inf)]
    return float(sizes.min()) if len(sizes) else 1.0
