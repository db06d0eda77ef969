"""The Newton system when G is held in full."""

import numpy as np
from scipy.linalg import blas

from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.methods.ipm.cholesky import Cholesky
from svmopt_solvers.qp import StandardForm


class DenseSystem:
    correctors = 2
    rank = 0

    def __init__(self, form: StandardForm) -> None:
        self._form, self._G = form, form.gram.to_array()
        self._A = (form.group == np.arange(len(form.sums))[:, None]).astype(np.float64)
        self._lift = 0.0

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        form = self._form
        return blas.dsymv(1.0, self._G.T, x) + form.p + form.spread(y), form.sums - self._A @ x

    def factor(self, D: FloatArray) -> None:
        def build() -> FloatArray:
            M = self._G.copy()
            np.einsum("ii->i", M)[:] += D
            return M

        self._M = Cholesky(build, self._lift)
        self._lift = self._M.lift
        self._border = np.array([self._M.solve(row) for row in self._A]).reshape(self._A.shape)

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        dx = self._M.solve(top)
        dy = np.linalg.solve(self._A @ self._border.T, self._A @ dx - bottom)
        return dx - dy @ self._border, dy
