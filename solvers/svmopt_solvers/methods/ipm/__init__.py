"""`ipm`, a primal-dual interior-point method. `mehrotra.py` is the method; the other files serve it."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Literal

import numpy as np

from svmopt_solvers.certificate import certify
from svmopt_solvers.general_certificate import GeneralJudge
from svmopt_solvers.machine import serial_blas
from svmopt_solvers.methods.ipm.dense import DenseSystem
from svmopt_solvers.methods.ipm.features import gram_seconds
from svmopt_solvers.methods.ipm.general_run import candidate_proofs, solve_general
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.standard import solve_standard
from svmopt_solvers.qp import GeneralQP, StandardForm
from svmopt_solvers.solver import Hints, Iterate, Iterates, solver

Path = Literal["auto", "dense", "low_rank"]


def _is_low_rank(form: StandardForm) -> bool:
    if not form.gram.linear:
        return False
    n, d = form.gram.factor.shape
    return bool(d <= 300 or gram_seconds(form.gram.factor) + 1e-11 * d**3 < 1e-11 * n**3)


def _memory(form: StandardForm | GeneralQP) -> float:
    if isinstance(form, GeneralQP):
        return 0.0
    if _is_low_rank(form):
        return 8.0 * (2 * form.gram.factor.size + 4 * form.gram.factor.shape[1] ** 2 + 30 * form.size)
    return 16.0 * form.size**2


@solver(takes=(StandardForm, GeneralQP), memory=_memory, max_iter=500, patience=256)
def ipm(form: StandardForm | GeneralQP, hints: Hints, *, path: Path = "auto") -> Iterates:
    """Mehrotra's predictor-corrector method."""
    with serial_blas, suppress(FloatingPointError):
        if isinstance(form, GeneralQP):
            for iterate in solve_general(form, hints.tol):
                yield iterate
        else:
            low_rank = path == "low_rank" or (path == "auto" and _is_low_rank(form))
            yield from solve_standard(form, (LowRankSystem if low_rank else DenseSystem)(form), hints)


def proof_of_no_optimum(form: StandardForm | GeneralQP, hints: Hints) -> Iterate | None:
    """Return an iterate that the certificate accepts as proof of infeasibility or unboundedness, if any."""
    if isinstance(form, GeneralQP):
        judge = GeneralJudge(form)
        return next((proof for proof in candidate_proofs(form) if judge(proof).verdict), None)
    for iterate in ipm(form, Hints()) if form.hard_margin else ():
        if iterate.ray is not None and certify(form, iterate).verdict:
            return Iterate(iterate.ray.copy())
        if iterate.claim or hints.time_left() <= 0:
            break
    return None
