"""From scikit-learn's kernel parameters to a kernel."""

from typing import Any

import numpy as np
from scipy import sparse

from svmopt_solvers.gram.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid, as_kernel
from svmopt_solvers.runtime.arrays import FloatArray, Matrix, dot, squared_norms
from svmopt_solvers.runtime.errors import InputError, unknown_name

KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")

_PIECE = 2**16


def chosen_kernel(
    kernel: Any, degree: int, gamma: Any, coef0: float, X: Matrix, weights: FloatArray
) -> Kernel:
    if not isinstance(kernel, str):
        if kernel is None:
            raise unknown_name("kernel", kernel, KERNELS)
        return as_kernel(kernel)
    if kernel not in KERNELS:
        raise unknown_name("kernel", kernel, KERNELS)
    if isinstance(gamma, str) and gamma not in ("scale", "auto"):
        raise InputError(f"gamma must be a number, 'scale' or 'auto', not {gamma!r}")
    if kernel in ("linear", "precomputed"):
        return Linear() if kernel == "linear" else Precomputed()
    if isinstance(gamma, str):
        gamma = scaled_gamma(X, weights) if gamma == "scale" else 1 / X.shape[1]
    if kernel == "rbf":
        return RBF(gamma)
    return Polynomial(degree, gamma, coef0) if kernel == "poly" else Sigmoid(gamma, coef0)


def scaled_gamma(X: Matrix, weights: FloatArray) -> float:
    """Return 1 / (features · variance of all entries), where a row counts as often as its weight says."""
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    n, d = X.shape
    shares = weights / weights.sum()
    mean = dot(shares, np.asarray(X.sum(axis=1)).ravel()) / d
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            centred = sparse.csr_array((X.data - mean, X.indices, X.indptr), shape=X.shape)
            squares = squared_norms(centred) + (d - np.diff(X.indptr)) * np.square(mean)
        else:
            step = max(1, _PIECE // d)
            squares = np.concatenate([squared_norms(X[i : i + step] - mean) for i in range(0, n, step)])
        spread = dot(shares, squares)
    if not np.isfinite(spread):
        raise InputError("the values in X are too large to compute their variance: scale the data")
    is_constant = np.sqrt(spread / d) <= max(1e-15 * abs(mean), 1e-150)
    return 1.0 if is_constant else 1 / spread
