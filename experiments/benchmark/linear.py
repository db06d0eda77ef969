"""The linear kernel against Clarabel, LIBLINEAR and scikit-learn's stochastic gradient descent."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

from experiments.benchmark.cases import Case
from experiments.benchmark.data import some_rows
from experiments.benchmark.kernel import our_fit
from experiments.benchmark.timing import Bench, Row, timed
from svmopt import Iterate, problems, solve

EPOCHS = 20


def gap_of_weights(problem: Any, w: Any) -> float:
    """Certify a peer's weights, with their best bias, against a dual point at the optimum."""
    return problem.certify(Iterate(solve(problem, tol=1e-10).beta, np.ravel(w))).certificate.relative_gap


def _gap(case: Case, X: Any, y: Any, w: Any) -> float:
    return gap_of_weights(problems.CSVC(X, y, case.parameters["C"]), w)


def compared(name: str, theirs: Row, mine: Row) -> Row:
    return {name: theirs, "svmopt": mine, f"× {name}": theirs["seconds"] / mine["seconds"]}


def _clarabel_run(case: Case, X: Any, y: Any) -> Any:
    import cvxpy as cp

    w, b, slack = cp.Variable(X.shape[1], name="w"), cp.Variable(), cp.Variable(len(y))
    margins = cp.multiply(np.where(y == y.max(), 1.0, -1.0), X @ w + b)
    objective = cp.Minimize(cp.sum_squares(w) / 2 + case.parameters["C"] * cp.sum(slack))
    primal = cp.Problem(objective, [margins >= 1 - slack, slack >= 0])
    primal.solve(solver=cp.CLARABEL)
    return primal


def clarabel(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)

    def measure() -> Row:
        _clarabel_run(case, *some_rows(X, y, 1000))
        seconds, primal = timed(
            partial(_clarabel_run, case, X, y), clock=lambda run: run.solver_stats.solve_time
        )
        return {"seconds": seconds, "gap": _gap(case, X, y, primal.var_dict["w"].value)}

    return compared("Clarabel", bench.peer("Clarabel", case, measure), our_fit(case, X, y, tol=1e-6))


def liblinear(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)

    def measure() -> Row:
        peer = LinearSVC(loss="hinge", tol=0.1, max_iter=100_000, C=case.parameters["C"], random_state=0)
        peer.fit(*some_rows(X, y, 300))
        seconds, _ = timed(lambda: peer.fit(X, y))
        return {"seconds": seconds, "gap": _gap(case, X, y, peer.coef_)}

    return compared("LIBLINEAR", bench.peer("LIBLINEAR", case, measure), our_fit(case, X, y, tol=1e-4))


def epoch(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    C = case.parameters["C"]
    peer = SGDClassifier(loss="hinge", alpha=1 / (C * len(y)), max_iter=EPOCHS, tol=None, random_state=0)
    peer.fit(X, y)
    theirs = {"seconds": timed(lambda: peer.fit(X, y))[0] / peer.n_iter_}

    def run() -> Any:
        return solve(problems.CSVC(X, y, C), "sgd", tol=1e-12, max_iter=EPOCHS)

    run()
    seconds, solution = timed(run)
    return compared("SGDClassifier", theirs, {"seconds": seconds / solution.iterations})
