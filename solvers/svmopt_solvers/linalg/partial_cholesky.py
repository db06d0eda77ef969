"""An approximate Cholesky factorisation of K + diag(D), for the changing D of an interior-point method.

Its solves are slightly off Newton's steps. The next step starts from exact residuals, and so mends that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from svmopt_solvers.linalg.cholesky import Cholesky
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, dot, largest
from svmopt_solvers.runtime.jit import jit


@dataclass(frozen=True)
class Tuning:
    exact_up_to: int = 150
    """A matrix this small is always factored whole, in float64."""
    error: float = 0.3
    """The relative error that a solve should have in its worst direction. Twice this is tolerated."""
    least_saving: float = 1 / 6
    """Rows are left out only if they are more than this share of all."""
    measured_from: int = 1000
    power_steps: int = 3
    """From this size the error is measured, by so many steps of the power method."""
    first_discount: float = 50.0
    discount_growth: float = 4.0
    """The first guess at the bound over the error, and the most that one measurement may multiply it by."""
    single_condition: float = 3e6
    """float32 serves while a bound on the condition number is below this."""


TUNING = Tuning()


class PartialCholesky:
    """Early in a run D is large, so the matrix is well conditioned and float32 factors it twice as fast.

    Then more and more rows S settle at a bound, and their D dwarfs K. Only the other rows F are factored,
    as M = K_FF + D_F. The Schur complement of S is D_S + R, with R = K_SS − K_SF·M⁻¹·K_FS, and is taken
    as D_S. The error is the largest eigenvalue of D_S⁻¹R. The sum over S of K_tt/D_t bounds that, but
    usually by a factor of about a hundred, so the error is measured and that discount is kept up to date.
    """

    def __init__(self, K: FloatArray, is_exact: bool) -> None:
        self._K, self._diagonal = K, np.abs(K.diagonal())
        self._is_exact = is_exact or len(K) <= TUNING.exact_up_to
        self._space = np.empty(K.size)  # Fresh memory at every step would be paid for in page faults.
        self._shift, self._discount = 0.0, TUNING.first_discount if len(K) >= TUNING.measured_from else 1.0

    def factor(self, D: FloatArray, barrier: FloatArray) -> None:
        """`barrier` is the part of D that grows as a row settles. A constant part never makes it settled."""
        ratios, settling = self._diagonal / D, self._diagonal / barrier
        while True:
            self._kept = np.arange(len(D)) if self._is_exact else _unsettled(settling, self._discount)
            self._factor_kept(D[self._kept], ratios[self._kept])
            self._inverse_D = 1 / D
            self._inverse_D[self._kept] = 0
            bound = dot(self._diagonal, self._inverse_D)
            if bound <= TUNING.error or self._discount == 1:
                return
            error = self._measured_error()
            self._discount = float(np.clip(bound / error, 1, TUNING.discount_growth * self._discount))
            if error <= 2 * TUNING.error:
                return

    def _factor_kept(self, D: FloatArray, ratios: FloatArray) -> None:
        kept = self._kept
        self._scale = scale = 1 / np.sqrt(self._diagonal[kept] + D)
        # Scaled to a unit diagonal, K's part has this trace, and no eigenvalue is below D's least share.
        condition = float((ratios / (1 + ratios)).sum() * (1 + ratios.max()))
        is_single = not self._is_exact and condition < TUNING.single_condition

        def build() -> FloatArray:
            space: FloatArray = self._space.view(np.float32 if is_single else np.float64)
            M = space[: len(kept) ** 2].reshape(len(kept), len(kept))
            _gather(self._K, kept, scale, M)
            return M

        self._factor = Cholesky(build, 0.0 if is_single else self._shift / 10)
        self._shift = 0.0 if is_single else self._factor.shift

    def _measured_error(self) -> float:
        """Find the largest eigenvalue of D_S^(−½)·R·D_S^(−½) by the power method."""
        root = np.sqrt(self._inverse_D)
        v = root * np.random.default_rng(0).normal(1.0, 1.0, len(root))
        for _ in range(TUNING.power_steps):
            product = blas.dsymv(1.0, self._K.T, root * v / (np.linalg.norm(v) or 1), lower=1)
            v = root * (product - _combined_rows(self._K, self._kept, self._solve_kept(product[self._kept])))
        return max(float(np.linalg.norm(v)), 1e-100)

    def solve(self, b: FloatArray) -> FloatArray:
        kept = self._kept
        inner = self._solve_kept(b[kept])
        if len(kept) == len(b):
            return inner
        result: FloatArray = self._inverse_D * (b - _combined_rows(self._K, kept, inner))
        result[kept] = inner - self._solve_kept(_rows_times(self._K, kept, result))
        return result

    def _solve_kept(self, b: FloatArray) -> FloatArray:
        scaled = self._scale * b
        size = largest(scaled) or 1.0  # Keeps it within the range of float32.
        return size * self._scale * self._factor.solve(scaled / size)


def _unsettled(ratios: FloatArray, discount: float) -> IntArray:
    order = np.argsort(ratios)
    ranked = ratios[order[:-1]]
    settled = np.count_nonzero((ranked <= 2 * TUNING.error) & (np.cumsum(ranked) <= TUNING.error * discount))
    return np.sort(order[settled:]) if settled > TUNING.least_saving * len(order) else np.arange(len(order))


@jit()
def _gather(K: FloatArray, kept: IntArray, scale: FloatArray, M: FloatArray) -> None:
    """Fill the upper triangle. The tiny constant keeps slow, subnormal numbers out of the factor."""
    tiny = 1e-12 if M.itemsize == 4 else 1e-100
    for i in range(len(kept)):
        row, source, columns, scales = M[i, i:], K[kept[i]], kept[i:], scale[i:]
        for j in range(len(row)):
            row[j] = source[np.uint64(columns[j])] * scale[i] * scales[j] + tiny
        row[0] = 1


@jit(fastmath={"contract", "reassoc"})
def _rows_times(K: FloatArray, rows: IntArray, v: FloatArray) -> FloatArray:
    """Return K[rows] @ v without copying the rows."""
    result = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(v)):
            total += K[rows[i], j] * v[j]
        result[i] = total
    return result


@jit(fastmath={"contract"})
def _combined_rows(K: FloatArray, rows: IntArray, weights: FloatArray) -> FloatArray:
    """Return weights @ K[rows] without copying the rows."""
    result = np.zeros(len(K))
    for i in range(len(rows)):
        row, weight = K[rows[i]], weights[i]
        for j in range(len(row)):
            result[j] += weight * row[j]
    return result
