"""The linear estimators and the other losses against scikit-learn, multi-core LIBLINEAR and ReHLine."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from experiments.benchmark.cases import Case
from experiments.benchmark.data import letor_fold, some_rows
from experiments.benchmark.kernel import our_fit
from experiments.benchmark.linear import compared, gap_of_weights
from experiments.benchmark.timing import Bench, Row, timed
from svmopt import RankSVM, problems, solve
from svmopt_solvers.runtime.machine import core_count

_LEAST_GAP = 1e-12


def linear_svc(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)

    def measure() -> Row:
        peer = LinearSVC(random_state=0, **case.parameters).fit(*some_rows(X, y, 300))
        return {"seconds": timed(lambda: peer.fit(X, y))[0]}

    return compared("scikit-learn", bench.peer("scikit-learn", case, measure), our_fit(case, X, y))


def multicore(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)

    def measure() -> Row:
        from liblinear import liblinearutil as library

        rows = library.problem(np.asarray(y, dtype=np.float64), sparse.csr_matrix(X), bias=1)
        settings = library.parameter(f"-s 2 -R -B 1 -c {case.parameters['C']} -m {core_count()} -q")
        seconds, model = timed(lambda: library.train(rows, settings))
        if model.get_nr_class() > 2:
            return {"seconds": seconds}
        problem = problems.SquaredHingeSVC(X, y == model.get_labels()[0], case.parameters["C"])
        return {"seconds": seconds, "gap": gap_of_weights(problem, model.get_decfun()[0])}

    theirs = bench.peer("multi-core LIBLINEAR", case, measure)
    tol = {"tol": max(theirs["gap"], _LEAST_GAP)} if "gap" in theirs else {}
    return compared("LIBLINEAR", theirs, our_fit(case, X, y, **tol))


def rehline(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    kind, settings = getattr(problems, case.estimator), case.parameters

    def measure() -> Row:
        from rehline import plqERM_Ridge

        is_huber = kind is problems.HuberSVR
        loss = (
            {"name": "huber", "tau": settings["delta"]} if is_huber else {"name": "QR", "qt": settings["tau"]}
        )
        rows = np.column_stack([X, np.ones(len(y))])
        seconds, peer = timed(lambda: plqERM_Ridge(loss, C=settings["C"]).fit(rows, y))
        return {"seconds": seconds, "gap": gap_of_weights(kind(rows, y, bias=False, **settings), peer.coef_)}

    def fit() -> Any:
        solution = solve(kind(X, y, **settings), tol=max(theirs["gap"], _LEAST_GAP))
        return solution, solution.model

    theirs = bench.peer("ReHLine", case, measure)
    fit()
    seconds, (solution, _) = timed(fit, at_least=2)
    gap, status = solution.certificate.relative_gap, str(solution.status)
    mine = {"seconds": seconds, "gap": gap, "status": status, "solver": solution.solver}
    return compared("ReHLine", theirs, mine)


def ranking(case: Case, bench: Bench) -> Row:
    train, test = letor_fold(case, bench.data)
    ranker = RankSVM(**case.parameters).fit(*train)
    seconds, _ = timed(lambda: ranker.fit(*train), at_least=2)
    mine = {"seconds": seconds, "gap": ranker.certificate_.relative_gap, "status": str(ranker.status_)}
    return {"svmopt": mine, "Test NDCG@10": f"{ranker.score(*test):.4f}"}
