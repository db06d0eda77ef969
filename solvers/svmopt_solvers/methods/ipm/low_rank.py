"""The Newton system when G = ZZᵀ has d columns, at O(nd²) a step."""

import numpy as np

from svmopt_solvers.arrays import FloatArray, dot, largest
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.linalg.cholesky import Cholesky

_PROXIMAL = 1e-13
_REFINEMENTS = 3


class LowRankSystem:
    """w stays a variable beside the groups' multipliers: y = (w, λ), and w = Zᵀβ is one more equation.

    Forming w from β would multiply β's rounding by the largest column. With Z̄ = [Z, the groups' indicators]
    and H = diag(1 for w, 0 for λ), the Newton equations are

        D·dβ + Z̄·dy = top,    Z̄ᵀdβ − H·dy = bottom

    and eliminating dβ leaves the normal equations (H + Z̄ᵀD⁻¹Z̄)·dy = Z̄ᵀD⁻¹·top − bottom
    (Ferris and Munson, SIAM J. Optim. 13, 2002).
    """

    def __init__(self, form: StandardForm) -> None:
        self.rank: int = form.gram.features.shape[1]
        self._p = form.p
        self._Z = form.gram.features.with_indicators(form.group, len(form.sums))
        self._H = np.concatenate([np.ones(self.rank), np.zeros(len(form.sums))])
        self._sums = np.concatenate([np.zeros(self.rank), form.sums])
        self._least_curvature, self._is_linear = 0.0, form.gram.linear
        factoring = self._Z.gram_seconds + 1e-11 * self.rank**3
        self.step_flops = 3e10 * (factoring + 8 * self._Z.product_seconds + 5e-8 * form.size)
        self.correctors = 2 if factoring > 2 * self._Z.product_seconds + 5e-9 * form.size else 1

    def weights(self, x: FloatArray, y: FloatArray) -> FloatArray | None:
        return y[: self.rank] if self._is_linear else None

    def squared_norm(self, x: FloatArray, y: FloatArray, g: FloatArray) -> float:
        return dot(y, self._H * y)

    def product(self, x: FloatArray) -> FloatArray:
        return self._Z.times(self._H * self._Z.transposed_times(x))

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        g = self._Z.times(y)
        g += self._p
        # A free variable's D falls to 0. This floor moves g by a negligible share for any step in β.
        size = largest(x) or np.inf  # the start is 0 in a symmetric box
        self._least_curvature = _PROXIMAL * float(np.abs(g[:: 1 + len(g) // 256]).mean()) / size
        return g, self._sums + self._H * y - self._Z.transposed_times(x)

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        """They pull w and Zᵀβ apart by up to dw, which adds half its square to the gap."""
        return dot(dy, self._H * dy) < gap

    def factor(self, D: FloatArray) -> None:
        self._weights = 1 / (D + self._least_curvature)
        normal = self._Z.weighted_gram(self._weights)
        np.einsum("ii->i", normal)[:] += self._H
        self._normal = Cholesky(normal.copy)

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        Z, weights = self._Z, self._weights
        dx = weights * top
        dy = self._normal.solve(Z.transposed_times(dx) - bottom)
        dx -= weights * Z.times(dy)
        # dβ is a small difference of large terms where D is small. Refining the second equation mends that.
        for _ in range(_REFINEMENTS if self._normal.shift else 0):
            correction = self._normal.solve(Z.transposed_times(dx) - self._H * dy - bottom)
            dx -= weights * Z.times(correction)
            dy += correction
        return dx, dy
