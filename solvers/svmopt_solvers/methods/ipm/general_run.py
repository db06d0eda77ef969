"""The interior-point method on a general QP: its start, its ending, and proofs that there is no optimum."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import inf

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import FloatArray, largest
from svmopt_solvers.certificate.general import FEASIBLE, GeneralJudge
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.solver import Iterate, Iterates
from svmopt_solvers.methods.ipm.general import FewEquationsSystem, GeneralSystem
from svmopt_solvers.methods.ipm.interior import InteriorPoint
from svmopt_solvers.methods.ipm.mehrotra import Step, mehrotra
from svmopt_solvers.methods.ipm.newton import NewtonSystem
from svmopt_solvers.methods.ipm.scaling import ScaledQP

_EXACT = 1e-12
_NEAR = 1e-11
"""Below this μ, an exact solve on the face is tried at every step."""
_EXHAUSTED = 1e-40
"""Below this μ, a further fall is no progress."""
_DIVERGED = 1e50
_FRUITLESS_STEPS = 25
"""A path is given up if this many steps have not halved its residuals."""
_FINAL_STEPS = 8
"""Steps that may follow the first point within `tol`, in search of an exact one."""


def solve_general(qp: GeneralQP, tol: float) -> Iterates:
    """Follow the central path. If that leads nowhere, look for the reason, and then start farther out."""
    steps = -1
    for iterate in chain(_path(qp, tol), candidate_proofs(qp), _path(qp, tol, reach=1e6)):
        steps = max(steps + 1, iterate.iterations or 0)
        yield replace(iterate, iterations=steps)


def _path(qp: GeneralQP, tol: float, reach: float = 1.0) -> Iterator[Iterate]:
    """Yield each step until one is within `tol`, and then the best of a few tries at the exact optimum."""
    judge, scaled = GeneralJudge(qp), ScaledQP(qp)
    if scaled.qp.size == 0:
        yield scaled.restore(np.zeros(0), np.zeros(len(qp.b)), np.zeros((2, 0)))
        return
    is_quick = reach == 1 and FewEquationsSystem.suits(scaled.qp)
    system = FewEquationsSystem(scaled.qp) if is_quick else GeneralSystem(scaled.qp)
    best, least_error, least_distance, steps_left = None, tol, inf, _FRUITLESS_STEPS
    with suppress(FloatingPointError):
        for count, step in enumerate(mehrotra(system, _start(scaled.qp, system, reach))):
            point = step.point
            iterate = scaled.restore(point.x, point.y, point.duals)
            iterate.iterations, iterate.info = count, step.info
            error = judge(iterate).error
            if error > tol and best is None:
                yield replace(iterate, estimate=error)
            if error <= tol or step.mu < _NEAR:
                for candidate in (iterate, _on_face(scaled, system, step)):
                    if (error := judge(candidate).error) <= least_error:
                        best, least_error, steps_left = candidate, error, min(steps_left, _FINAL_STEPS)
            distance = step.mu + largest(step.shortfall) + largest(step.g - point.duals[0] + point.duals[1])
            if best is None and distance < least_distance / 2 and step.mu > _EXHAUSTED:
                least_distance, steps_left = distance, _FRUITLESS_STEPS
            steps_left -= 1
            if (best and least_error <= _EXACT) or steps_left == 0 or not distance < _DIVERGED:
                break
    if best:
        yield replace(best, claim=True, iterations=count, info=step.info)


def _start(qp: GeneralQP, system: NewtonSystem, reach: float) -> InteriorPoint:
    """Solve the equations with a spring in place of the bounds, and move well inside them."""
    x = np.clip(0.0, qp.lower, qp.upper)
    system.factor(np.ones(qp.size))
    g, shortfall = system.residuals(x, np.zeros(len(qp.b)))
    dx, y = system.solve(-g, shortfall)
    x += dx
    outside = largest(x - np.clip(x, qp.lower, qp.upper))
    margin = np.minimum(max(outside, float(np.abs(dx).mean()), reach), (qp.upper - qp.lower) / 2)
    x = np.clip(x, qp.lower + margin, qp.upper - margin)
    slope = max(float(np.abs(system.residuals(x, y)[0]).mean()), 1.0)
    if isinstance(system, FewEquationsSystem):  # Most of a dense Px is yet to cancel.
        slope = min(slope, slope / 100 + float(np.abs(qp.q).mean()))
    return InteriorPoint.centred(x, y, qp.lower, qp.upper, slope * float(margin.mean()))


def _on_face(scaled: ScaledQP, system: NewtonSystem, step: Step) -> Iterate:
    """Hold each variable whose dual exceeds its slack at that bound, and solve for the others exactly."""
    qp, point = scaled.qp, step.point
    at_lower, at_upper = held = point.duals > point.slacks
    held &= point.slacks <= point.slacks[::-1]
    x, y = np.where(at_lower, qp.lower, np.where(at_upper, qp.upper, point.x)), point.y.copy()
    is_free = ~(at_lower | at_upper)
    system.factor(np.where(is_free, 0.0, inf))
    for _ in range(2):
        g, shortfall = system.residuals(x, y)
        dx, dy = system.solve(-g * is_free, shortfall)
        x, y = x + dx * is_free, y + dy
    g = system.residuals(x, y)[0]
    return scaled.restore(x, y, np.maximum([g, -g], 0) * held)


def candidate_proofs(qp: GeneralQP) -> Iterator[Iterate]:
    """Solve two problems that always have an optimum, and offer what they find to the certificate.

    The least violation of Ax = b within the box gives a feasible point, or else Farkas's multipliers. The
    steepest direction with Pd = 0 and Ad = 0 that no bound stops shows whether the objective is bounded.
    """
    n, m = qp.size, len(qp.b)
    A, identity = sparse.csr_array(qp.A), sparse.eye_array(m, format="csr")
    row_sizes = np.asarray(abs(A).sum(axis=1)) + np.abs(qp.b)
    costs = np.tile(1 / np.where(row_sizes > 0, row_sizes, 1), 2)
    least_violation = _optimum(
        np.r_[np.zeros(n), costs],
        sparse.hstack([A, identity, -identity], format="csr"),
        qp.b,
        np.r_[qp.lower, np.zeros(2 * m)],
        np.r_[qp.upper, np.full(2 * m, inf)],
    )
    x = least_violation[0][:n]
    witness = Iterate(x, dual_ray=least_violation[1])
    yield witness
    if GeneralJudge(qp)(witness).certificate.primal_feasibility <= FEASIBLE:
        rows = sparse.vstack([A, sparse.csr_array(qp.P)], format="csr")
        lower, upper = -1.0 * np.isinf(qp.lower), 1.0 * np.isinf(qp.upper)
        yield Iterate(x, ray=_optimum(qp.q, rows, np.zeros(m + n), lower, upper)[0])


def _optimum(
    q: FloatArray, A: sparse.csr_array, b: FloatArray, lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return x and y of a linear program."""
    qp = GeneralQP(sparse.csr_array((len(q), len(q))), q, A, b, lower, upper)
    judge = GeneralJudge(qp)
    best = min(map(judge, chain([Iterate()], _path(qp, 1e-9))), key=lambda point: point.error)
    return best.beta, best.multipliers
