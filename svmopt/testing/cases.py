"""Small problems of unusual shape, each with its optimum: worked out by hand, or computed with Clarabel."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

from svmopt import kernels, problems
from svmopt.problems.base import StandardProblem
from svmopt_solvers.runtime.arrays import FloatArray, IntArray

Case = tuple[StandardProblem, float]


def iris() -> tuple[FloatArray, IntArray]:
    X, y = load_iris(return_X_y=True)
    return (X - X.mean(0)) / X.std(0), y


def weighted(scale: float = 1.0) -> Case:
    """Two overlapping species, with weights of 0, ½, 1 and 1½ in turn. The optimum is that of scale 1."""
    X, y = iris()
    return problems.CSVC(X[50:], y[50:], scale, sample_weight=np.arange(100) % 4 / 2), 12.69335414


def _three_classes(rbf: bool) -> Case:
    """G is not a kernel matrix of rows here, and there are no groups."""
    X, y = iris()
    problem = problems.MulticlassHinge(X[::3], y[::3], 1.0, kernel=kernels.RBF(0.5) if rbf else None)
    return problem, 7.58122614 if rbf else 15.69693923


def _sparse(rbf: bool) -> Case:
    """Odd against even digits from their darkest pixels, with some empty rows and columns."""
    X, y = load_digits(return_X_y=True)
    pixels = (X[:150] > 12).astype(np.float64)
    pixels[::50] = 0
    problem = problems.CSVC(
        sparse.csr_array(pixels), y[:150] % 2, 0.5, kernel=kernels.RBF(0.1) if rbf else None
    )
    return problem, 32.17102087 if rbf else 15.38404141


def _two_rows(C: float) -> Case:
    """With both coefficients at a, and the rows √5 apart, D = 2a − 5a²/2."""
    a = min(C, 2 / 5)
    return problems.CSVC([[2.0, 1.0], [0.0, 0.0]], [1, -1], C), 2 * a - 5 * a**2 / 2


def _equal_rows() -> Case:
    """G is 0. The best bias sides with the three positive rows, and the fourth has a loss of 2."""
    return problems.CSVC(np.ones((4, 2)), [1, 1, 1, -1], 1.0), 2.0


def _hard_margin() -> Case:
    """The widest margin has w = (4/3, 2/3, 2/3)."""
    positive = np.array([[1.0, 0, 0], [1, 1, 0], [0, 1, 1]])
    return problems.HardMarginSVC(np.vstack([positive, -positive / 2]), [1, 1, 1, -1, -1, -1]), 4 / 3


def inseparable() -> StandardProblem:
    X, y = iris()
    return problems.HardMarginSVC(X[50:, :2], y[50:])


def _hard_tube() -> Case:
    """The flattest line within ½ of (0, 0), (1, 1) and (2, 2) has the slope ½."""
    return problems.EpsilonSVR([[0.0], [1.0], [2.0]], [0.0, 1.0, 2.0], inf, epsilon=0.5), 1 / 8


def _equality() -> Case:
    """With w = (a, a) the rows ±(1, 0) give P = a² + 2(1 − a)², which is least at a = 2/3."""
    same = ([[1.0, -1.0], [-1.0, 1.0]], 0.0)
    return problems.SquaredHingeSVC([[1.0, 0.0], [-1.0, 0.0]], [1, -1], constraints=same), 2 / 3


def narrow_tube() -> StandardProblem:
    return problems.EpsilonSVR([[0.0], [1.0], [2.0]], [0.0, 2.0, 0.0], inf, epsilon=0.5)


def contradiction() -> StandardProblem:
    """Two weights are at least 1 each, and at most 1 together."""
    X, y = iris()
    return problems.CSVC(X[50:, :2], y[50:], constraints=([[1, 0], [0, 1], [-1, -1]], [1, 1, -1]))


WIDER_CASES: dict[str, Callable[[], Case]] = {"hard-tube": _hard_tube, "equality": _equality}
CASES: dict[str, Callable[[], Case]] = {
    "no-groups-linear": partial(_three_classes, rbf=False),
    "no-groups-rbf": partial(_three_classes, rbf=True),
    "weights": weighted,
    "sparse-linear": partial(_sparse, rbf=False),
    "sparse-rbf": partial(_sparse, rbf=True),
    "two-rows-free": partial(_two_rows, 10.0),
    "two-rows-at-bounds": partial(_two_rows, 0.1),
    "equal-rows": _equal_rows,
    "hard-margin": _hard_margin,
}
