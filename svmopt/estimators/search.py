"""A grid search that shares kernel work, and warm-starts along C."""

from collections.abc import Callable
from numbers import Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.model_selection._validation import (
    _fit_and_score,
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import _check_method_params, _num_samples, indexable

from svmopt.estimators.base import KernelEstimator
from svmopt.estimators.inputs import compares_objects
from svmopt.estimators.parts import side_by_side
from svmopt.estimators.path import Path, SharedKernels
from svmopt_solvers.errors import InputError
from svmopt_solvers.runtime.machine import limit_threads

_PATH_PARAMETERS = ("epsilon", "nu", "C")
"""These leave the kernel matrix and the variables as they are."""


class PathSearchCV(GridSearchCV):
    """`GridSearchCV`, with its parameters, attributes and results, made fast for svmopt's estimators.

    Folds and grid cells with the same kernel share one kernel matrix, and each fold's fits walk up the
    values of C, each starting from the last. The estimator may be the last step of a `Pipeline`.
    Any other estimator is searched as `GridSearchCV` would.

    `n_jobs` counts threads, and by default is every core.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        if not isinstance(_last_step(self.estimator), KernelEstimator):
            super().fit(X, y, **params)
            return self
        try:
            self._validate_params()
        except ValueError as error:
            raise InputError(str(error)) from None
        scorers, metric = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(cv.split(X, y, **routed.splitter.split))
        cells = list(ParameterGrid(self.param_grid))
        if not splits or not cells:
            raise InputError("there is nothing to fit: the grid or the list of folds is empty")
        with limit_threads(self.n_jobs):
            scores = self._walk_paths(X, y, cells, splits, scorers, routed)
            _warn_or_raise_about_fit_failures(scores, self.error_score)
            self.multimetric_ = self._settle_metrics(scores)
            self.n_splits_ = len(splits)
            self.cv_results_ = self._format_results(cells, len(splits), scores)
            self.scorer_ = getattr(scorers, "_scorers", scorers)
            self._keep_best(self.refit if self.multimetric_ else metric, X, y, routed.estimator.fit)
        return self

    def _walk_paths(
        self, X: Any, y: Any, cells: list[dict[str, Any]], splits: list[Any], scorers: Any, routed: Any
    ) -> list[dict[str, Any]]:
        """Return the scores of every cell on every fold, in the grid's order."""
        tasks = [(route, fold) for route in _routes(self.estimator, cells) for fold in range(len(splits))]
        shared, config = SharedKernels(X), get_config()

        def walk(index: int, check: Callable[[], None]) -> dict[tuple[int, int], dict[str, Any]]:
            route, fold = tasks[index]
            train, test = splits[fold]
            path, scores = None, {}
            for cell in route:
                estimator = clone(self.estimator).set_params(**clone(cells[cell], safe=False))
                last = _last_step(estimator)
                if isinstance(last, KernelEstimator):
                    shares = last is estimator and _has_one_matrix(last, X)
                    # A splitter may give a mask, or count from the end.
                    path = path or Path(shared if shares else None, np.arange(_num_samples(X))[train], check)
                    last._path = path
                with config_context(**config):
                    scores[cell, fold] = _fit_and_score(
                        estimator,
                        X,
                        y,
                        scorer=scorers,
                        train=train,
                        test=test,
                        verbose=self.verbose,
                        parameters=None,
                        fit_params=routed.estimator.fit,
                        score_params=routed.scorer.score,
                        return_train_score=self.return_train_score,
                        return_n_test_samples=True,
                        return_times=True,
                        split_progress=(fold, len(splits)),
                        candidate_progress=(cell, len(cells)),
                        error_score=self.error_score,
                    )
                check()
            return scores

        if self.verbose:
            print(
                f"Fitting {len(splits)} folds for each of {len(cells)} candidates, along {len(tasks)} paths"
            )
        found = {
            key: value for scores in side_by_side(walk, len(tasks), True) for key, value in scores.items()
        }
        return [found[key] for key in sorted(found)]

    def _settle_metrics(self, scores: list[dict[str, Any]]) -> bool:
        """Say whether there are several metrics. A scoring function shows that only in its results."""
        if callable(self.scoring):
            _insert_error_scores(scores, self.error_score)
        are_several = isinstance(scores[0]["test_scores"], dict)
        if are_several:
            self._check_refit_for_multimetric(scores[0]["test_scores"])
        return are_several

    def _keep_best(self, metric: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, metric, self.cv_results_)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        if self.refit:
            start = perf_counter()
            best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
            self.best_estimator_ = best.fit(X, y, **fit_params)
            self.refit_time_ = perf_counter() - start
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_


def _routes(estimator: Any, cells: list[dict[str, Any]]) -> list[list[int]]:
    """Group the numbers of the cells that differ only in their path parameters, in rising order of those."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    moving = [prefix + name for name in _PATH_PARAMETERS]

    def position(number: int) -> list[float]:
        values = (cells[number].get(name) for name in moving)
        return [float(value) if isinstance(value, Real) else 0.0 for value in values]

    routes: dict[Any, list[int]] = {}
    for number in sorted(range(len(cells)), key=position):
        fixed = {name: value for name, value in cells[number].items() if name not in moving}
        key = tuple(
            (name, value if isinstance(value, str | Real) else id(value)) for name, value in fixed.items()
        )
        routes.setdefault(key, []).append(number)
    return list(routes.values())


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def _has_one_matrix(estimator: KernelEstimator, X: Any) -> bool:
    """Whether the folds can share a kernel matrix. gamma="scale" is measured on each, so then they cannot."""
    if isinstance(estimator.kernel, str):
        return not (isinstance(estimator.gamma, str) and estimator.gamma == "scale")
    return not compares_objects(estimator.kernel, X)
