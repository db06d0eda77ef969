"""Auxiliary problems that always have an optimum, and whose solution shows why another problem has none."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from math import inf

import numpy as np
from scipy import sparse

from svmopt_solvers.certificate.general import GeneralJudge
from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Hints, Iterate
from svmopt_solvers.gram.linear import LinearMatrix
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.methods.ipm.cost import ray_search_bytes
from svmopt_solvers.methods.ipm.general import solve_general
from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.memory import memory_shortage


def nearest_hulls(form: StandardForm) -> StandardForm:
    """For a hard margin: minimise ‖Σβφ‖ with each class's β summing to ±1. It is 0 if the hulls meet.

    See Bennett and Bredensteiner, ICML 2000. Separability does not depend on the columns' units, so a linear
    kernel's are made equal.
    """
    gram, is_positive = form.gram, form.upper > 0
    if gram.linear:
        magnitudes = np.where(gram.features.magnitudes > 0, gram.features.magnitudes, 1)
        features = LinearMatrix(gram.features.array @ sparse.diags_array(1 / magnitudes), centre=False)
        gram = RowGram(features, np.arange(form.size))
    upper, group, sums = 2.0 * is_positive, (~is_positive).astype(np.intp), np.array([1.0, -1.0])
    return replace(
        form, gram=gram, p=np.zeros(form.size), lower=upper - 2, upper=upper, group=group, sums=sums
    )


def candidate_rays(qp: GeneralQP, hints: Hints) -> Iterator[Iterate]:
    """Solve two linear programs, and offer what they find to the certificate.

    The least violation of Ax = b within the box gives a feasible point, or else Farkas's multipliers. The
    steepest direction with Pd = 0 and Ad = 0 that no bound stops shows whether the objective is bounded.
    """
    n, m = qp.size, len(qp.b)
    if memory_shortage(ray_search_bytes(qp)):
        return
    A, identity = sparse.csr_array(qp.A), sparse.eye_array(m, format="csr")
    row_sizes = np.asarray(abs(A).sum(axis=1)) + np.abs(qp.b)
    costs = np.r_[np.zeros(n), np.tile(1 / np.where(row_sizes > 0, row_sizes, 1), 2)]
    box = np.r_[qp.lower, np.zeros(2 * m)], np.r_[qp.upper, np.full(2 * m, inf)]
    violation = _optimum(costs, sparse.hstack([A, identity, -identity], format="csr"), qp.b, box, hints)
    yield (witness := Iterate(violation.beta[:n], dual_ray=violation.multipliers))
    box = -1.0 * np.isinf(qp.lower), 1.0 * np.isinf(qp.upper)
    if np.any(box) and GeneralJudge(qp)(witness).certificate.primal < inf:
        rows = sparse.vstack([A, sparse.csr_array(qp.P)], format="csr")
        yield Iterate(witness.beta, ray=_optimum(qp.q, rows, np.zeros(m + n), box, hints).beta)


def _optimum(
    q: FloatArray, A: sparse.csr_array, b: FloatArray, box: tuple[FloatArray, FloatArray], hints: Hints
) -> Point:
    """Solve a linear program. The certificate's x and y hold to rounding, as a ray must."""
    qp, own = GeneralQP(sparse.csr_array((len(q), len(q))), q, A, b, *box), Hints(tol=TUNING.proof_tol)
    judge = GeneralJudge(qp)
    best = judge(Iterate())
    for iterate in chain(solve_general(qp, own), solve_general(qp, own, is_restart=True)):
        if iterate.estimate is None:
            best = min(best, judge(iterate), key=lambda point: (point.error, point.distance))
        if best.error <= own.tol or hints.time_left() <= 0:
            break
    return best
