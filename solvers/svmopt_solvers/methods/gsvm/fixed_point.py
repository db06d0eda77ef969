"""The projected fixed-point iteration, for any variational inequality.

A point x* of a closed convex set K satisfies ⟨T(x*), v − x*⟩ ≥ 0 for all v in K exactly when it is a
fixed point of

    x ← P_K(x − ρ·T(x))

If T is L-Lipschitz and α-strongly monotone and 0 < ρ < 2α/L², this map contracts by
θ = √(1 − 2ρα + ρ²L²), and x* is unique (Qi, Silvestrov and Nazir, arXiv:1606.05664). If T is the gradient
of a convex function, every ρ < 2/L converges even with α = 0, and θ = max(|1 − ρα|, |1 − ρL|).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, sqrt
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.errors import InputError

Map = Callable[[FloatArray], ArrayLike]

_MEASURABLE = 1e-7
"""Moves below this fraction of ‖x‖ hold too much rounding to measure a rate by."""


@dataclass(frozen=True)
class StepRule:
    """A step ρ that the theory allows for an operator with these constants."""

    L: float
    alpha: float
    rho: float
    gradient: bool = False
    momentum: bool = False

    @classmethod
    def of(
        cls, L: float, alpha: float, rho: float | None = None, gradient: bool = False, momentum: bool = False
    ) -> "StepRule":
        """Check the constants and the step. Without a step, take the one that contracts most."""
        if not (isinstance(L, Real) and 0 < L < inf):
            raise InputError(f"L must be a positive number, not {L!r}")
        if not (isinstance(alpha, Real) and 0 <= alpha <= L):
            raise InputError(f"alpha must be between 0 and L = {L:g}, not {alpha!r}")
        if momentum and not gradient:
            raise InputError("momentum converges only for an operator that is a gradient (gradient=True)")
        if alpha == 0 and not gradient:
            raise InputError(
                "with alpha = 0 the range 0 < rho < 2·alpha/L² is empty: the operator must be strongly "
                "monotone, or a gradient (gradient=True)"
            )
        if rho is None:
            # Closer to 2/L, the stiffest direction would swing to and fro and hardly shrink.
            rho = 1 / L if momentum else min(2 / (L + alpha), 1.9 / L) if gradient else alpha / L / L
        rule = cls(L, alpha, rho, gradient, momentum)
        limit = rule.step_range[1]
        if not (isinstance(rho, Real) and rho > 0 and (rho < limit or (momentum and rho == limit))):
            bound = "≤ 1/L" if momentum else "< 2/L" if gradient else "< 2·alpha/L²"
            raise InputError(f"the step rho = {rho!r} is outside the range 0 < rho {bound} = {limit:g}")
        return rule

    @property
    def step_range(self) -> tuple[float, float]:
        if self.momentum:
            return 0.0, 1 / self.L
        return 0.0, 2 / self.L if self.gradient else 2 * self.alpha / self.L / self.L

    @property
    def theta(self) -> float:
        """The factor by which a plain step shrinks the distance between any two points."""
        if self.gradient:
            return max(abs(1 - self.rho * self.alpha), abs(1 - self.rho * self.L))
        return sqrt(max(1 - 2 * self.rho * self.alpha + (self.rho * self.L) ** 2, 0.0))


@dataclass(frozen=True)
class Step:
    x: FloatArray
    move: float
    """How far the fixed-point map moved its argument."""
    observed_rate: float
    """The largest ratio of one move to the one before, so far. Without momentum it is at most θ."""


def fixed_point_steps(operator: Map, projection: Map, x: FloatArray, rule: StepRule) -> Iterator[Step]:
    """Iterate for ever from a point x of K.

    With momentum the map is applied ahead of x, along the last step (Beck and Teboulle, SIAM J. Imaging
    Sci. 2, 2009). The momentum starts afresh whenever it points uphill (O'Donoghue and Candès, Found.
    Comput. Math. 15, 2015).
    """
    ahead, run, last_move, rate, size = x, 0, inf, 0.0, norm(x)
    while True:
        new = np.asarray(projection(ahead - rule.rho * np.asarray(operator(ahead))), dtype=np.float64)
        correction = new - ahead
        move, size = norm(correction), max(size, norm(new))
        if last_move > _MEASURABLE * size:
            rate = max(rate, move / last_move)
        if rule.momentum:
            stride = new - x
            run = run + 1 if np.vdot(correction, stride) >= 0 else 0
            ahead = new + run / (run + 3) * stride
        else:
            ahead = new
        x, last_move = new, move
        yield Step(x, move, rate)


def norm(x: FloatArray) -> float:
    return sqrt(np.vdot(x, x))
