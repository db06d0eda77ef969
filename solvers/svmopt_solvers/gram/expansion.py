"""A function x ↦ Σ_j a_j K(x_j, x), which is what a kernel model evaluates."""

from typing import Any

import numpy as np

from svmopt_solvers.gram.build import kernel_matrix
from svmopt_solvers.gram.kernels import Kernel, Precomputed
from svmopt_solvers.gram.matrix import KernelMatrix
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Matrix, dense
from svmopt_solvers.runtime.forks import cached_property


class Expansion:
    """Σ_j coefficients[j] · K(vectors[j], x). A matrix of coefficients gives one function per column.

    `support` numbers the vectors among the training rows, which is all that a precomputed kernel uses.
    """

    def __init__(self, kernel: Kernel, support: IntArray, vectors: Matrix, coefficients: FloatArray) -> None:
        self.kernel = kernel
        self.support = support
        self.vectors = vectors
        self.coefficients = coefficients

    def __call__(self, X: Matrix) -> FloatArray:
        if len(self.support) == 0:
            return np.zeros((X.shape[0], *self.coefficients.shape[1:]))
        if isinstance(self.kernel, Precomputed):
            return dense(X[:, self.support] @ self.coefficients)
        return self._matrix.evaluate(X, self.coefficients)

    @cached_property
    def _matrix(self) -> KernelMatrix:
        return kernel_matrix(self.kernel, self.vectors)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_matrix"}
