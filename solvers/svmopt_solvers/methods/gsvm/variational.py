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
from itertools import islice
from math import inf, isfinite, sqrt
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.errors import InputError
from svmopt_solvers.results import Status

Map = Callable[[FloatArray], ArrayLike]

_MEASURABLE = 1e-7
"""Moves below this fraction of ‖x‖ hold too much rounding to measure a rate by."""
_SLACK = 1e-3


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
    ahead, run, last_move, rate, size = x, 0, inf, 0.0, _norm(x)
    while True:
        new = np.asarray(projection(ahead - rule.rho * np.asarray(operator(ahead))), dtype=np.float64)
        correction = new - ahead
        move, size = _norm(correction), max(size, _norm(new))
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


@dataclass(frozen=True)
class VariationalSolution:
    x: FloatArray
    status: Status
    """`optimal` or `iteration_limit`."""
    iterations: int
    residual: float
    """The last move, ‖y − P_K(y − ρT(y))‖."""
    error_bound: float
    """A bound on ‖x − x*‖, which is θ/(1 − θ) times the residual, and infinite where θ = 1."""
    rho: float
    step_range: tuple[float, float]
    theta: float
    observed_rate: float
    """The largest ratio of one move to the one before."""
    iterates: tuple[FloatArray, ...]
    """With `trace`, the projected start and every point after it."""


def solve_variational_inequality(
    operator: Map,
    projection: Map,
    start: ArrayLike,
    *,
    L: float,
    alpha: float = 0.0,
    rho: float | None = None,
    gradient: bool = False,
    momentum: bool = False,
    tol: float = 1e-9,
    max_iter: int = 100_000,
    trace: bool = False,
) -> VariationalSolution:
    """Find x* in K with ⟨T(x*), v − x*⟩ ≥ 0 for all v in K, by iterating x ← P_K(x − ρ·T(x)).

    Args:
        operator: T, from an array to an array of the same shape.
        projection: P_K, the nearest point of the closed convex set K.
        start: The first point. It is projected onto K.
        L: A Lipschitz constant of T.
        alpha: T's modulus of strong monotonicity: ⟨T(x) − T(y), x − y⟩ ≥ α‖x − y‖².
        rho: The step. One outside the range 0 < ρ < 2α/L² is refused. The default is α/L².
        gradient: Declares T the gradient of a convex function. That allows α = 0 and any ρ < 2/L.
        momentum: Accelerates a gradient's iteration, with ρ ≤ 1/L.
        tol: Stop once ‖x − x*‖ is proven to be within this fraction of ‖x‖, or of the first move if that
            is larger. With α = 0 there is no such proof, and the move of a step 1/L stands in for it.
        max_iter: A budget of steps.
        trace: Keep every iterate.
    """
    rule = StepRule.of(L, alpha, rho, gradient, momentum)
    if not (isinstance(tol, Real) and tol >= 0):
        raise InputError(f"tol must be a non-negative number, not {tol!r}")
    if not (isinstance(max_iter, Integral) and max_iter > 0):
        raise InputError(f"max_iter must be a positive whole number, not {max_iter!r}")
    x = np.array(start, dtype=np.float64)
    operator, projection = _checked(operator, "operator"), _checked(projection, "projection")
    x = np.asarray(projection(x))
    reach = rule.theta / (1 - rule.theta) if rule.theta < 1 else inf
    error_per_move = reach if alpha > 0 else max(1.0, 1 / (rule.rho * L))
    iterates, status, first_move = [x] if trace else [], Status.ITERATION_LIMIT, 0.0
    for iterations, step in enumerate(islice(fixed_point_steps(operator, projection, x, rule), max_iter), 1):
        first_move = step.move if iterations == 1 else first_move
        # Late, tiny moves prove nothing against the constants: the user's functions may be inexact.
        too_slow = step.observed_rate > rule.theta + _SLACK and step.move > _SLACK * _norm(step.x)
        if not isfinite(step.move) or (too_slow and not momentum):
            raise InputError(
                f"a move was {step.observed_rate:.4g} times the one before, above θ = {rule.theta:.4g}: "
                f"L = {L:g} or alpha = {alpha:g} does not hold for the operator, or the projection is not one"
            )
        if trace:
            iterates.append(step.x)
        is_close = error_per_move * step.move <= tol * max(_norm(step.x), first_move)
        if step.move == 0 or (is_close and iterations > 1):  # A second move puts θ to the test.
            status = Status.OPTIMAL
            break
    return VariationalSolution(
        x=step.x,
        status=status,
        iterations=iterations,
        residual=step.move,
        error_bound=reach * step.move if step.move else 0.0,
        rho=rule.rho,
        step_range=rule.step_range,
        theta=rule.theta,
        observed_rate=step.observed_rate,
        iterates=tuple(iterates),
    )


def _checked(function: Map, name: str) -> Map:
    """Guard a user's function, which may write to its argument or reuse its result."""

    def call(x: FloatArray) -> FloatArray:
        result = np.array(function(np.array(x)), dtype=np.float64)
        if result.shape != x.shape:
            raise InputError(f"the {name} turns the shape {x.shape} into {result.shape}")
        if not np.isfinite(result).all():
            raise InputError(f"the {name} returned NaN or infinity")
        return result

    return call


def _norm(x: FloatArray) -> float:
    return sqrt(np.vdot(x, x))
