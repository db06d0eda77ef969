"""From the name of a formulation and a few parameters to an estimator."""

from math import inf
from typing import Any

import numpy as np

import svmopt
from svmopt.io.examples import CLASSIFICATION, ONE_CLASS, REGRESSION, Examples
from svmopt.io.kernel_file import check_kernel
from svmopt.io.robust import usual_values
from svmopt.io.table import name_key
from svmopt.solving import find_solver
from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.errors import InputError, unknown_name

# Each formulation's task, its estimator, and the parameters that select it. A task's default comes first.
PROBLEMS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "CSVC": (CLASSIFICATION, "SVC", {}),
    "NuSVC": (CLASSIFICATION, "NuSVC", {}),
    "HardMarginSVC": (CLASSIFICATION, "SVC", {"C": inf}),
    "MulticlassHinge": (CLASSIFICATION, "SVC", {"multiclass": "joint"}),
    "GSVM": (CLASSIFICATION, "GeneralizedSVC", {}),
    "KernelLogistic": (CLASSIFICATION, "KernelLogisticRegression", {}),
    "Transductive": (CLASSIFICATION, "TransductiveSVC", {"unlabeled": None}),
    "EpsilonSVR": (REGRESSION, "SVR", {}),
    "NuSVR": (REGRESSION, "NuSVR", {}),
    "OneClass": (ONE_CLASS, "OneClassSVM", {}),
    "SVDD": (ONE_CLASS, "SVDD", {}),
}
_OUTLIER_SHARE = 0.1
MOST_ROWS_FOR_PROBABILITIES = 10_000


def problem_named(name: str) -> str:
    """Accept a formulation's name or its estimator's, in any letter case."""
    for problem, (_, estimator, _) in PROBLEMS.items():
        if name_key(name) in (name_key(problem), name_key(estimator)):
            return problem
    raise unknown_name("problem", name, PROBLEMS)


def default_problem(task: str) -> str:
    return next(problem for problem, (its_task, _, _) in PROBLEMS.items() if its_task == task)


def build_estimator(problem: str, examples: Examples, given: dict[str, Any]) -> Any:
    task, name, selecting = PROBLEMS[problem]
    estimator = getattr(svmopt, name)()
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
