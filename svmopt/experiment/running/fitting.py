"""One fit: a solver on a case's problem, or a baseline on its rows."""

import pkgutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmopt.experiment.cases.classes import several_classes
from svmopt.experiment.results.records import Bounds, Point, Result
from svmopt.experiment.running.job import Contender, Job
from svmopt.problems.parts import model_and_summary
from svmopt.problems.solution import Solution
from svmopt.solving import solve
from svmopt_solvers.certificate.sums import Summary
from svmopt_solvers.runtime.errors import UnsupportedError

Progress = Callable[[float, Point | None], None]

_LEAST_TIME = 1e-6


@dataclass(frozen=True)
class Fit:
    result: Result
    model: Any


def fit(job: Job, threads: int, progress: Progress) -> Fit:
    return _fit_baseline(job) if job.contender.kind == "baseline" else _solve_parts(job, threads, progress)


def _solve_parts(job: Job, threads: int, progress: Progress) -> Fit:
    """Solve the problem, or each of its two-class parts within one time limit."""
    contender, scheme = job.contender, job.formulation.multiclass
    solver = contender.plugin.load() if contender.plugin else contender.name
    spent = 0.0

    def report(state: Any) -> None:
        whole = state.trace_point is not None and scheme is None
        progress(spent + state.seconds, _point(state.trace_point) if whole else None)

    def solve_one(problem: Any) -> Solution:
        nonlocal spent
        solution = solve(
            problem,
            solver,
            tol=contender.budget.tol,
            max_iter=contender.budget.max_iter,
            time_limit=max(contender.budget.time_limit - spent, _LEAST_TIME),
            trace=job.trace,
            seed=job.seed,
            n_jobs=threads,
            progress=report,
            **contender.options,
        )
        spent += solution.seconds
        return solution

    if scheme is None:
        model, summary = model_and_summary(solve_one(job.formulation.build(job.split)))
        functions = [model]
    else:
        whole = several_classes(job.formulation, job.split)
        functions, summaries = whole.solve(lambda _index, _part, problem, _check: solve_one(problem))
        model, summary = whole.model(functions) if all(functions) else None, Summary.total(summaries)
    result = _result(summary)
    if all(hasattr(function, "support") for function in functions):
        result.support_vectors = sum(len(function.support) for function in functions)
    return Fit(result, model)


def _bounds(certificate: Any) -> Bounds:
    return Bounds(**{name: float(getattr(certificate, name)) for name in Bounds.model_fields})


def _point(traced: Any) -> Point:
    return Point(seconds=traced.seconds, iterations=traced.iterations, bounds=_bounds(traced.certificate))


def _result(solution: Summary) -> Result:
    return Result(
        status=str(solution.status),
        message=solution.message,
        times=[solution.seconds],
        iterations=solution.iterations,
        bounds=_bounds(solution.certificate),
        claimed=solution.claimed,
        trace=[_point(traced) for traced in solution.trace or ()],
    )


def make_estimator(contender: Contender, seed: int) -> Any:
    estimator = pkgutil.resolve_name(contender.name)(**contender.options)
    if "random_state" in estimator.get_params(deep=False) and "random_state" not in contender.options:
        estimator.set_params(random_state=seed)
    return estimator


def _fit_baseline(job: Job) -> Fit:
    from sklearn.utils import get_tags

    split, estimator = job.split, make_estimator(job.contender, job.seed)
    tags = get_tags(estimator)
    kinds = {"classification": "classifier", "regression": "regressor", "one-class": "outlier_detector"}
    kinds["ranking"] = "regressor"  # It learns each row's grade on its own, and its values order the rows.
    if tags.estimator_type != kinds[split.task]:
        raise UnsupportedError(f"this case needs a {kinds[split.task].replace('_', ' ')}")
    if sparse.issparse(split.X) and not tags.input_tags.sparse:
        raise UnsupportedError("it does not take sparse data")
    X, y = split.X, None if split.task == "one-class" else split.y
    if sparse.issparse(X):
        X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)
    started = time.perf_counter()
    estimator.fit(X, y)
    return Fit(Result(status="fitted", times=[time.perf_counter() - started]), estimator)
