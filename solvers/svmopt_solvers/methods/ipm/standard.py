"""The interior-point method on the standard form: its start, its estimate of the gap, and its ending."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from svmopt_solvers.arrays import EPSILON, dot, largest
from svmopt_solvers.certificate import VANISHING
from svmopt_solvers.methods.ipm.dense import DenseSystem
from svmopt_solvers.methods.ipm.interior import InteriorPoint
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.mehrotra import Step, mehrotra
from svmopt_solvers.qp import StandardForm
from svmopt_solvers.solver import Hints, Iterate, Iterates

System = DenseSystem | LowRankSystem


def solve_standard(form: StandardForm, system: System, hints: Hints) -> Iterates:
    """Yield interior points until the gap is within reach, and from then on points with exact zeros."""
    best, spare = None, 3
    for count, step in enumerate(mehrotra(system, _start(form, system))):
        iterate = _as_iterate(form, system.rank, step, count)
        estimate = iterate.estimate
        assert estimate is not None
        if estimate > hints.tol or hints.every_step:
            yield iterate if estimate > hints.tol else replace(iterate, estimate=2 * hints.tol)
        if estimate <= hints.tol:
            for ending in _endings(form, system, step, iterate):
                yield ending
        if best is None or estimate < best[0]:
            best = estimate, _copied(iterate)
        if step.mu * form.size < EPSILON * _objective(form, system.rank, step) or step.mu < 1e-150:
            spare -= 1
        if spare == 0 or count > 400:
            break
    if best:
        yield replace(best[1], iterations=count, estimate=None)


def _copied(iterate: Iterate) -> Iterate:
    arrays = {name: getattr(iterate, name) for name in ("beta", "w", "multipliers")}
    return Iterate(**{name: None if a is None else a.copy() for name, a in arrays.items()})


def _start(form: StandardForm, system: System) -> InteriorPoint:
    """Start in the middle of the box, with w = 0 and duals of the size of g."""
    y = np.zeros(system.rank + len(form.sums))
    curvature = float(form.gram.diagonal.mean()) or 1.0
    if form.hard_margin:
        x = -form.p / curvature
    else:
        x = (form.lower + form.upper) / 2
    size = float(np.abs(x - np.where(np.abs(form.lower) < np.abs(form.upper), form.lower, form.upper)).mean())
    slope = float(np.abs(system.residuals(x, y)[0]).mean()) or curvature * size
    return InteriorPoint.centred(x, y, form.lower, form.upper, slope * size)


def _squared_norm(form: StandardForm, rank: int, step: Step) -> float:
    x, y = step.point.x, step.point.y
    if rank:
        return dot(y[:rank], y[:rank])
    return dot(x, step.g) - dot(x, form.p) - dot(y, form.sums - step.shortfall)


def _objective(form: StandardForm, rank: int, step: Step) -> float:
    return abs(_squared_norm(form, rank, step) / 2 + dot(form.p, step.point.x))


def _as_iterate(form: StandardForm, rank: int, step: Step, count: int) -> Iterate:
    point, shortfall = step.point, step.shortfall
    x, w, multipliers = point.x, point.y[:rank], point.y[rank:]
    reach = 2 * largest(x)
    gap = point.gap_at(step.g, reach) + dot(shortfall[:rank], shortfall[:rank]) / 2
    gap += abs(dot(multipliers, shortfall[rank:]))
    objective = _objective(form, rank, step)
    estimate = gap / objective if objective else inf
    if not form.p.any():
        if 2 * objective + gap <= (VANISHING * dot(np.abs(x), form.gram.lengths)) ** 2:
            estimate = 0.0
    return Iterate(
        x,
        w if rank and form.gram.linear else None,
        multipliers,
        *point.duals,
        estimate=estimate,
        ray=x if form.hard_margin and estimate > 0.1 else None,
        iterations=count,
        info={"mu": step.mu, "sigma": step.sigma, "step": step.length},
    )


def _endings(form: StandardForm, system: System, step: Step, iterate: Iterate) -> Iterator[Iterate]:
    yield replace(iterate, claim=True)
