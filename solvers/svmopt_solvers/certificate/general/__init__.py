"""The certificate of a general QP: a feasible point, a Lagrangian bound, and the KKT residuals.

Small residuals alone say little about the objective, so both ends of [dual, primal] are proven, and an end
that cannot be is infinite.
"""

from math import inf

import numpy as np

from svmopt_solvers.certificate.general.lower_bound import LowerBound
from svmopt_solvers.certificate.general.rays import is_descent, is_infeasible
from svmopt_solvers.certificate.general.residuals import ROUNDING, Magnitudes, Residuals
from svmopt_solvers.certificate.general.upper_bound import feasible_point, primal_residual
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.results import Certificate, Point, Status
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.forms.units import Units
from svmopt_solvers.linalg.compensated import CompensatedSum
from svmopt_solvers.runtime.arrays import FloatArray, dot
from svmopt_solvers.runtime.errors import InputError
from svmopt_solvers.runtime.forks import cached_property

_NEAR = 1e-3
_ROUNDS_IF_NEAR, _ROUNDS_IF_FAR = 10, 2
"""Factorisations that each bound may take. More are spent on a point whose residuals are below `_NEAR`."""


class GeneralJudge:
    """Certifies iterates of one QP. It works in balanced units."""

    def __init__(self, qp: GeneralQP) -> None:
        self._units = Units.of(qp)
        self._sizes = Magnitudes(self._units.scaled(qp), cost_unit=self._units.cost)

    @cached_property
    def _lower_bound(self) -> LowerBound:
        return LowerBound(self._sizes)

    @np.errstate(over="ignore", invalid="ignore")
    def distance(self, iterate: Iterate) -> float:
        """Return the largest KKT residual. It is cheap, and a solver's best guess at the point's error."""
        return self._measured(iterate)[2].worst

    def _measured(self, iterate: Iterate) -> tuple[FloatArray, FloatArray, Residuals]:
        qp, units = self._sizes.qp, self._units
        x = _vector(iterate.beta, qp.size, "x") / units.columns
        y = _vector(iterate.multipliers, len(qp.b), "multipliers") * units.cost / units.rows
        s, t = (
            None
            if given is None
            else _vector(given, qp.size, "bound multipliers") * units.columns * units.cost
            for given in (iterate.lower_multipliers, iterate.upper_multipliers)
        )
        return x, y, self._sizes.residuals(x, y, s, t)

    @np.errstate(over="ignore", invalid="ignore")
    def __call__(self, iterate: Iterate) -> Point:
        sizes, qp, units = self._sizes, self._sizes.qp, self._units
        x, y, residuals = self._measured(iterate)
        x = np.clip(x, qp.lower, qp.upper)
        feasible = feasible_point(sizes, x, _rounds(residuals.primal_feasibility))
        x, rise = feasible or (x, 0.0)
        r, Px = primal_residual(sizes, x), CompensatedSum(np.zeros(qp.size)).add(qp.P, x).value
        value = CompensatedSum(np.zeros(1)).add(x[None], Px / 2).add(x[None], qp.q).value.item()
        loss, box_rounding, y = self._lower_bound.near(x, y, r, _rounds(residuals.worst))
        verdict = self._verdict(iterate, x, is_feasible=feasible is not None)
        dual = value - loss if value - loss < inf else -inf
        primal = value if feasible is not None and value < inf else inf
        if verdict:
            primal, dual = (inf, dual) if verdict[0] == Status.INFEASIBLE else (primal, -inf)

        gap, resolution, rounding = inf, 0.0, sizes.objective_rounding(x, Px)
        # What rounding leaves of b − Ax moves the optimum by about the multipliers times as much.
        terms = dot(np.abs(x), sizes.abs_P @ np.abs(x) + np.abs(qp.q)) + abs(qp.constant)
        allowance = ROUNDING * terms + max(2 * dot(np.abs(y), np.abs(r)), rise)
        if primal - dual < inf:
            objective = sizes.objective_size(primal, dual, loss, rounding)
            gap, resolution = (
                loss / objective,
                (rounding + box_rounding + dot(np.abs(y), np.abs(r))) / objective,
            )
        error = max(gap, *residuals[1:]) if residuals.worst < inf else inf
        primal, dual = primal + qp.constant, dual + qp.constant
        return Point(
            Certificate(primal / units.cost, dual / units.cost, gap, *residuals[1:], allowance / units.cost),
            error,
            beta=x * units.columns,
            gradient=(Px + qp.q) / (units.columns * units.cost),
            multipliers=y * units.rows / units.cost,
            verdict=verdict,
            resolution=max(resolution, ROUNDING),
            distance=error if error < inf else residuals.worst,
        )

    def _verdict(self, iterate: Iterate, x: FloatArray, is_feasible: bool) -> tuple[Status, str] | None:
        sizes, units = self._sizes, self._units
        if iterate.dual_ray is not None and is_infeasible(
            sizes, iterate.dual_ray / units.rows, sizes.length(x)
        ):
            return Status.INFEASIBLE, "no x within the bounds satisfies the constraints"
        if is_feasible and iterate.ray is not None and is_descent(sizes, iterate.ray / units.columns):
            return Status.UNBOUNDED, "the objective falls without limit along a feasible direction"
        return None


def _rounds(residual: float) -> int:
    return _ROUNDS_IF_NEAR if residual <= _NEAR else _ROUNDS_IF_FAR if residual < inf else 0


def _vector(values: FloatArray | None, size: int, name: str) -> FloatArray:
    if values is None:
        return np.zeros(size)
    if np.shape(values) != (size,):
        raise InputError(f"the solver's {name} has the shape {np.shape(values)}, not ({size},)")
    return np.array(values, dtype=np.float64)
