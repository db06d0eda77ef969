"""The interior-point method on a general QP: its start, its ending, and proofs that there is no optimum."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import inf

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import FloatArray, largest
from svmopt_solvers.certificate.general import GeneralJudge
from svmopt_solvers.certificate.general.residuals import Magnitudes
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.methods.ipm.general import FewEquationsSystem, GeneralSystem
from svmopt_solvers.methods.ipm.interior import InteriorPoint
from svmopt_solvers.methods.ipm.mehrotra import Step, mehrotra
from svmopt_solvers.methods.ipm.newton import NewtonSystem
from svmopt_solvers.presolve.scaling import ScaledQP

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


def solve_general(qp: GeneralQP, hints: Hints, textbook: bool = False) -> Iterates:
    """Follow the central path. If that leads nowhere, look for the reason, and then start farther out."""
    steps = -1
    farther = (iterate for reach in (2, 1e6, 1e10) for iterate in _path(qp, hints, textbook, reach))
    for iterate in chain(_path(qp, hints, textbook), candidate_proofs(qp), farther):
        steps = max(steps + ("polished" not in iterate.info), iterate.iterations or 0)
        yield replace(iterate, iterations=steps)


def _path(qp: GeneralQP, hints: Hints, textbook: bool = False, reach: float = 1.0) -> Iterator[Iterate]:
    """Yield each step, and near the end the best of a few tries at the exact optimum."""
    scaled = ScaledQP(qp)
    qp = scaled.reduced
    if qp.size == 0:
        yield scaled.restore(Iterate(qp.q, None, np.zeros(len(qp.b)), qp.q, qp.q))
        return
    sizes = Magnitudes(qp)
    is_quick = reach == 1 and FewEquationsSystem.suits(qp)
    system = FewEquationsSystem(qp) if is_quick else GeneralSystem(qp, reach > 1)
    best, least_error, least_distance, steps_left, tries = None, inf, inf, _FRUITLESS_STEPS, 0
    with suppress(FloatingPointError), np.errstate(all="ignore"):
        for count, step in enumerate(mehrotra(system, _start(qp, system, reach))):
            point = step.point
            candidates = [(point.x, point.y, *point.duals)]
            error = sizes.residuals(*candidates[0]).worst
            is_near = not textbook and (error <= hints.tol or step.mu < _NEAR)
            iterate = scaled.restore(
                Iterate(point.x, None, *candidates[0][1:], iterations=count, info=step.info)
            )
            yield replace(iterate, estimate=inf if is_near else error)
            if error < least_error:
                best, least_error = iterate, error
            if is_near:
                x, *multipliers = face = _on_face(qp, system, step)
                if (error := sizes.residuals(*face).worst) <= least_error:
                    info = {**step.info, "polished": True}
                    best, least_error = scaled.restore(Iterate(x, None, *multipliers, info=info)), error
                tries += least_error <= hints.tol
                if best and (least_error <= min(_EXACT, hints.tol) or tries >= _FINAL_STEPS):
                    yield replace(best, claim=True, iterations=count)
                    best, least_error, tries = None, inf, 0
            distance = step.mu + largest(step.shortfall) + largest(step.g - point.duals[0] + point.duals[1])
            if distance < least_distance / 2 and step.mu > _EXHAUSTED:
                least_distance, steps_left = distance, _FRUITLESS_STEPS
            steps_left -= 1
            if steps_left == 0 or not distance < _DIVERGED:
                break
    if best:
        yield replace(best, claim=least_error <= hints.tol)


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
    return InteriorPoint.centred(
        x, y, qp.lower, qp.upper, (1e6 if reach == 2 else 1) * slope * float(margin.mean())
    )


def _on_face(qp: GeneralQP, system: NewtonSystem, step: Step) -> tuple[FloatArray, ...]:
    """Hold each variable whose dual exceeds its slack at that bound, and solve for the others exactly."""
    point = step.point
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
    return x, y, *(np.maximum([g, -g], 0) * held)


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
    if GeneralJudge(qp)(witness).certificate.primal < inf:
        rows = sparse.vstack([A, sparse.csr_array(qp.P)], format="csr")
        lower, upper = -1.0 * np.isinf(qp.lower), 1.0 * np.isinf(qp.upper)
        yield Iterate(x, ray=_optimum(qp.q, rows, np.zeros(m + n), lower, upper)[0])


def _optimum(
    q: FloatArray, A: sparse.csr_array, b: FloatArray, lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return x and y of a linear program."""
    qp = GeneralQP(sparse.csr_array((len(q), len(q))), q, A, b, lower, upper)
    judge = GeneralJudge(qp)
    best = judge(Iterate())
    for iterate in chain.from_iterable(_path(qp, Hints(tol=1e-9), False, reach) for reach in (1, 2, 1e6)):
        if iterate.estimate is None:
            best = min(best, judge(iterate), key=lambda point: (point.error, point.distance))
            if best.error <= 1e-9:
                break
    return best.beta, best.multipliers
