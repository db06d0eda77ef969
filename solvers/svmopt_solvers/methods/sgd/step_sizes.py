"""The step sizes of `sgd`."""

from math import inf, sqrt

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.methods.sgd.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray, dot


class StepSizes:
    """η_j = 1 / (1 + epochs/2 + h_j·√visits): Pegasos's 1/k rule, damped by the loss's stiffness h_j.

    h is set so that a step moves its own g by a share of the typical |g|, whatever the units of the data
    and of C. The diagonal preconditioner gives each column an h of its own, by its mean square. The
    multipliers have no regulariser, and so only the second term.
    """

    def __init__(self, form: StandardForm, batch_size: int, diagonal: bool) -> None:
        widths = form.upper - form.lower
        squares = form.gram.features.weighted_squares(widths**2)
        self._stiffness = sqrt(dot(squares, squares))
        self._column_stiffness = squares * sqrt(np.count_nonzero(squares)) if diagonal else None
        self._multiplier_stiffness = dot(widths, widths) if len(form.sums) else inf
        self._size, self._batch_size = form.size, batch_size

    def at(self, age: float, spread: float) -> tuple[FloatArray, float]:
        """Return η and η_λ after `age` epochs, the last of which had Σ (u − l)·|g| = `spread`."""
        visits = age * self._size + min(self._size, TUNING.least_visits_per_mean) / 8
        reach = spread / sqrt(visits * self._batch_size)
        regulariser = TUNING.step * reach * (1 + age / 2) + 1e-300
        stiffness = self._column_stiffness
        if stiffness is None or self._stiffness < regulariser:  # Then one η, which is cheaper, loses little.
            stiffness = np.array([self._stiffness])
        rates = TUNING.step * reach / (regulariser + stiffness)
        return rates, TUNING.multiplier_step * reach / self._multiplier_stiffness
