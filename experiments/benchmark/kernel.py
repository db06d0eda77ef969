"""The kernel estimators against LIBSVM and oneDAL."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import svmopt
from experiments.benchmark.cases import GRID, Case
from experiments.benchmark.data import some_rows
from experiments.benchmark.timing import Bench, Row, timed
from svmopt.peers.library import fitted_beta

_WARM_UP_ROWS = 1000


def ours(case: Case, **options: Any) -> Any:
    return getattr(svmopt, case.estimator)(**case.parameters, **options)


def our_fit(case: Case, X: Any, y: Any, **options: Any) -> Row:
    """Time the whole fit, certificate included."""
    estimator = ours(case, **options).fit(X, y)
    seconds, _ = timed(lambda: estimator.fit(X, y), at_least=2)
    gap = estimator.certificate_.relative_gap
    return {"seconds": seconds, "gap": gap, "status": str(estimator.status_), "solver": estimator.solver_}


def _peers(case: Case) -> dict[str, Any]:
    peers = {"LIBSVM": getattr(svm, case.estimator)(cache_size=2000, **case.parameters)}
    if find_spec("sklearnex") and case.estimator != "OneClassSVM":
        peers["oneDAL"] = getattr(import_module("sklearnex.svm"), case.estimator)(**case.parameters)
    return peers


def _peer_fit(case: Case, peer: Any, X: Any, y: Any) -> Row:
    peer.fit(*some_rows(X, y, _WARM_UP_ROWS))
    seconds, _ = timed(lambda: peer.fit(X, y))
    problems = [problem for problem, _ in ours(case).training_problems(X, y)]
    if len(problems) > 1:
        return {"seconds": seconds}
    point = problems[0].certify(svmopt.Iterate(fitted_beta(problems[0], peer)))
    return {"seconds": seconds, "gap": point.certificate.relative_gap}


def fit(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    peers = {
        name: bench.peer(name, case, partial(_peer_fit, case, peer, X, y))
        for name, peer in _peers(case).items()
    }
    best = min(peers.values(), key=lambda peer: peer["seconds"])

    def at_gap_of(peer: Row) -> Row:
        return our_fit(case, X, y, **({"tol": max(peer["gap"], 1e-12)} if "gap" in peer else {}))

    against_best = at_gap_of(best)
    is_same = best.get("gap") == peers["LIBSVM"].get("gap")
    against_libsvm = against_best if is_same else at_gap_of(peers["LIBSVM"])
    return {
        "LIBSVM": peers["LIBSVM"],
        "oneDAL": peers.get("oneDAL"),
        "svmopt": against_best,
        "× best peer": best["seconds"] / against_best["seconds"],
        "× LIBSVM": peers["LIBSVM"]["seconds"] / against_libsvm["seconds"],
    }


def small_fit(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    peer = getattr(svm, case.estimator)(**case.parameters)
    theirs, mine = _peer_fit(case, peer, X, y), our_fit(case, X, y)
    matched = our_fit(case, X, y, tol=theirs["gap"])
    return {
        "scikit-learn": theirs,
        "svmopt": matched,
        "× scikit-learn": theirs["seconds"] / matched["seconds"],
        "svmopt, defaults": mine,
        "× with defaults": theirs["seconds"] / mine["seconds"],
    }


def predict(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    rows, _ = some_rows(X, y, 5000)

    def measure(estimator: Any) -> Row:
        estimator.fit(X, y).predict(rows[:100])
        one_row, _ = timed(lambda: estimator.predict(rows[:1]))
        return {"seconds": timed(lambda: estimator.predict(rows))[0], "one row": one_row}

    peers = {
        name: bench.peer(f"{name} predict", case, partial(measure, peer))
        for name, peer in _peers(case).items()
    }
    mine = measure(ours(case))
    return {
        "LIBSVM": peers["LIBSVM"],
        "oneDAL": peers.get("oneDAL"),
        "svmopt": mine,
        "× best peer": min(peer["seconds"] for peer in peers.values()) / mine["seconds"],
        "LIBSVM, one row": peers["LIBSVM"] | {"seconds": peers["LIBSVM"]["one row"]},
        "svmopt, one row": {"seconds": mine["one row"]},
        "× on one row": peers["LIBSVM"]["one row"] / mine["one row"],
    }


def search(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)

    def measure(searcher: Any, runs: int = 1) -> Row:
        searcher.fit(*some_rows(X, y, 300))
        seconds, _ = timed(lambda: searcher.fit(X, y), at_least=runs)
        return {"seconds": seconds, "scores": searcher.cv_results_["mean_test_score"].tolist()}

    grid_search = GridSearchCV(_peers(case)["LIBSVM"], GRID, cv=5, n_jobs=2)
    theirs = bench.peer("GridSearchCV", case, partial(measure, grid_search))
    mine = measure(svmopt.PathSearchCV(ours(case), GRID, cv=5, n_jobs=2), runs=5)
    return {
        "GridSearchCV": theirs,
        "PathSearchCV": mine,
        "× GridSearchCV": theirs["seconds"] / mine["seconds"],
        "largest score difference": f"{np.abs(np.subtract(theirs['scores'], mine['scores'])).max():.5f}",
        "same best cell": "yes" if np.argmax(theirs["scores"]) == np.argmax(mine["scores"]) else "no",
    }
