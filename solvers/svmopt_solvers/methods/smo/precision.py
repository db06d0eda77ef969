"""When float32 kernel entries are good enough."""

from math import inf, sqrt

import numpy as np

from svmopt_solvers.arrays import FloatArray, Precision, dot, largest
from svmopt_solvers.qp import StandardForm
from svmopt_solvers.results import Point

_FLOAT32_ROUNDING = 3e-8


class PrecisionPlan:
    """Use float32 entries, with the certificate's float64 gradient as iterative refinement, while that works."""

    def __init__(self, form: StandardForm, beta: FloatArray) -> None:
        kernel_size = largest(form.gram.diagonal)
        self._noise_per_step = _FLOAT32_ROUNDING * kernel_size * sqrt(form.gram.matrix.entry_rounding)
        self._margin = largest(form.p) or inf
        self._refined_at, self._last_gap = beta.copy(), inf
        in_range = 1e-12 < kernel_size < 1e12 and form.gram.matrix.entry_rounding < 1e3
        self.precision: Precision = np.float32 if in_range and not form.gram.linear else np.float64

    def needs_refinement(self, beta: FloatArray, violation: float) -> bool:
        """Whether the error that the gradient has gathered could hide the remaining violation."""
        if self.precision is np.float64:
            return False
        moved = beta - self._refined_at
        noise = self._noise_per_step * sqrt(dot(moved, moved))
        if noise > 0.02 * self._margin:
            self.precision = np.float64
        return noise > violation or self.precision is np.float64

    def refined(self, point: Point) -> None:
        if not point.error < 0.5 * self._last_gap:
            self.precision = np.float64
        self._refined_at, self._last_gap = point.beta, point.error
