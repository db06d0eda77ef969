"""The search for C, γ and ε."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import ParameterGrid

from svmopt.estimators.rankers import KernelRanker
from svmopt.estimators.search.grid import PathSearchCV
from svmopt.estimators.shared.kernel_choice import kinds_with_open_gamma, scaled_gamma
from svmopt.io.examples import CLASSIFICATION, RANKING, Examples
from svmopt.problems.regression import QuantileSVR
from svmopt.training.recipe import for_prepared_rows
from svmopt.training.scores import deal_folds, fold_groups, strata
from svmopt_solvers.runtime.arrays import IntArray
from svmopt_solvers.runtime.errors import InputError

MOST_ROWS = 5000
_ROUGH_TOL = 1e-3  # enough to rank candidates; the final fit has the user's tolerance
_ROUNDS = 4
_CLEARLY_WORSE = 1.1  # times the least mean error
# Each parameter as a multiple of its default: the first grid, and the range that later ones may reach.
_FIRST: dict[str, list[float]] = {"C": [1, 10, 100], "gamma": [1 / 4, 1, 4], "epsilon": [0.1, 1]}
_STEP = {"C": 10.0, "gamma": 4.0}
_RANGE = {"C": (0.01, 1000), "gamma": (1 / 256, 64)}
_PAIR_COST = 0.01  # A row is in many pairs, so a ranker starts from a lower C.
_NU = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7]


class Search:
    """A sample of the rows, prepared and dealt into folds, on which candidates are scored."""

    def __init__(
        self, estimator: Any, examples: Examples, prepare: Callable[[Examples], Any], folds: int, seed: int
    ):
        groups, self.sampled = fold_groups(examples), len(examples) > MOST_ROWS
        if self.sampled:
            is_ranked = examples.task == RANKING and examples.queries is not None
            rows = (
                _sample_queries(groups, folds, seed) if is_ranked else _sample(strata(examples), folds, seed)
            )
            examples, groups = examples.take(rows), np.unique(groups[rows], return_inverse=True)[1]
        preparation = prepare(examples)
        self.X, self.y = preparation.transform(examples.features), examples.y
        self._arguments = examples.fit_arguments
        self.folds = _folds(groups, strata(examples), folds, seed)
        self._estimator = for_prepared_rows(estimator, preparation, self.X)
        self._estimator.set_params(tol=max(estimator.tol, _ROUGH_TOL))
        self._scoring = _scoring(estimator, examples.task)

    def scores(self, candidates: list[dict[str, float]]) -> list[float]:
        """Each candidate's mean score. One that cannot be fitted, such as too large a ν, comes last."""
        grid = [{name: [value] for name, value in candidate.items()} for candidate in candidates]
        search = PathSearchCV(self._estimator, grid, cv=self.folds, scoring=self._scoring, refit=False)
        try:
            with warnings.catch_warnings(action="ignore"):
                search.fit(self.X, self.y, **self._arguments)
        except ValueError as error:
            cause = str(error).strip().splitlines()[-1].partition("Error: ")[2] or str(error)
            raise InputError(f"no candidate of the search could be fitted: {cause}") from None
        means = search.cv_results_["mean_test_score"]
        return [-np.inf if np.isnan(mean) else float(f"{mean:.12g}") for mean in means]


def tune(estimator: Any, search: Search, fixed: Collection[str]) -> tuple[dict[str, float], str]:
    """Return the best values of the parameters that are not ``fixed``, and a line about the search.

    A small grid lies around the defaults. While the best cell is on its edge, the search moves there.
    """
    units = _units(estimator, search.X, fixed)
    grid = {name: _NU if name == "nu" else _FIRST[name] for name in units}
    if not grid:
        raise InputError("there is nothing to tune: every parameter of this problem and kernel is given")

    scores: dict[tuple[float, ...], float] = {}
    for _ in range(_ROUNDS):
        cells = [tuple(cell[name] for name in units) for cell in ParameterGrid(grid)]
        if not (cells := [cell for cell in cells if cell not in scores]):
            break
        candidates = [{name: m * units[name] for name, m in zip(units, cell, strict=True)} for cell in cells]
        scores.update(zip(cells, search.scores(candidates), strict=True))
        # Among equals, take the smoothest model: the smallest C, then the smallest γ.
        best = dict(zip(units, max(sorted(scores), key=scores.__getitem__), strict=True))
        grid = {name: _around(name, multiple) for name, multiple in best.items()}
    chosen = {name: float(f"{multiple * units[name]:.4g}") for name, multiple in best.items()}
    where = f"{len(search.folds)} folds" + f" of a random {len(search.y):,} rows" * search.sampled
    return chosen, f"Tuned {', '.join(chosen)}: the best of {len(scores)} candidates on {where}."


def cost_for_the_tails(estimator: Any, search: Search) -> float:
    """Return a regression's C, raised if that clearly lowers the error on held-out rows.

    A C that suits the usual targets is too small to reach far ones. That is right if they are noise, and
    wrong if the features predict them.
    """
    costs = [estimator.C * multiple for multiple in _FIRST["C"]]
    errors = -np.array(search.scores([{"C": cost} for cost in costs]))
    return float(costs[np.argmax(errors <= errors.min() * _CLEARLY_WORSE)])


def _scoring(estimator: Any, task: str) -> Any:
    if task in (CLASSIFICATION, RANKING):
        return _kappa if task == CLASSIFICATION else None
    if getattr(estimator, "formulation", None) is QuantileSVR:
        return make_scorer(mean_pinball_loss, alpha=estimator.tau, greater_is_better=False)
    # A squared error would be ruled by the wildest targets, and choose the model that chases them.
    return "neg_mean_absolute_error"


def _kappa(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Cohen's κ, with rows weighted by their class: how far the accuracy exceeds that of guessing.

    A constant model scores 0. With balanced weights, κ ranks models as the balanced accuracy does.
    """
    classes, weights = estimator.classes_, estimator.class_weight_
    is_class, is_predicted = y[:, None] == classes, estimator.predict(X)[:, None] == classes
    if sample_weight is not None:
        weights = np.outer(sample_weight, weights)
    confusion = (is_class * weights).T @ is_predicted
    total = confusion.sum()
    by_chance = confusion.sum(axis=0) @ confusion.sum(axis=1)
    room = total**2 - by_chance
    return float((total * confusion.trace() - by_chance) / room) if room > 1e-12 * total**2 else 0.0


def _sample(classes: IntArray, folds: int, seed: int) -> IntArray:
    """About `MOST_ROWS` random rows in the classes' shares, and enough of a rare class for every fold."""
    order = np.random.default_rng(seed).permutation(len(classes))
    rank = pd.Series(classes[order]).groupby(classes[order]).cumcount().to_numpy()
    quota = np.maximum(np.bincount(classes) * MOST_ROWS // len(classes), 2 * folds)
    return np.sort(order[rank < quota[classes[order]]])


def _sample_queries(queries: IntArray, folds: int, seed: int) -> IntArray:
    """The rows of random whole queries: about `MOST_ROWS` in all, and a query for every fold."""
    sizes = np.bincount(queries)
    order = np.random.default_rng(seed).permutation(len(sizes))
    count = max(int(np.searchsorted(sizes[order].cumsum(), MOST_ROWS, side="right")), folds)
    return np.flatnonzero(np.isin(queries, order[:count]))


def _folds(groups: IntArray, classes: IntArray, folds: int, seed: int) -> list[tuple[IntArray, IntArray]]:
    """Training and test rows. A class that lies within one fold is never held out, so every fit has it."""
    fold_of = deal_folds(groups, classes, folds, seed)
    fold_of[pd.Series(fold_of).groupby(classes).transform("nunique").to_numpy() == 1] = -1
    used = np.unique(fold_of[fold_of >= 0])
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in used]


def _units(estimator: Any, X: Any, fixed: Collection[str]) -> dict[str, float]:
    """The default of each parameter that is searched."""
    defaults = estimator.get_params() | {"nu": 1.0} if hasattr(estimator, "nu") else estimator.get_params()
    kinds = kinds_with_open_gamma(estimator.kernel)
    defaults["gamma"] = scaled_gamma(X, np.ones(X.shape[0]), kinds[0]) if kinds else None
    if isinstance(estimator, KernelRanker):
        defaults["C"] = defaults.get("C", 0) * _PAIR_COST
    if hasattr(estimator, "formulation") and "epsilon" not in estimator.formulation.parameters():
        defaults.pop("epsilon", None)
    names = [name for name in ("C", "gamma", "epsilon", "nu") if name in defaults and name not in fixed]
    return {name: defaults[name] for name in names if 0 < (defaults[name] or 0) < np.inf}


def _around(name: str, multiple: float) -> list[float]:
    if name not in _STEP:
        return [multiple]
    low, high = _RANGE[name]
    near = (float(f"{multiple * _STEP[name] ** power:.12g}") for power in (-1, 0, 1))
    return [value for value in near if low <= value <= high]
