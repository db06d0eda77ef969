"""Sparse general QPs: `ipm` with its certificate, against PIQP with none."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from experiments.benchmark.cases import Case
from experiments.benchmark.timing import Bench, Row, timed
from svmopt import Iterate, solve
from svmopt.problems import QP
from svmopt.problems.qp_files import arguments_in
from svmopt_solvers.forms.inequalities import with_slacks


def sparse_qp(case: Case, bench: Bench) -> Row:
    given = arguments_in(bench.data / "qp_sparse" / f"{case.data}.mat")
    problem = QP(**given)
    P, A, G = (sparse.csc_matrix(given[name]) for name in "PAG")

    def run_peer() -> Any:
        import piqp

        method = piqp.SparseSolver()
        method.setup(P, given["q"], A, given["b"], G, None, given["h"], given["lower"], given["upper"])
        method.solve()
        return method

    def measure() -> Row:
        seconds, method = timed(run_peer)
        x, y = with_slacks(problem.form, np.array(method.result.x)), np.r_[method.result.y, method.result.z_u]
        return {"seconds": seconds, "gap": problem.certify(Iterate(x, None, y)).certificate.relative_gap}

    peer = bench.peer("PIQP", case, measure)
    run = partial(solve, solver="ipm", tol=float(np.clip(peer["gap"], 1e-9, 1e-5)))
    run(problem)
    seconds, solution = timed(lambda: run(QP(**given)))
    mine = {"seconds": seconds, "gap": solution.certificate.relative_gap, "status": str(solution.status)}
    return {"PIQP": peer, "ipm": mine, "× PIQP": peer["seconds"] / seconds}
