"""Solvers against each other on one problem: `ipm` against the QP libraries, and `auto` against our own."""

import warnings
from functools import partial
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from experiments.benchmark.cases import Case
from experiments.benchmark.data import some_rows
from experiments.benchmark.kernel import our_fit, ours
from experiments.benchmark.timing import Bench, Row, timed
from svmopt import UnsupportedError, solve

_LARGEST_DENSE = 5000
"""Above this many rows, one step of a method that holds the whole kernel outlasts a fit by `smo`."""


def dense_dual(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)

    def run(solver: str, X: Any, y: Any) -> Any:
        problem, _ = next(ours(case).training_problems(X, y))
        return solve(problem, solver, tol=1e-8)

    def measure(solver: str) -> Row:
        run(solver, *some_rows(X, y, 200))
        seconds, solution = timed(partial(run, solver, X, y), clock=lambda solution: solution.seconds)
        return {"seconds": seconds, "gap": solution.certificate.relative_gap, "status": str(solution.status)}

    peers = {name: bench.peer(name, case, partial(measure, name.lower())) for name in ("CVXOPT", "PIQP")}
    mine = measure("ipm")
    return {
        **peers,
        "ipm": mine,
        "× best peer": min(peer["seconds"] for peer in peers.values()) / mine["seconds"],
    }


def choice(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    is_linear = case.parameters.get("kernel") == "linear"
    rivals = ["smo"]
    if is_linear or len(y) <= _LARGEST_DENSE:
        rivals += ["gsvm", "sgd", *(["cd", "cutting_plane"] if is_linear else [])]
        rivals += ["ipm"] if min(X.shape) <= _LARGEST_DENSE else []
    auto = our_fit(case, X, y)
    finished = {}
    for solver in rivals:
        limit = {"time_limit": 1.5 * auto["seconds"] + 0.05}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            try:
                ours(case, solver=solver, max_iter=2).fit(*some_rows(X, y, 1000))
            except UnsupportedError:
                continue
            if ours(case, solver=solver, solver_options=limit).fit(X, y).status_ == "optimal":
                finished[solver] = our_fit(case, X, y, solver=solver)
    best = min(finished, key=lambda solver: finished[solver]["seconds"], default=None)
    return {
        "auto": auto,
        "it ran": auto["solver"],
        "best other": best or "none in time",
        "its time": finished.get(best),
        "× best other": finished[best]["seconds"] / auto["seconds"] if best else None,
    }
