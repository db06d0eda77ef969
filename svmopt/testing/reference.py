"""Optimal values of the textbook primals on scikit-learn's bundled data, computed with Clarabel."""

from functools import cache
from typing import Any

import numpy as np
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
_WIDER_OPTIMA = {
    "SquaredHingeSVC-linear": 19.8326405,
    "LeastSquaresSVC-linear": 73.4611666,
    "LeastSquaresSVR-linear": 91.3569987,
    "SquaredEpsilonSVR-linear": 41.2881382,
    "HuberSVR-linear": 34.2975838,
    "QuantileSVR-linear": 22.6017535,
    "RankSVM-linear": 535.350125,
    "CSVC-linear-unbiased": 18.9643196,
    "SquaredHingeSVC-rbf": 36.5827811,
    "LeastSquaresSVC-rbf": 42.8470532,
    "LeastSquaresSVR-rbf": 85.9382622,
    "SquaredEpsilonSVR-rbf": 40.5871025,
    "HuberSVR-rbf": 36.8985644,
    "QuantileSVR-rbf": 27.2513411,
    "RankSVM-rbf": 482.383245,
    "CSVC-rbf-unbiased": 44.4793836,
    "CSVC-linear-l1": 35.4784692,
    "SquaredHingeSVC-linear-l1": 34.2937823,
    "QuantileSVR-linear-l1": 26.3102478,
    "CSVC-linear-nonnegative": 287.469245,
    "HuberSVR-linear-l1-nonnegative": 39.8916777,
    "SquaredHingeSVC-linear-weighted": 28.3850701,
    "HuberSVR-rbf-weighted": 66.1332064,
    "SquaredEpsilonSVR-rbf-weighted": 69.8276855,
}
_PARAMETERS: dict[str, dict[str, float]] = {
    "HardMarginSVC": {},
    "CSVC": {"C": 1.0},
    "NuSVC": {"nu": 0.2},
    "EpsilonSVR": {"C": 1.0, "epsilon": 0.1},
    "NuSVR": {"C": 1.0, "nu": 0.2},
    "OneClass": {"nu": 0.2},
    "SVDD": {"nu": 0.2},
    "SquaredEpsilonSVR": {"epsilon": 0.3},
    "HuberSVR": {"delta": 0.5},
    "QuantileSVR": {"tau": 0.9},
}
REFERENCE_ROWS = list(_OPTIMA)
"""The formulation and kernel of each reference problem."""
WIDER_ROWS = list(_WIDER_OPTIMA)
"""The reference problems of further losses and the options, named by formulation, kernel and options."""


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


def wider_problem(row: str) -> tuple[StandardProblem, float]:
    """Return the problem of one of `WIDER_ROWS`, at C = 1, and its optimum."""
    name, kernel, *words = row.split("-")
    kind = getattr(problems, name)
    is_numeric = kind.task != "classification"
    X, y = (part[: 200 if is_numeric else 300].copy() for part in standardised(is_numeric))
    options: dict[str, dict[str, Any]] = {
        "l1": {"l1": 2.0},
        "nonnegative": {"constraints": (np.eye(X.shape[1]), 0.0)},
        "unbiased": {"bias": False},
        "weighted": {"sample_weight": 1 + np.arange(len(y)) % 3},
    }
    settings = {key: value for word in words for key, value in options[word].items()}
    if kind.task == "ranking":
        settings["groups"] = np.arange(len(y)) // 10
    settings["kernel"] = kernels.RBF(0.03) if kernel == "rbf" else None
    return kind(X, y, **settings, **_PARAMETERS.get(name, {})), _WIDER_OPTIMA[row]
