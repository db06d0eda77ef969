"""`ipm`, a primal-dual interior-point method. Read `mehrotra.py` first: the other files serve it."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Literal

from svmopt_solvers.certificate.general import GeneralJudge
from svmopt_solvers.certificate.standard import certify
from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, solver
from svmopt_solvers.methods.ipm.cost import choose_path, needed_bytes
from svmopt_solvers.methods.ipm.dense import DenseSystem
from svmopt_solvers.methods.ipm.general_run import candidate_proofs, solve_general
from svmopt_solvers.methods.ipm.hulls import nearest_hulls
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.screening import solve_low_rank
from svmopt_solvers.methods.ipm.standard import central_path, solve_standard
from svmopt_solvers.runtime.machine import serial_blas, thread_count

_THREADED_FROM = 1000
"""Smaller factorisations do not repay waking BLAS's threads. The low-rank path has threads of its own."""


@solver(takes=(StandardForm, GeneralQP), memory=needed_bytes, max_iter=500, patience=256)
def ipm(
    form: StandardForm | GeneralQP,
    hints: Hints,
    *,
    path: Literal["auto", "dense", "low_rank"] = "auto",
    textbook: bool = False,
) -> Iterates:
    """Mehrotra's predictor-corrector method, which ends with an exact solve on the free variables.

    Args:
        path: How the standard form's Newton systems are solved. "low_rank" costs O(nd²) a step, and takes a
            nonlinear kernel through its pivoted Cholesky factor. "dense" costs O(n³).
        textbook: Yield the interior iterates alone, with no screening and no polish.
    """
    is_low_rank = isinstance(form, StandardForm) and choose_path(form, path) == "low_rank"
    is_threaded = not is_low_rank and form.size >= _THREADED_FROM and thread_count() > 1
    with nullcontext() if is_threaded else serial_blas:
        if isinstance(form, GeneralQP):
            yield from solve_general(form, hints, textbook)
            return
        if textbook:
            with suppress(FloatingPointError):
                yield from central_path(form, (LowRankSystem if is_low_rank else DenseSystem)(form))
            return
        steps = 0
        for iterate in _solve(form, hints, is_low_rank):
            steps = iterate.iterations or 0
            yield iterate
        if form.hard_margin and (proof := proof_of_no_optimum(form, hints)):
            yield replace(proof, iterations=steps)


def _solve(form: StandardForm, hints: Hints, is_low_rank: bool) -> Iterates:
    with suppress(FloatingPointError):  # A matrix that cannot be factored ends the run where it stands.
        yield from (
            solve_low_rank(form, hints) if is_low_rank else solve_standard(form, DenseSystem(form), hints)
        )


def proof_of_no_optimum(form: StandardForm | GeneralQP, hints: Hints) -> Iterate | None:
    """Return an iterate that the certificate accepts as proof of infeasibility or unboundedness, if any."""
    if isinstance(form, GeneralQP):
        judge = GeneralJudge(form)
        return next((proof for proof in candidate_proofs(form) if judge(proof).verdict), None)
    if not form.hard_margin or len(form.sums) != 1:
        return None
    hulls = nearest_hulls(form)
    for iterate in _solve(hulls, Hints(tol=1e-3), choose_path(hulls) == "low_rank"):
        if iterate.estimate is None and certify(form, proof := Iterate(iterate.beta)).verdict:
            return proof
        if hints.time_left() <= 0:
            break
    return None
