"""The judge of a general QP: scaled KKT residuals and the gap, or a ray that proves there is no optimum.

With infinite bounds there is no cheap way to make a point feasible, so [dual, primal] holds the optimum
only as nearly as the residuals vanish. `optimal` therefore asks all of them to be within `tol`.
"""

from collections.abc import Iterator
from functools import cached_property
from math import inf, isfinite

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import EPSILON, FloatArray, column_magnitudes, dot, largest
from svmopt_solvers.errors import InputError
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.results import Certificate, Point, Status
from svmopt_solvers.forms.solver import Iterate

RAY_TOLERANCE = 1e-9
"""A ray must be exact for a matrix whose entries are within this share of A's."""

FEASIBLE = 1e-7
"""`unbounded` also needs a point whose scaled infeasibility is below this."""

_FLOOR = 1e-3
"""Where all the terms of an equation vanish, it is measured against this share of its neighbours'."""

_NOISE = 1e-12
"""A cost below this share of the largest term may be only rounding."""


class GeneralJudge:
    """Certifies iterates of one QP. Each residual is divided by the size of its own equation's terms."""

    def __init__(self, qp: GeneralQP) -> None:
        self._qp = qp
        self._abs_P, self._abs_A = abs(qp.P), abs(qp.A)
        self._has_lower, self._has_upper = np.isfinite(qp.lower), np.isfinite(qp.upper)
        self._lower = np.where(self._has_lower, qp.lower, 0.0)
        self._upper = np.where(self._has_upper, qp.upper, 0.0)

    def __call__(self, iterate: Iterate) -> Point:
        qp = self._qp
        returned = _vector(iterate.beta, qp.size, "x")
        x = np.clip(returned, qp.lower, qp.upper)
        y = _vector(iterate.multipliers, len(qp.b), "multipliers")
        Px, Aty = qp.P @ x, qp.A.T @ y
        g = Px + qp.q + Aty
        s, t, wrong_sign = self._bound_multipliers(iterate, g)
        shortfall, imbalance = qp.b - qp.A @ x, g - s + t

        quadratic = dot(x, Px)
        primal = quadratic / 2 + dot(qp.q, x)
        dual = -quadratic / 2 - dot(qp.b, y) + dot(self._lower, s) - dot(self._upper, t)
        slackness = s * (x - self._lower) + t * (self._upper - x)
        gap = float(slackness.sum()) + abs(dot(x, imbalance)) + abs(dot(y, shortfall))

        terms = self._abs_P @ np.abs(x) + np.abs(qp.q)
        allowance = 8 * EPSILON * dot(np.abs(x), terms)
        objective = max(abs(primal), abs(dual), _FLOOR * self._least_slope * self._least_length)
        vanishes = max(abs(primal), abs(dual), gap) <= allowance
        relative_gap = 0.0 if vanishes else gap / objective

        slopes = np.abs(Px) + np.abs(qp.q) + np.abs(Aty)
        steepest = max(largest(slopes), self._least_slope)
        # A cost keeps its equation from vanishing. Its neighbours' units would hide a slope that it leaves.
        own = np.where(np.abs(qp.q) > _NOISE * steepest, terms + self._abs_A.T @ np.abs(y), inf)
        slopes += np.minimum(own, _FLOOR * steepest)
        stationarity = largest(imbalance / slopes)
        lengths = np.abs(x) + _FLOOR * max(largest(x), self._least_length)
        row_sizes = self._abs_A @ lengths + np.abs(qp.b)
        infeasibility = max(
            largest((returned - x) / lengths), largest(shortfall / np.where(row_sizes > 0, row_sizes, 1))
        )
        residuals = (
            stationarity,
            infeasibility,
            largest(wrong_sign / slopes),
            0.0 if vanishes else largest(slackness) / objective,
        )
        error = float(np.max([relative_gap, *residuals]))
        return Point(
            Certificate(primal, dual, relative_gap, *residuals, allowance),
            error=error if isfinite(error) else inf,
            beta=x,
            gradient=Px + qp.q,
            multipliers=y,
            verdict=self._verdict(iterate, infeasibility),
        )

    def _bound_multipliers(self, iterate: Iterate, g: FloatArray) -> tuple[FloatArray, ...]:
        """Return valid s and t, the solver's or else (g)₊ and (−g)₊, and how much of the solver's was not."""
        s, t = iterate.lower_multipliers, iterate.upper_multipliers
        if s is None or t is None:
            return np.maximum(g, 0) * self._has_lower, np.maximum(-g, 0) * self._has_upper, np.zeros(len(g))
        valid_s, valid_t = np.maximum(s, 0) * self._has_lower, np.maximum(t, 0) * self._has_upper
        return valid_s, valid_t, np.abs(s - valid_s) + np.abs(t - valid_t)

    @cached_property
    def _least_length(self) -> float:
        """The smallest size that the data suggest for x: the measure of an x that goes to 0."""
        qp = self._qp
        sizes = [column_magnitudes(qp.A.T.tocsr() if sparse.issparse(qp.A) else qp.A.T), qp.P.diagonal()]
        with np.errstate(all="ignore"):
            return _least_positive(qp.b / sizes[0], qp.q / sizes[1], qp.lower, qp.upper)

    @cached_property
    def _least_slope(self) -> float:
        return _least_positive(self._qp.q, self._qp.P.diagonal() * self._least_length)

    def _verdict(self, iterate: Iterate, infeasibility: float) -> tuple[Status, str] | None:
        if any(self._separates(y) for y in _without_noise(iterate.dual_ray)):
            return Status.INFEASIBLE, "no x within the bounds satisfies Ax = b"
        if infeasibility <= FEASIBLE and any(self._descends(d) for d in _without_noise(iterate.ray)):
            return Status.UNBOUNDED, "the objective falls without limit along a feasible direction"
        return None

    def _separates(self, y: FloatArray) -> bool:
        """Farkas: whether yᵀ(Ax − b) > 0 for every x in the box."""
        v, terms = self._qp.A.T @ y, self._abs_A.T @ np.abs(y)
        bound = np.where(v > 0, self._lower, self._upper)
        is_open = ~np.where(v > 0, self._has_lower, self._has_upper)
        least = dot(v, bound) - dot(self._qp.b, y)
        size = dot(np.abs(v), np.abs(bound)) + dot(np.abs(self._qp.b), np.abs(y))
        leak = largest((v / np.where(terms > 0, terms, 1))[is_open])
        rounding = 8 * EPSILON * dot(terms, np.abs(bound))
        return leak <= RAY_TOLERANCE and least > max(RAY_TOLERANCE, 1e3 * leak) * size + rounding

    def _descends(self, d: FloatArray) -> bool:
        """Whether Pd = 0, Ad = 0 and qᵀd < 0, for the part of d that no bound stops."""
        qp = self._qp
        d = np.where(np.where(d > 0, self._has_upper, self._has_lower), 0.0, d)
        size = np.abs(d)
        P_terms, A_terms = self._abs_P @ size, self._abs_A @ size
        leak = largest(qp.A @ d / np.where(A_terms > 0, A_terms, 1))
        if leak > RAY_TOLERANCE or dot(d, qp.P @ d) > 16 * EPSILON * dot(size, P_terms):
            return False
        leak = max(leak, largest(qp.P @ d / np.where(P_terms > 0, P_terms, 1)))
        return -dot(qp.q, d) > max(RAY_TOLERANCE, 1e3 * leak) * dot(np.abs(qp.q), size)


def _vector(values: FloatArray | None, size: int, name: str) -> FloatArray:
    if values is None:
        return np.zeros(size)
    if np.shape(values) != (size,):
        raise InputError(f"the solver's {name} has the shape {np.shape(values)}, not ({size},)")
    return np.array(values, dtype=np.float64)


def _least_positive(*arrays: FloatArray) -> float:
    sizes = np.abs(np.concatenate(arrays))
    sizes = sizes[(sizes > 0) & (sizes < inf)]
    return float(sizes.min()) if len(sizes) else 1.0


def _without_noise(ray: FloatArray | None) -> Iterator[FloatArray]:
    """Yield the ray with ever more of its small entries set to 0. Any of them that passes is a proof."""
    if ray is not None and 0 < largest(ray) < inf:
        unit = ray / largest(ray)
        for noise in (0, 1e-12, 1e-9, 1e-6, 1e-3):
            yield np.where(np.abs(unit) > noise, unit, 0.0)
