"""Optimal values of the textbook primals on scikit-learn's bundled data, computed with Clarabel."""

from functools import cache

from sklearn.datasets import load_breast_cancer, load_diabetes

from svmopt import kernels, problems
from svmopt.problems.base import StandardProblem
from svmopt_solvers.runtime.arrays import FloatArray

_OPTIMA = {
    ("CSVC", "linear"): 26.5254552,
    ("NuSVC", "linear"): -2686.80395,
    ("SVDD", "linear"): 36.4947966,
    ("EpsilonSVR", "linear"): 205.624993,
    ("NuSVR", "linear"): 106.204651,
    ("CSVC", "rbf"): 60.2985748,
    ("NuSVC", "rbf"): -62.1894456,
    ("SVDD", "rbf"): 0.452228063,
    ("EpsilonSVR", "rbf"): 170.755115,
    ("NuSVR", "rbf"): 99.6312881,
    ("OneClass", "rbf"): -618.667608,
    ("HardMarginSVC", "rbf"): 471.924867,
    ("CSVC", "poly"): 33.819644,
    ("NuSVC", "poly"): -328.507283,
    ("SVDD", "poly"): 48.9143759,
    ("EpsilonSVR", "poly"): 160.496912,
    ("NuSVR", "poly"): 92.5952572,
    ("OneClass", "poly"): -6754.04164,
    ("HardMarginSVC", "poly"): 223.803499,
}
_PARAMETERS: dict[str, dict[str, float]] = {
    "HardMarginSVC": {},
    "CSVC": {"C": 1.0},
    "NuSVC": {"nu": 0.2},
    "EpsilonSVR": {"C": 1.0, "epsilon": 0.1},
    "NuSVR": {"C": 1.0, "nu": 0.2},
    "OneClass": {"nu": 0.2},
    "SVDD": {"nu": 0.2},
}
REFERENCE_ROWS = list(_OPTIMA)
"""The formulation and kernel of each reference problem."""


@cache
def standardised(regression: bool) -> tuple[FloatArray, FloatArray]:
    """Return diabetes or breast_cancer, with standardised features and regression target."""
    X, y = (load_diabetes if regression else load_breast_cancer)(return_X_y=True)
    return (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std() if regression else y


def reference_problem(name: str, kernel: str) -> tuple[StandardProblem, float]:
    """Return the problem of one row, and its optimum."""
    X, y = (part.copy() for part in standardised(name.endswith("SVR")))
    gamma = 0.1 if name.endswith("SVR") else 0.03
    kinds = {"linear": kernels.Linear(), "rbf": kernels.RBF(gamma), "poly": kernels.Polynomial(3, gamma, 1.0)}
    data = (X,) if getattr(problems, name).task == "one-class" else (X, y)
    return getattr(problems, name)(*data, kernel=kinds[kernel], **_PARAMETERS[name]), _OPTIMA[name, kernel]
