"""OSQP, called directly and stepped in chunks."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmopt_solvers.certificate.general import GeneralJudge
from svmopt_solvers.external.program import Answer, as_program, program_bytes
from svmopt_solvers.external.runs import LOOSEST, TIGHTEST
from svmopt_solvers.external.silence import silenced
from svmopt_solvers.forms.qp import GeneralQP, StandardForm, Widening
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, solver
from svmopt_solvers.methods.ipm import proof_of_no_optimum
from svmopt_solvers.runtime.arrays import Matrix

_CHUNK = 200
"""OSQP adapts its step size ρ every 50 iterations of one call, so a chunk must be several times that."""


@solver(
    takes=(StandardForm, GeneralQP),
    widenings=Widening.QUADRATIC,
    memory=lambda form: program_bytes(form, copies=8),
    max_iter=200_000,
)
def osqp(form: StandardForm | GeneralQP, hints: Hints, *, polish: bool = True) -> Iterates:
    """ADMM on the rows lower ≤ Mx ≤ upper (Stellato et al., Math. Prog. Comp. 12, 2020).

    Each chunk goes on from the last. Whenever OSQP meets its tolerance and the driver goes on, that falls.

    Args:
        polish: Let OSQP solve its guess at the active set exactly, each time that it meets its tolerance.
    """
    import osqp as library

    program = as_program(form)
    qp = program.qp
    bounded = np.flatnonzero(np.isfinite(qp.lower) | np.isfinite(qp.upper))
    bounds = sparse.eye_array(qp.size, format="csr")[bounded]
    rows = sparse.vstack([sparse.csr_array(qp.A), program.C, bounds])
    lower = np.r_[qp.b, program.h, qp.lower[bounded]]
    upper = np.r_[qp.b, np.full(len(program.h), np.inf), qp.upper[bounded]]

    method, tolerance, iterations = library.OSQP(), LOOSEST, 0
    try:
        with silenced():
            P = _as_csc(sparse.triu(qp.P))
            method.setup(P, qp.q, _as_csc(rows), lower, upper, verbose=False, polishing=polish)
    except library.OSQPException:  # Its factorisation has broken down.
        return
    may_be_infeasible, judge = True, GeneralJudge(form) if isinstance(form, GeneralQP) else None
    while tolerance >= TIGHTEST and iterations < hints.max_iter:
        chunk = min(_CHUNK, hints.max_iter - iterations)
        with silenced():
            method.update_settings(eps_abs=tolerance, eps_rel=tolerance, max_iter=chunk)
            method.update(q=qp.q)  # Or a stale "solved" survives.
            result = method.solve(raise_error=False)
        status = result.info.status
        if status == "interrupted":
            raise KeyboardInterrupt
        iterations += result.info.iter
        if "infeasible" in status and may_be_infeasible:  # x then holds 2.143e9, which means nothing.
            if proof := proof_of_no_optimum(form, hints):
                yield replace(proof, iterations=iterations)
            may_be_infeasible = False
            if iterations >= hints.max_iter:  # There is no point, but the steps were spent.
                yield Iterate(iterations=iterations)
            method.update_settings(eps_prim_inf=TIGHTEST, eps_dual_inf=TIGHTEST)
            continue
        if "infeasible" in status or "convex" in status:
            return
        y, z, at_bounds = np.split(result.y, [len(qp.b), len(qp.b) + len(program.h)])
        iterate = program.read(Answer(result.x, y, -z, -(bounds.T @ at_bounds)))
        if judge and status != "solved":  # Its certificate costs several factorisations.
            iterate.estimate = judge.distance(iterate)
        yield replace(iterate, iterations=iterations, claim=status == "solved" and tolerance <= hints.tol)
        if status == "solved":
            tolerance /= 10


def _as_csc(matrix: Matrix) -> Matrix:
    """OSQP takes only the older matrix class without a warning."""
    return sparse.csc_matrix(matrix)
