"""The interior-point method on the standard form: its start, its estimate of the gap, and its ending."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import count
from math import inf, sqrt

import numpy as np

from svmopt_solvers.arrays import EPSILON, FloatArray, dot, largest
from svmopt_solvers.certificate.cancellation import VANISHING
from svmopt_solvers.certificate.standard import certify
from svmopt_solvers.forms.projection import free_mask, project, restore_sums
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.methods.ipm.dense import DenseSystem
from svmopt_solvers.methods.ipm.interior import InteriorPoint
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.mehrotra import Step, mehrotra
from svmopt_solvers.polish.free_set import polish, settled

_NEAR = 1e-10
"""Once nμ is this share of the objective, the exact finish is tried whatever `tol` is."""
_RUNAWAY = 1e25
"""A μ that has grown by this factor shows a hard margin with no optimum."""
_STEPS_AT_ROUNDING = 4
_FALL_BETWEEN_TRIES = 1e-8
"""The finish is also tried whenever μ has fallen by this factor."""
_FINISH_FLOPS = 4e7

System = DenseSystem | LowRankSystem


@dataclass(frozen=True)
class Guess:
    """Multipliers y near the optimum, and how far from right they may leave g."""

    y: FloatArray
    doubt: float


def solve_standard(form: StandardForm, system: System, hints: Hints, guess: Guess | None = None) -> Iterates:
    if _is_optimal_at_zero(form):
        yield Iterate(np.zeros(form.size), claim=True, iterations=0)
    counter = count()
    for start in _starts(form, system, guess):
        held_back = yield from _follow_path(form, system, start, hints.tol, counter)
        if held_back:
            yield Iterate(held_back.beta, held_back.w, iterations=next(counter))
            return


def central_path(form: StandardForm, system: System) -> Iterates:
    """Yield the method's own iterates, and nothing else."""
    for steps, step in enumerate(mehrotra(system, _cold_start(form, system, 1.0))):
        yield _as_iterate(form, system, step, steps)[0]


def _follow_path(
    form: StandardForm, system: System, start: InteriorPoint, tol: float, counter: Iterator[int]
) -> Generator[Iterate, Point | None, Point | None]:
    """Yield interior points until the gap is within reach, and from then on points with exact zeros.

    An interior point is never offered once it would do, or every row would be a support vector. Return
    the best of those that were held back, as a last resort.
    """
    held_back: Point | None = None
    first_mu = start.mean_product()
    next_try = first_mu * _FALL_BETWEEN_TRIES**2
    tries = steps_at_rounding = 0
    for step, steps in zip(mehrotra(system, start), counter, strict=False):
        iterate, barrier_share = _as_iterate(form, system, step, steps)
        is_near = barrier_share < _NEAR or (iterate.estimate is not None and iterate.estimate <= tol)
        if is_near or step.mu < next_try:  # If the optimum is 0, no gap is ever relatively small.
            flops = max(steps * system.step_flops / 8, _FINISH_FLOPS * 4 ** min(tries, 3))
            next_try, tries = min(next_try, step.mu * _FALL_BETWEEN_TRIES), tries + 1
            ending = polish(form, step.point.x, step.g, flops) or _with_exact_zeros(form, system, step)
            yield replace(iterate, estimate=inf)
            yield replace(ending, iterations=steps, info={**step.info, "polished": True})
            point = certify(form, iterate)
            held_back = point if held_back is None or point.error < held_back.error else held_back
        else:
            yield iterate
        steps_at_rounding += barrier_share < 100 * EPSILON
        if steps_at_rounding == _STEPS_AT_ROUNDING or step.mu > _RUNAWAY * first_mu:
            break
    return held_back


def _is_optimal_at_zero(form: StandardForm) -> bool:
    """Whether one λ holds every variable at 0, as when a tube is wide enough for all the targets."""
    if len(form.sums) != 1 or form.sums.any():
        return False
    return bool(form.p[form.upper > 0].min(initial=inf) >= form.p[form.lower < 0].max(initial=-inf))


def _starts(form: StandardForm, system: System, guess: Guess | None) -> Iterator[InteriorPoint]:
    """Yield ever more cautious starts. Too large a μ costs a few steps, but too small a one can jam a run."""
    if guess:
        yield _warm_start(form, system, guess)
    for caution in (1.0,) if form.hard_margin else (1.0, 1e4):
        yield _cold_start(form, system, caution)


def _cold_start(form: StandardForm, system: System, caution: float) -> InteriorPoint:
    """Start amid the box with y = 0, and duals of the size that g will have."""
    gram, y = form.gram, np.zeros(system.rank + len(form.sums))
    slope, curvature = float(np.abs(form.p).mean()), float(gram.diagonal.mean()) or 1.0
    if form.hard_margin:
        if gram.linear:  # Iterates shrink readily but grow slowly, so allow for the smallest column.
            magnitudes = gram.features.magnitudes
            curvature = float(magnitudes[magnitudes > 0].min(initial=sqrt(curvature))) ** 2
        x = -form.p / curvature
    else:
        x = (form.lower + form.upper) / 2
        if isinstance(system, DenseSystem) or not slope:
            # Gβ is part of g here. Balance the groups to keep it small; most of the rest is yet to cancel.
            x += 0.9 * (project(form, x) - x)
            slope += (0.003 if slope else 0.1) * float(np.abs(system.product(x)).mean())
    size = float(np.minimum(x - form.lower, form.upper - x).mean())
    return InteriorPoint.centred(x, y, form.lower, form.upper, caution * size * (slope or curvature * size))


def _warm_start(form: StandardForm, system: System, guess: Guess) -> InteriorPoint:
    """Put each variable where the central path would have it at the guess: s − t = g, both products μ."""
    widths = form.upper - form.lower
    g = system.residuals(widths, guess.y)[0]
    mu = guess.doubt * float(np.median(widths))
    pressure = np.abs(g) * widths / (2 * mu)
    near = widths / (1 + pressure + np.hypot(1, pressure))
    x = np.where(g > 0, form.lower + near, form.upper - near)
    slacks = np.where(g > 0, [near, widths - near], [widths - near, near])
    return InteriorPoint(x, guess.y.copy(), slacks, mu / slacks)


def _as_iterate(form: StandardForm, system: System, step: Step, steps: int) -> tuple[Iterate, float]:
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
        lower_multipliers=step.point.duals[0],
        upper_multipliers=step.point.duals[1],
        estimate=estimate,
        iterations=steps,
        info=step.info,
    )
    if form.hard_margin and estimate > 0.01:
        iterate.ray = x
    # With p = 0 the optimum may be w = 0, where no gap is relatively small. Only the certificate can tell.
    if (
        not form.p.any()
        and objective + dot(drift, drift) <= (VANISHING * dot(np.abs(x), form.gram.lengths)) ** 2
    ):
        iterate.estimate = None
    return iterate, step.mu * form.size / objective if objective else inf


def _with_exact_zeros(form: StandardForm, system: System, step: Step) -> Iterate:
    """Put the settled variables on their bounds, and let the others make up for it by one Newton step."""
    point = step.point
    beta = settled(form, point.x, step.g)
    is_free = free_mask(form, beta)
    y = point.y
    if all(is_free[members].any() for members in form.members):
        g, shortfall = system.residuals(beta, y)
        system.factor(np.where(is_free, point.barrier_curvature(), inf))
        dx, dy = system.solve((step.g - g) * is_free, shortfall)
        beta, y = np.clip(beta + dx * is_free, form.lower, form.upper), y + dy
        restore_sums(form, beta, step.g)
    return Iterate(beta, system.weights(beta, y))
