"""The step sizes of `sgd`."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.methods.sgd.tuning import TUNING
from svmopt_solvers.methods.typical_box import typical_box
from svmopt_solvers.runtime.arrays import FloatArray, dot


class Steps(NamedTuple):
    eta: FloatArray
    """A step size for each column, or one for all."""
    multiplier_eta: FloatArray
    mean_eta: float
    """For a quadratic loss: a step on β_t moves g_t by about mean_eta·‖φ_t‖²·β_t."""


class StepSizes:
    """η_j = 1 / (1 + epochs/2 + h_j·√visits): Pegasos's 1/k rule, damped by the loss's stiffness h_j.

    h is set so that a step moves its own g by a share of the typical |g|, whatever the units of the data
    and of C. The diagonal preconditioner gives each column an h of its own, by its mean square. The
    multipliers have no regulariser, and so only the second term.

    A quadratic loss's gradient has no bound, so its steps are also kept short enough not to overshoot.
    """

    def __init__(self, form: StandardForm, batch_size: int, diagonal: bool) -> None:
        lower, upper = typical_box(form)
        widths = upper - lower
        squares = form.gram.features.weighted_squares(widths**2)
        self._stiffness = sqrt(dot(squares, squares))
        self._column_stiffness = squares * sqrt(np.count_nonzero(squares)) if diagonal else None
        self._multiplier_stiffness = np.full(len(form.sums) + 1, np.inf)
        self._multiplier_stiffness[:-1] = form.group_sums(widths**2).sum()
        self._size, self._batch_size = form.size, batch_size
        self._column_curvature: FloatArray | None = None
        if form.d is not None and form.d.any():
            curvatures = np.divide(1 / form.size, form.d, np.zeros(form.size), where=form.d > 0)
            self._column_curvature = form.gram.features.weighted_squares(curvatures)
            self._multiplier_curvature = float(curvatures.sum())

    def at(self, age: float, spread: float) -> Steps:
        """Return the steps after `age` epochs, the last of which had Σ width·|g| = `spread`."""
        visits = age * self._size + min(self._size, TUNING.least_visits_per_mean) / 8
        reach = spread / sqrt(visits * self._batch_size)
        regulariser = TUNING.step * reach * (1 + age / 2) + 1e-300
        stiffness = self._column_stiffness
        if stiffness is None or self._stiffness < regulariser:  # Then one η, which is cheaper, loses little.
            stiffness = np.array([self._stiffness])
        rates = TUNING.step * reach / (regulariser + stiffness)
        multiplier_rates = TUNING.multiplier_step * reach / self._multiplier_stiffness
        if self._column_curvature is None:
            return Steps(rates, multiplier_rates, 0.0)
        pull = float(
            (rates * self._column_curvature).sum()
        )  # The share of its g that a typical step removes.
        excess = max(self._batch_size * pull, 1.0)
        multiplier_rates /= max(2 * self._batch_size * self._multiplier_curvature * multiplier_rates[0], 1.0)
        mean_rate = pull / excess / (float(self._column_curvature.sum()) or 1.0)
        return Steps(rates / excess, multiplier_rates, mean_rate)
