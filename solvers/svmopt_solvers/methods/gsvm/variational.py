"""A user's own variational inequality, solved by the iteration of `fixed_point` to a proven error."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from math import inf, isfinite
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from svmopt_solvers.forms.results import Status
from svmopt_solvers.methods.gsvm.fixed_point import Map, fixed_point_steps, norm
from svmopt_solvers.methods.gsvm.step_rule import StepRule
from svmopt_solvers.methods.gsvm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError, check_whole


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
    operator: Callable[[FloatArray], ArrayLike],
    projection: Callable[[FloatArray], ArrayLike],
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
    check_whole("max_iter", max_iter)
    x = np.array(start, dtype=np.float64)
    T, project, slack = _checked(operator, "operator"), _checked(projection, "projection"), TUNING.rate_slack
    x = project(x)
    reach = rule.theta / (1 - rule.theta) if rule.theta < 1 else inf
    error_per_move = reach if alpha > 0 else max(1.0, 1 / (rule.rho * L))
    iterates, status, first_move = [x] if trace else [], Status.ITERATION_LIMIT, 0.0
    for iterations, step in enumerate(islice(fixed_point_steps(T, project, x, rule), max_iter), 1):
        first_move = step.move if iterations == 1 else first_move
        # Late, tiny moves prove nothing against the constants: the user's functions may be inexact.
        too_slow = step.observed_rate > rule.theta + slack and step.move > slack * norm(step.x)
        if not isfinite(step.move) or (too_slow and not momentum):
            raise InputError(
                f"a move was {step.observed_rate:.4g} times the one before, above θ = {rule.theta:.4g}: "
                f"L = {L:g} or alpha = {alpha:g} does not hold for the operator, or the projection is not one"
            )
        if trace:
            iterates.append(step.x)
        is_close = error_per_move * step.move <= tol * max(norm(step.x), first_move)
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


def _checked(function: Callable[[FloatArray], ArrayLike], name: str) -> Map:
    """Guard a user's function, which may write to its argument or reuse its result."""

    def call(x: FloatArray) -> FloatArray:
        result = np.array(function(np.array(x)), dtype=np.float64)
        if result.shape != x.shape:
            raise InputError(f"the {name} turns the shape {x.shape} into {result.shape}")
        if not np.isfinite(result).all():
            raise InputError(f"the {name} returned NaN or infinity")
        return result

    return call
