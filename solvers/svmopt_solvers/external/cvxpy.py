"""CVXPY: the primal or the dual, through any installed back end."""

import warnings
from math import isfinite
from typing import Any

import numpy as np

from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.errors import unknown_name
from svmopt_solvers.external.program import Inequalities, Side, as_program, program_bytes
from svmopt_solvers.external.runs import Outcome, tightening_runs
from svmopt_solvers.external.silence import silenced
from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.solver import Hints, Iterates, solver

# Each back end's names for its tolerances, its iteration limit and its time limit.
_SETTINGS: dict[str, tuple[tuple[str, ...], str, str | None]] = {
    "CLARABEL": (("tol_gap_abs", "tol_gap_rel", "tol_feas"), "max_iter", "time_limit"),
    "OSQP": (("eps_abs", "eps_rel"), "max_iter", "time_limit"),
    "SCS": (("eps_abs", "eps_rel"), "max_iters", "time_limit_secs"),
    "PIQP": (("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"), "max_iter", None),
    "CVXOPT": (("abstol", "reltol", "feastol"), "max_iters", None),
    "HIGHS": (
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        "qp_iteration_limit",
        "time_limit",
    ),
}
_HIGHS_TIGHTEST = 1e-10


@solver(takes=(StandardForm, GeneralQP), memory=lambda form: program_bytes(form, copies=16))
def cvxpy(
    problem: StandardForm | GeneralQP, hints: Hints, *, form: Side = "auto", backend: str = "CLARABEL"
) -> Iterates:
    """Hand the problem to CVXPY (Diamond and Boyd, JMLR 17, 2016).

    Args:
        form: "primal" or "dual". By default, the primal if the kernel is linear. The primal takes any
            other kernel through its pivoted Cholesky factor.
        backend: The solver that CVXPY calls. It is always named, since CVXPY's own choice is OSQP.
    """
    import cvxpy as cp

    name = str(backend).upper()
    if name != "CLARABEL" and name not in cp.installed_solvers():
        raise unknown_name("CVXPY backend", backend, cp.installed_solvers())
    program = as_program(problem, form)
    qp, rows = program.qp, Inequalities.of(program)

    x = cp.Variable(qp.size)
    equations = [qp.A @ x == qp.b] if len(qp.b) else []
    inequalities = [rows.G @ x <= rows.h] if len(rows.h) else []
    # P is known to be semidefinite. CVXPY's own test has an absolute tolerance, and refuses large kernels.
    objective = cp.Minimize(cp.quad_form(x, cp.psd_wrap(qp.P)) / 2 + qp.q @ x)

    def run(tolerance: float) -> Outcome:
        statement = cp.Problem(objective, equations + inequalities)
        options = _options(name, tolerance, hints)
        with silenced(), warnings.catch_warnings(action="ignore"):
            data, chain, inverse = statement.get_problem_data(name, solver_opts=options)
            try:
                raw = chain.solve_via_data(statement, data, solver_opts=options)
                if name == "OSQP" and raw.info.status == "interrupted":
                    raise KeyboardInterrupt  # OSQP catches Ctrl-C, and CVXPY would call it a failure.
                statement.unpack_results(raw, chain, inverse)
            except cp.SolverError as error:
                if "interrupted" in str(error):  # So does SCS.
                    raise KeyboardInterrupt from None
                return Outcome(None)
        iterations = int(statement.solver_stats.num_iters or 0)
        if x.value is None:
            return Outcome(None, iterations, no_optimum=True)
        answer = rows.answer(x.value, _multipliers(equations), _multipliers(inequalities))
        return Outcome(answer, iterations, solved=statement.status == cp.OPTIMAL)

    yield from tightening_runs(problem, program, hints, run)


def _options(backend: str, tolerance: float, hints: Hints) -> dict[str, Any]:
    if backend not in _SETTINGS:
        return {}
    tolerances, iteration_limit, time_limit = _SETTINGS[backend]
    tolerance = max(tolerance, _HIGHS_TIGHTEST) if backend == "HIGHS" else tolerance
    options = {**dict.fromkeys(tolerances, tolerance), iteration_limit: min(hints.max_iter, 2**31 - 1)}
    if time_limit and isfinite(seconds := hints.time_left()):
        options[time_limit] = max(seconds, 1e-3)
    return options


def _multipliers(constraints: list[Any]) -> FloatArray:
    return np.ravel(constraints[0].dual_value).astype(np.float64) if constraints else np.zeros(0)
