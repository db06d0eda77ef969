"""One fit: a solver on a case's problem, or a baseline on its rows."""

import pkgutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmopt.experiment.classes import Committee, binary_parts, sum_bounds, sum_traces
from svmopt.experiment.job import Contender, Job
from svmopt.experiment.records import Bounds, Point, Result
from svmopt.solving import solve
from svmopt_solvers.errors import NoModelError, UnsupportedError

Progress = Callable[[float, Point | None], None]

_WORST_FIRST = ("infeasible", "time_limit", "iteration_limit", "stalled", "not_convex", "locally_optimal")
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
    results: list[Result] = []
    models: list[Any] = []
    support: list[int] = []
    spent = 0.0

    def report(state: Any) -> None:
        whole = state.trace_point is not None and scheme is None
        progress(spent + state.seconds, _point(state.trace_point) if whole else None)

    for part in binary_parts(job.split, scheme):
        solution = solve(
            job.formulation.build(part),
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
        results.append(_result(solution))
        try:
            models.append(solution.model)
        except NoModelError as error:
            results[-1].message = str(error)
        else:
            support += [len(solution.model.support)] if hasattr(solution.model, "support") else []

    result = _sum_results(results)
    if len(models) < len(results):
        return Fit(result, None)
    result.support_vectors = sum(support) if support else None
    return Fit(result, models[0] if scheme is None else Committee(models, len(job.split.classes), scheme))


def _bounds(certificate: Any) -> Bounds:
    return Bounds(**{name: float(getattr(certificate, name)) for name in Bounds.model_fields})


def _point(traced: Any) -> Point:
    return Point(seconds=traced.seconds, iterations=traced.iterations, bounds=_bounds(traced.certificate))


def _result(solution: Any) -> Result:
    return Result(
        status=str(solution.status),
        message=solution.message,
        times=[solution.seconds],
        iterations=solution.iterations,
        bounds=_bounds(solution.certificate),
        claimed=solution.claimed,
        trace=[_point(traced) for traced in solution.trace or ()],
    )


def _sum_results(parts: list[Result]) -> Result:
    worst = next((part for status in _WORST_FIRST for part in parts if part.status == status), parts[0])
    return Result(
        status=worst.status,
        message=worst.message,
        times=[sum(part.times[0] for part in parts)],
        iterations=sum(part.iterations or 0 for part in parts),
        bounds=sum_bounds([part.bounds for part in parts if part.bounds]),
        claimed=all(part.claimed for part in parts),
        trace=sum_traces([part.trace for part in parts]),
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
