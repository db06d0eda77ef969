"""When float32 kernel entries are good enough."""

from math import inf, sqrt

import numpy as np

from svmopt_solvers.arrays import FloatArray, Precision, dot, largest
from svmopt_solvers.forms.qp import StandardForm

_FLOAT32_ROUNDING = 6e-8


class PrecisionPlan:
    """Use float32 entries, with a float64 gradient now and then as iterative refinement, while that works."""

    def __init__(self, form: StandardForm, may_round: bool = True) -> None:
        gram = form.gram
        typical_length = float(gram.lengths.sum()) / form.size
        in_range = typical_length > 1e-6 and gram.lengths.max() < 1e6 and gram.matrix.entry_rounding < 1e3
        self.precision: Precision = np.float32 if may_round and in_range and not gram.linear else np.float64
        self._noise_per_step = (
            _FLOAT32_ROUNDING * sqrt(gram.matrix.entry_rounding) * typical_length * gram.lengths
        )
        self._margin = largest(form.p) or inf
        self._refined_at: FloatArray | float = 0.0
        self._gap_then, self._failures = inf, 0

    def needs_refinement(self, beta: FloatArray, resolution: float) -> bool:
        """Whether the error that the gradient has gathered is beyond `resolution`."""
        if self.precision is np.float64:
            return False
        errors = (beta - self._refined_at) * self._noise_per_step
        noise = sqrt(dot(errors, errors))
        if noise > 0.1 * self._margin:
            self.precision = np.float64
        return noise > resolution or self.precision is np.float64

    def refined(self, beta: FloatArray, gap: float) -> None:
        """Note a float64 gradient. If the true gap has twice failed to fall, float32 is at its end."""
        self._failures += gap >= self._gap_then and gap < inf
        if self._failures == 2:
            self.precision = np.float64
        self._refined_at, self._gap_then = beta.copy(), gap
