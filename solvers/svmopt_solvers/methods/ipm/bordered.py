"""Newton solves for a dense matrix with a narrow border."""

import numpy as np

from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.linalg.cholesky import Cholesky
from svmopt_solvers.methods.ipm.partial import PartialFactor


class BorderedSystem:
    """Solves [[K + D, Bᵀ], [B, −diag(H)]] by a `PartialFactor` of K + D and the border's Schur complement."""

    correctors = 2

    def __init__(self, K: FloatArray, B: FloatArray, H: FloatArray, is_exact: bool = False) -> None:
        self._K, self._B, self._H = K, B, H
        self._factor = PartialFactor(K, is_exact)

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        return False

    def factor(self, D: FloatArray) -> None:
        self._factor.factor(D)
        self._border = np.array([self._inverse(row) for row in self._B]).reshape(self._B.shape)
        self._schur = Cholesky((self._B @ self._border.T + np.diag(self._H)).copy)

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        dx, dy = self._inverse(top), np.zeros(len(bottom))
        for _ in range(3):  # The later passes refine, and cost only O(n).
            change = self._schur.solve(self._B @ dx - self._H * dy - bottom)
            dx, dy = dx - change @ self._border, dy + change
        return dx, dy

    def _inverse(self, b: FloatArray) -> FloatArray:
        return self._factor.solve(b)
