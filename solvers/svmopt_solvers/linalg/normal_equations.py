"""Linear systems with a diagonal matrix and a tall, thin border, at O(nd²)."""

from typing import Protocol

import numpy as np

from svmopt_solvers.linalg.cholesky import Cholesky
from svmopt_solvers.runtime.arrays import FloatArray

_REFINEMENTS = 3


class TallMatrix(Protocol):
    def times(self, w: FloatArray, /) -> FloatArray: ...

    def transposed_times(self, x: FloatArray, /) -> FloatArray: ...

    def weighted_gram(self, weights: FloatArray, /) -> FloatArray: ...


class NormalEquations:
    """Solves [[diag(D), Z], [Zᵀ, −diag(H)]]. Eliminating dx leaves (H + ZᵀD⁻¹Z)·dy = ZᵀD⁻¹·top − bottom."""

    def __init__(self, D: FloatArray, Z: TallMatrix, H: FloatArray) -> None:
        self._weights, self._Z, self._H = 1 / D, Z, H
        normal = Z.weighted_gram(self._weights)
        np.einsum("ii->i", normal)[:] += H
        self._factor = Cholesky(normal.copy)

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        Z, weights = self._Z, self._weights
        dx = weights * top
        dy = self._factor.solve(Z.transposed_times(dx) - bottom)
        dx -= weights * Z.times(dy)
        # dx is a small difference of large terms where D is small. Refining the second equation mends that.
        for _ in range(_REFINEMENTS if self._factor.shift else 0):
            correction = self._factor.solve(Z.transposed_times(dx) - self._H * dy - bottom)
            dx -= weights * Z.times(correction)
            dy += correction
        return dx, dy
