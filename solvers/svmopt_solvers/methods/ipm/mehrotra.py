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

from svmopt_solvers.arrays import FloatArray, largest
from svmopt_solvers.methods.ipm.interior import Direction, InteriorPoint
from svmopt_solvers.methods.ipm.newton import NewtonSystem


@dataclass(frozen=True)
class Step:
    """Where a step has led. The next step changes `point` in place."""

    point: InteriorPoint
    g: FloatArray
    """Px + q + Aᵀy."""
    shortfall: FloatArray
    """b − Ax."""
    mu: float
    sigma: float
    length: float

    @property
    def info(self) -> dict[str, float]:
        return {"mu": self.mu, "sigma": self.sigma, "step": self.length}


def mehrotra(system: NewtonSystem, point: InteriorPoint) -> Iterator[Step]:
    """Yield the start and every step, until rounding allows no more."""

    def newton(targets: FloatArray) -> Direction:
        """Return the direction that aims s·(x − l) and t·(u − x) at these targets."""
        dx, dy = system.solve(point.barrier_force(targets, g), shortfall)
        return point.direction(dx, dy, targets, system.allows_separate_steps(dy, mu * targets.size))

    sigma = length = 0.0
    history: list[tuple[float, float]] = []
    while True:
        g, shortfall = system.residuals(point.x, point.y)
        mu = point.mean_product()
        yield Step(point, g, shortfall, mu, sigma, length)
        history.append((mu, largest(shortfall)))
        if _is_stuck(history):
            return
        system.factor(point.barrier_curvature())

        # Predict: aim straight at μ = 0. The less that achieves, the more the step must centre.
        affine = newton(np.zeros_like(point.slacks))
        sigma = min(point.mean_product_after(affine) / mu, 1.0) ** 3

        # Correct: aim at σμ, less the second-order term that Newton's method left out.
        targets = point.corrected_targets(affine, sigma * mu)
        direction = newton(targets)

        # Gondzio: ask for a longer step, and move the products that would stop it back towards σμ.
        for _ in range(system.correctors):
            if direction.step > 0.9:
                break
            targets = point.centred_targets(direction, targets, sigma * mu)
            centred = newton(targets)
            if not centred.beats(direction):
                break
            direction = centred

        # Stop just short of the boundary, and ever less so as the predictor proves right.
        direction = direction.shortened(1 - min(max(sigma, 1e-4), 0.1))
        if not (length := direction.step) > 1e-30:
            return
        point.move(direction)


def _is_stuck(history: list[tuple[float, float]]) -> bool:
    """Whether μ has left the range of floats, or thirty steps have changed neither it nor b − Ax by much."""
    mu, shortfall = history[-1]
    if not 1e-150 < mu < 1e150:
        return True
    return len(history) > 30 and 0.5 < mu / history[-30][0] < 2 and shortfall >= history[-30][1] / 10
