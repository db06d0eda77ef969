"""The interior-point method on the standard form: its start, its estimate of the gap, and its ending."""

from dataclasses import replace
from math import inf

import numpy as np

from svmopt_solvers.arrays import EPSILON, dot, largest
from svmopt_solvers.certificate import VANISHING, certify
from svmopt_solvers.finish import exact_optimum, restore_sums, settled
from svmopt_solvers.methods.ipm.dense import DenseSystem
from svmopt_solvers.methods.ipm.interior import InteriorPoint
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.mehrotra import Step, mehrotra
from svmopt_solvers.qp import StandardForm
from svmopt_solvers.results import Point
from svmopt_solvers.solver import Hints, Iterate, Iterates

_STEPS_AT_ROUNDING = 4
_FALL_BETWEEN_TRIES = 1e-8
_FINISH_FLOPS = 4e7

System = DenseSystem | LowRankSystem


def solve_standard(form: StandardForm, system: System, hints: Hints) -> Iterates:
    """Yield interior points until the gap is within reach, and from then on points with exact zeros."""
    if _is_optimal_at_zero(form):
        yield Iterate(np.zeros(form.size), claim=True, iterations=0)
    best: Point | None = None
    steps_left, next_try, count = _STEPS_AT_ROUNDING, None, 0
    for count, step in enumerate(mehrotra(system, _start(form, system))):
        iterate, barrier_share = _as_iterate(form, system, step, count)
        next_try = next_try or step.mu * _FALL_BETWEEN_TRIES**2
        is_near = barrier_share < 1e-10 or (iterate.estimate is not None and iterate.estimate <= hints.tol)
        if is_near or step.mu < next_try:  # If the optimum is 0, no gap is ever relatively small.
            next_try = min(next_try, step.mu * _FALL_BETWEEN_TRIES)
            ending = exact_optimum(
                form, step.point.x, step.g, max(count * system.step_flops / 5, _FINISH_FLOPS)
            )
            ending = ending or _with_exact_zeros(form, system, step)
            yield replace(ending, iterations=count, info=iterate.info)
            point = certify(form, iterate) if barrier_share < 1e-10 else None
            best = point if point and (best is None or point.error < best.error) else best
        else:
            yield iterate
        steps_left -= barrier_share < 100 * EPSILON
        if steps_left == 0:
            break
    yield Iterate(best.beta, best.w, iterations=count) if best else replace(iterate, estimate=None)


def _is_optimal_at_zero(form: StandardForm) -> bool:
    """Whether one λ holds every variable at 0, as when a tube is wide enough for all the targets."""
    if len(form.sums) != 1 or form.sums.any():
        return False
    return bool(form.p[form.upper > 0].min(initial=inf) >= form.p[form.lower < 0].max(initial=-inf))


def _start(form: StandardForm, system: System) -> InteriorPoint:
    """Start in the middle of the box, with w = 0 and duals of the size of g."""
    y = np.zeros(system.rank + len(form.sums))
    curvature = float(form.gram.diagonal.mean()) or 1.0
    x = -form.p / curvature if form.hard_margin else (form.lower + form.upper) / 2
    size = float(np.abs(x - np.where(np.abs(form.lower) < np.abs(form.upper), form.lower, form.upper)).mean())
    slope = float(np.abs(system.residuals(x, y)[0]).mean()) or curvature * size
    return InteriorPoint.centred(x, y, form.lower, form.upper, slope * size)


def _as_iterate(form: StandardForm, system: System, step: Step, count: int) -> tuple[Iterate, float]:
    """Return the iterate with a guess at its relative gap, and the share of the objective that μ makes up."""
    x, y, rank = step.point.x, step.point.y, system.rank
    drift, missed = step.shortfall[:rank], step.shortfall[rank:]
    gap = step.point.gap_at(step.g, 2 * largest(x)) + dot(drift, drift) / 2 + abs(dot(y[rank:], missed))
    objective = abs(system.squared_norm(x, y, step.g) / 2 + dot(form.p, x))
    estimate = gap / objective if objective else inf
    iterate = Iterate(
        x,
        system.weights(x, y),
        y[rank:],
        *step.point.duals,
        estimate=estimate,
        iterations=count,
        info={"mu": step.mu, "sigma": step.sigma, "step": step.length},
    )
    if form.hard_margin and estimate > 0.01:
        iterate.ray = x
    # With p = 0 the optimum may be w = 0, where no gap is relatively small. Only the certificate can tell.
    if not form.p.any() and objective <= (VANISHING * dot(np.abs(x), form.gram.lengths)) ** 2:
        iterate.estimate = None
    return iterate, step.mu * form.size / objective if objective else inf


def _with_exact_zeros(form: StandardForm, system: System, step: Step) -> Iterate:
    """Put the settled variables on their bounds, and let the others make up for it by one Newton step."""
    point = step.point
    beta = settled(form, point.x, step.g)
    is_free = (beta > form.lower) & (beta < form.upper)
    y = point.y
    if all(is_free[members].any() for members in form.members):
        g, shortfall = system.residuals(beta, y)
        system.factor(np.where(is_free, point.barrier_curvature(), inf))
        dx, dy = system.solve((step.g - g) * is_free, shortfall)
        beta, y = np.clip(beta + dx * is_free, form.lower, form.upper), y + dy
        restore_sums(form, beta, step.g)
    return Iterate(beta, system.weights(beta, y))
