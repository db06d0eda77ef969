"""The search for C, γ and ε."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from svmopt.estimators.kernel_choice import scaled_gamma
from svmopt.estimators.search import PathSearchCV
from svmopt.io.examples import CLASSIFICATION, Examples
from svmopt.io.kernel_file import is_precomputed
from svmopt.training.scores import splits
from svmopt_solvers.errors import InputError

MOST_ROWS = 5000
_ROUGH_TOL = 1e-3  # enough to rank candidates; the final fit has the user's tolerance
_ROUNDS = 4
# Each parameter as a multiple of its default: the first grid, and the range that later ones may reach.
_FIRST = {"C": [1, 10, 100], "gamma": [1 / 4, 1, 4], "epsilon": [0.1, 1]}
_STEP = {"C": 10.0, "gamma": 4.0}
_RANGE = {"C": (0.01, 1000), "gamma": (1 / 256, 64)}
_NU = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7]


def tune(
    estimator: Any, examples: Examples, scale: str, fixed: Collection[str], folds: int, seed: int
) -> tuple[dict[str, float], str]:
    """Return the best values of the parameters that are not ``fixed``, and a line about the search.

    A small grid lies around the defaults. While the best cell is on its edge, the search moves there.
    """
    sampled = ""
    if len(examples) > MOST_ROWS:
        sampled = f" of a random {MOST_ROWS:,} rows"
        examples = examples.take(np.sort(np.random.default_rng(seed).permutation(len(examples))[:MOST_ROWS]))
    X = examples.preparation(scale).transform(examples.features)
    units = _units(estimator, X, fixed)
    grid = {name: _NU if name == "nu" else _FIRST[name] for name in units}
    if not grid:
        raise InputError("there is nothing to tune: every parameter of this problem and kernel is given")
    rough = clone(estimator).set_params(tol=max(estimator.tol, _ROUGH_TOL))
    cv = splits(examples, folds, seed)
    scoring = None if examples.task == CLASSIFICATION else "neg_mean_squared_error"

    scores: dict[tuple[float, ...], float] = {}
    for _ in range(_ROUNDS):
        cells = [tuple(cell[name] for name in units) for cell in ParameterGrid(grid)]
        if not (cells := [cell for cell in cells if cell not in scores]):
            break
        candidates = [
            {name: [m * units[name]] for name, m in zip(units, cell, strict=True)} for cell in cells
        ]
        found = _search(PathSearchCV(rough, candidates, cv=cv, scoring=scoring, refit=False), X, examples.y)
        scores.update(zip(cells, found, strict=True))
        # Among equals, take the smoothest model: the smallest C, then the smallest γ.
        best = dict(zip(units, max(sorted(scores), key=scores.__getitem__), strict=True))
        grid = {name: _around(name, multiple) for name, multiple in best.items()}
    chosen = {name: float(f"{multiple * units[name]:.4g}") for name, multiple in best.items()}
    return (
        chosen,
        f"Tuned {', '.join(chosen)}: the best of {len(scores)} candidates on {len(cv)} folds{sampled}.",
    )


def _units(estimator: Any, X: Any, fixed: Collection[str]) -> dict[str, float]:
    """The default of each parameter that is searched."""
    defaults = estimator.get_params() | {"nu": 1.0} if hasattr(estimator, "nu") else estimator.get_params()
    if estimator.kernel == "linear" or is_precomputed(estimator.kernel):
        del defaults["gamma"]
    else:
        defaults["gamma"] = scaled_gamma(X, np.ones(X.shape[0]))
    names = [name for name in ("C", "gamma", "epsilon", "nu") if name in defaults and name not in fixed]
    return {name: defaults[name] for name in names if np.isfinite(defaults[name])}


def _around(name: str, multiple: float) -> list[float]:
    if name not in _STEP:
        return [multiple]
    low, high = _RANGE[name]
    near = (float(f"{multiple * _STEP[name] ** power:.12g}") for power in (-1, 0, 1))
    return [value for value in near if low <= value <= high]


def _search(search: Any, X: Any, y: Any) -> list[float]:
    """Each candidate's mean score. One that cannot be fitted, such as too large a ν, comes last."""
    try:
        with warnings.catch_warnings(action="ignore"):
            search.fit(X, y)
    except ValueError as error:
        cause = str(error).strip().splitlines()[-1].partition("Error: ")[2] or str(error)
        raise InputError(f"no candidate of the search could be fitted: {cause}") from None
    means = search.cv_results_["mean_test_score"]
    return [-np.inf if np.isnan(mean) else float(f"{mean:.12g}") for mean in means]
