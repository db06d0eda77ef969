"""From a formulation and a few parameters to an estimator."""

from typing import Any

import numpy as np

import svmopt
from svmopt.estimators.declared import as_estimator
from svmopt.io.columns.robust import usual_values
from svmopt.io.examples import ONE_CLASS, REGRESSION, Examples
from svmopt.io.libsvm.kernel_file import check_kernel
from svmopt.io.table import name_key
from svmopt.problems.base import Problem
from svmopt.problems.catalog import BY_ESTIMATOR, FORMULATIONS
from svmopt.solving import find_solver
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError, unknown_name

_OUTLIER_SHARE = 0.1
MOST_ROWS_FOR_PROBABILITIES = 10_000


def problem_named(name: str | type[Problem]) -> type[Problem]:
    """Accept a formulation's name or its estimator's, in any letter case. A class stands for itself."""
    if not isinstance(name, str):
        return name if getattr(name, "estimator", None) else as_estimator(name).formulation
    known = {name_key(key): kind for key, kind in (*BY_ESTIMATOR.items(), *FORMULATIONS.items())}
    if name_key(name) not in known:
        raise unknown_name("problem", name, FORMULATIONS)
    return known[name_key(name)]


def build_estimator(kind: type[Problem], examples: Examples, given: dict[str, Any]) -> Any:
    problem, task, selecting = kind.__name__, kind.task, dict(kind.estimator_settings)
    estimator = getattr(svmopt, kind.estimator)() if kind.estimator else as_estimator(kind)
    valid = estimator.get_params()
    if "probability" not in valid and given.get("probability") == hasattr(estimator, "predict_proba"):
        given = {key: value for key, value in given.items() if key != "probability"}  # it is so already
    for key, value in given.items():
        if key not in valid:
            raise InputError(f"{problem}: {unknown_name('parameter', key, valid)}")
        if value != selecting.get(key, value):
            raise InputError(f"{problem} always has {key} = {selecting[key]}")
    if examples.schema.precomputed:
        check_kernel(given.get("kernel"), examples.table.source)
    find_solver(given.get("solver", "auto"))

    defaults: dict[str, Any] = {"kernel": "precomputed" if examples.schema.precomputed else "rbf"}
    if task == REGRESSION:
        # Scaling C and ε with the target is the same as standardising it, and keeps the user's units.
        spread = _spread(examples.y)
        defaults |= {"C": spread, "epsilon": spread / 10}
    elif task == ONE_CLASS:
        defaults["nu"] = _OUTLIER_SHARE
    elif len(examples) <= MOST_ROWS_FOR_PROBABILITIES:
        defaults["probability"] = True
    if isinstance(given.get("class_weight"), dict):
        labels = {str(label): label for label in np.unique(examples.y).tolist()}
        given = given | {"class_weight": {labels.get(str(k), k): w for k, w in given["class_weight"].items()}}
    defaults = {key: value for key, value in defaults.items() if key in valid}
    return estimator.set_params(**defaults | selecting | given)


def _spread(y: FloatArray) -> float:
    """The standard deviation, to two digits, of the targets that are not outliers."""
    return float(f"{usual_values(y).std():.2g}") if np.ptp(y) else 1.0
