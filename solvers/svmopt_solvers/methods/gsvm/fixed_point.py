"""The projected fixed-point iteration of the generalised SVM (GSVM), for any variational inequality.

A point x* of a closed convex set K satisfies ⟨T(x*), v − x*⟩ ≥ 0 for all v in K exactly when it is a
fixed point of

    x ← P_K(x − ρ·T(x))

If T is L-Lipschitz and α-strongly monotone and 0 < ρ < 2α/L², this map contracts by
θ = √(1 − 2ρα + ρ²L²), and x* is unique (Qi, Silvestrov and Nazir, arXiv:1606.05664). If T is the gradient
of a convex function, every ρ < 2/L converges even with α = 0, and θ = max(|1 − ρα|, |1 − ρL|).
That is without momentum, which needs ρ ≤ 1/L. The α is that paper's constant, and no dual variable.

For an SVM's dual, x is β and T(β) = Gβ + p, with p = −y for a classifier. K is the box with its group sums,
and P_K is `project` in `forms/projection.py`: a shift of each group, and then a clip.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from svmopt_solvers.methods.gsvm.step_rule import StepRule
from svmopt_solvers.methods.gsvm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray

Map = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class FixedPointStep:
    x: FloatArray
    move: float
    """How far the map moved its argument. It is 0 only at a solution."""
    observed_rate: float
    """The largest ratio of one move to the one before, so far. Without momentum it is at most θ."""


def fixed_point_steps(T: Map, project: Map, x: FloatArray, rule: StepRule) -> Iterator[FixedPointStep]:
    """Iterate for ever from a point x of K. Every step moves all the coordinates.

    With momentum the map is applied at a point y ahead of x, along the last step (Beck and Teboulle, SIAM J.
    Imaging Sci. 2, 2009, with the usual simpler weight k/(k + 3)). The momentum starts afresh whenever it
    points uphill (O'Donoghue and Candès, Found. Comput. Math. 15, 2015).
    """
    y, steps_since_restart = x, 0
    last_move, observed_rate, largest_norm = inf, 0.0, norm(x)
    while True:
        # Step against the operator, and project onto K.
        stepped = y - rule.rho * T(y)
        new = project(stepped)

        # Measure the contraction, to compare with θ. Moves at the level of rounding are left out.
        from_y = new - y
        move, largest_norm = norm(from_y), max(largest_norm, norm(new))
        if last_move > TUNING.measurable_move * largest_norm:
            observed_rate = max(observed_rate, move / last_move)

        # Update x, and select the point y for the next step.
        if rule.momentum:
            from_x = new - x
            steps_since_restart = steps_since_restart + 1 if np.vdot(from_y, from_x) >= 0 else 0
            y = new + steps_since_restart / (steps_since_restart + 3) * from_x
        else:
            y = new
        x, last_move = new, move
        yield FixedPointStep(x, move, observed_rate)


def norm(x: FloatArray) -> float:
    return sqrt(np.vdot(x, x))
