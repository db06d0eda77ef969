"""Mehrotra's predictor-corrector method, with Gondzio's centrality correctors.

For  minimise ½xᵀPx + qᵀx  subject to  Ax = b  and  l ≤ x ≤ u,  the central path is where

    Px + q + Aᵀy − s + t = 0,    Ax = b,    s·(x − l) = μ,    t·(u − x) = μ

and it leads to the optimum as μ falls to 0. Each step factors one Newton matrix of these equations, and
solves with it for several choices of the products' targets. Only the bounds hold along the way.

Mehrotra, SIAM J. Optim. 2, 1992. Gondzio, Comput. Optim. Appl. 6, 1996.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmopt_solvers.methods.ipm.interior import Direction, InteriorPoint
from svmopt_solvers.methods.ipm.system import NewtonSystem
from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray


@dataclass(frozen=True)
class PathPoint:
    """Where a step has led. The next step changes `point` in place."""

    point: InteriorPoint
    g: FloatArray
    """Px + q + Aᵀy."""
    primal_residual: FloatArray
    """b − Ax."""
    mu: float
    sigma: float
    length: float


def mehrotra(system: NewtonSystem, point: InteriorPoint) -> Iterator[PathPoint]:
    """Yield the start and every step, until rounding allows no more."""

    def newton(targets: FloatArray) -> Direction:
        """Return the direction that aims s·(x − l) and t·(u − x) at these targets."""
        dx, dy = system.solve(point.right_hand_side(targets, g), primal_residual)
        return point.direction(dx, dy, targets, system.allows_separate_steps(dy, mu * targets.size))

    sigma = length = 0.0
    while True:
        g, primal_residual = system.residuals(point.x, point.y)
        mu = point.mean_product()
        yield PathPoint(point, g, primal_residual, mu, sigma, length)
        system.factor(point.barrier_curvature())

        # Predict: aim straight at μ = 0. The less that achieves, the more the step must centre.
        affine = newton(np.zeros_like(point.slacks))
        sigma = min(point.mean_product_after(affine) / mu, 1.0) ** TUNING.centring_power

        # Correct: aim at σμ, less the second-order term that Newton's method left out.
        targets = point.corrected_targets(affine, sigma * mu)
        direction = newton(targets)

        # Gondzio: ask for a longer step, and move the products that would stop it back towards σμ.
        for _ in range(system.correctors):
            if direction.step > TUNING.long_step:
                break
            targets = point.centred_targets(direction, targets, sigma * mu)
            centred = newton(targets)
            if not centred.is_longer_than(direction):
                break
            direction = centred

        # Stop just short of the boundary, and ever less so as the predictor proves right.
        least, most = TUNING.boundary_margin
        direction = direction.shortened(1 - min(max(sigma, least), most))
        if not (length := direction.step) > TUNING.least_step:
            return
        point.move(direction)
