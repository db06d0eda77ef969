"""The upper bound on a general QP's optimum: the objective at a feasible point near the solver's.

A small residual is not enough. Where the multipliers are huge, it buys an objective far below the optimum.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from svmopt_solvers.certificate.general.residuals import ROUNDING, Magnitudes, rounding_of
from svmopt_solvers.linalg.compensated import CompensatedSum
from svmopt_solvers.linalg.kkt import KKTSystem
from svmopt_solvers.runtime.arrays import FloatArray, dot, largest

_LEAST_WEIGHT = 1e-6
_PROXIMAL = 1e-14
_MOST_LEEWAY = 1e6
_REFINEMENTS = 6
_FAR, _MOST_OF_B = 1e3, 1e-3
"""At an x this far beyond the data's scale, rounding could swallow b itself. It may take only this share."""


def primal_residual(sizes: Magnitudes, x: FloatArray) -> FloatArray:
    """Return b − Ax, right to rounding."""
    return CompensatedSum(sizes.qp.b).add(sizes.qp.A, -x).value


def feasible_point(sizes: Magnitudes, x: FloatArray, rounds: int) -> tuple[FloatArray, float] | None:
    """Move x within the box until Ax = b holds to rounding. Return None if `rounds` factorisations fail to.

    With x comes how much the objective could rise if that rounding were removed too: twice the first-order
    estimate.

    Each round is a least-squares step in which a variable moves in proportion to its room. One that meets
    a bound is held there, until the residual that the others cannot remove pulls it back in.
    """
    qp, length = sizes.qp, sizes.length(x)
    # A variable that has drifted far beyond the data's scale, which is 1, excuses nothing in other rows.
    widest = sizes.abs_A @ np.full(qp.size, min(length, 1.0)) + np.abs(qp.b)

    most = max(_FAR * ROUNDING * largest(widest), _MOST_OF_B * sizes.length(qp.b))

    def rounding() -> FloatArray:
        return np.minimum(rounding_of(sizes.abs_A @ np.abs(x) + np.abs(qp.b), widest), most)

    def is_feasible() -> bool:
        return bool((np.abs(residual) <= rounding()).all())

    x, residual, pull = x.copy(), primal_residual(sizes, x), np.zeros(qp.size)
    if is_feasible():
        return x, 0.0
    with suppress(FloatingPointError):
        for _ in range(rounds):
            room = np.minimum(x - qp.lower, qp.upper - x)
            free = np.flatnonzero((room > 0) | (np.where(pull > 0, qp.upper, qp.lower) != x) & (pull != 0))
            system = KKTSystem(sparse.csr_array((len(free), len(free))), qp.A[:, free])
            # What rounding leaves inconsistent must go to the rows that are large enough to take it.
            leeway = np.clip(
                rounding() / largest(residual * (np.abs(residual) > rounding())), 1, _MOST_LEEWAY
            )
            system.factor(1 / np.clip(room[free] / length, _LEAST_WEIGHT, 1), _PROXIMAL * leeway**2)
            for _ in range(_REFINEMENTS):
                moved, before = x[free] + system.solve(np.zeros(len(free)), residual)[0], largest(residual)
                x[free] = np.clip(moved, qp.lower[free], qp.upper[free])
                residual = primal_residual(sizes, x)
                if is_feasible():
                    multipliers = system.solve((qp.P @ x + qp.q)[free], np.zeros(len(residual)))[1]
                    return x, 2 * dot(np.abs(multipliers), np.abs(residual))
                if is_blocked := largest(x[free] - moved) > before / 100:
                    break
            pull = sizes.At @ residual * (not is_blocked)
    return None
