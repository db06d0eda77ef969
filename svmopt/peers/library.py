"""Running a library that has scikit-learn's SVM classes and cannot be stepped."""

import warnings
from math import inf
from time import perf_counter
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from svmopt.problems.base import StandardProblem
from svmopt.problems.catalog import LIBSVM_ESTIMATORS, libsvm_parameters
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.gram.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from svmopt_solvers.runtime.arrays import FloatArray, dense

KERNEL_NAMES: dict[type[Kernel], str] = {Linear: "linear", RBF: "rbf", Polynomial: "poly", Sigmoid: "sigmoid"}

_DEFAULT_TOLERANCE = 1e-3
_TIGHTEST_TOLERANCE = 1e-12


def fitted_beta(problem: StandardProblem, fitted: Any) -> FloatArray:
    """Return the β of a library's model that was fitted on the problem's rows."""
    coefficients = np.zeros(len(problem.sample))
    coefficients[np.asarray(fitted.support_, dtype=np.intp)] = dense(fitted.dual_coef_).ravel()
    return problem.beta_of(coefficients)


def tightening_runs(
    library: ModuleType, problem: StandardProblem, hints: Hints, pilot_steps: int, **options: Any
) -> Iterates:
    """Fit at the library's default tolerance, then afresh at tighter ones while the gap keeps falling.

    These libraries have a budget of steps but no clock. Under a time limit, a short pilot run measures
    their pace, and each run gets the steps that fit into the time left.
    """
    assert problem.libsvm_type
    name = LIBSVM_ESTIMATORS[problem.libsvm_type]
    options |= {key: getattr(problem, key) for key in libsvm_parameters(problem.libsvm_type)}
    X, kernel = _data_and_kernel(problem)
    weights = None if (problem.weights == 1).all() else problem.weights
    tolerance, gap = _DEFAULT_TOLERANCE, inf
    steps: float = pilot_steps if hints.time_left() < inf else inf
    while True:
        budget = int(min(steps, hints.max_iter, 2**31 - 1))
        estimator = getattr(library, name)(tol=tolerance, max_iter=budget, **kernel, **options)
        start = perf_counter()
        if not _fit(estimator, X, getattr(problem, "y", None), weights):
            return
        seconds, taken = perf_counter() - start, int(np.max(estimator.n_iter_))
        converged = taken < budget
        point = yield Iterate(
            fitted_beta(problem, estimator), claim=converged, iterations=taken, restart=True
        )
        steps = max(max(taken, 1) / seconds * hints.time_left(), 1.5 * taken, pilot_steps)
        if converged and point:
            if tolerance <= _TIGHTEST_TOLERANCE or (tolerance < 1e-6 and point.error >= 0.9 * gap):
                return
            gap = point.error  # It falls about in proportion to the tolerance.
            tolerance = max(tolerance * min(max(0.5 * hints.tol / gap, 1e-3), 0.3), _TIGHTEST_TOLERANCE)


def _data_and_kernel(problem: StandardProblem) -> tuple[Any, dict[str, Any]]:
    if type(problem.kernel) not in KERNEL_NAMES:
        rows = problem.sample.rows
        return problem.sample.matrix.block(rows, rows), {"kernel": "precomputed"}
    parameters = {
        name: int(value) if name == "degree" else value for name, value in vars(problem.kernel).items()
    }
    X = sparse.csr_matrix(problem.X) if sparse.issparse(problem.X) else problem.X
    return X, {"kernel": KERNEL_NAMES[type(problem.kernel)], **parameters}


def _fit(estimator: Any, X: Any, y: FloatArray | None, weights: FloatArray | None) -> bool:
    """Fit, and say whether the library came back with a finite model."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The driver reports a spent budget itself.
        try:
            estimator.fit(X, y, sample_weight=weights)
        except ValueError as error:
            if "not finite" not in str(error):
                raise
            return False
    return True
