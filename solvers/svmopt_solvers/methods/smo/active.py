"""Shrinking: the variables that are still in play, and the upkeep of their gradient."""

from math import inf

import numpy as np

from svmopt_solvers.arrays import FloatArray, IntArray, Precision, dot
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.methods.smo.precision import PrecisionPlan
from svmopt_solvers.methods.smo.survey import Survey, survey

_COLD_MARGIN, _WARM_MARGIN, _LATE_MARGIN = 0.5, 1.0, 6.0
"""A variable is set aside when its pressure exceeds this multiple of the violation.
The violation says less after a warm start, and late mistakes cost a second certificate."""


class ActiveSet:
    """The variables whose gradient is kept up to date, with their data side by side.

    A *place* is a position in these arrays. `survey` always describes their present state.
    """

    beta: FloatArray
    gradient: FloatArray
    survey: Survey
    _whole_gradient: FloatArray
    whole_beta: FloatArray

    def __init__(
        self, form: StandardForm, beta: FloatArray, product: FloatArray | None, may_round: bool = True
    ) -> None:
        self._form, self._plan = form, PrecisionPlan(form, may_round)
        self.has_unshrunk = False
        self._margin = _COLD_MARGIN if product is None else _WARM_MARGIN
        self._restart(
            beta,
            (self._product(np.arange(form.size), beta, self.precision) if product is None else product)
            + form.p,
        )

    @property
    def precision(self) -> Precision:
        return self._plan.precision

    @property
    def is_shrunk(self) -> bool:
        return bool(self._set_aside)

    @property
    def free(self) -> IntArray:
        return np.flatnonzero((self.beta > self.lower) & (self.beta < self.upper))

    def adopt(self, point: Point) -> None:
        """Go on from the certificate's β and float64 gradient, with every variable back in play."""
        self._restart(point.beta, point.gradient)
        self._plan.refined(point.beta, self.survey.gap)

    def move(self, places: IntArray, beta: FloatArray, change: FloatArray | None = None) -> bool:
        """Give variables new values, and say whether any moved. `change` is the gradient's, if known."""
        has_moved = beta != self.beta[places]
        places, beta = places[has_moved], beta[has_moved]
        variables, step, before = self.variables[places], beta - self.beta[places], self.gradient[places]
        self.beta[places] = self.whole_beta[variables] = beta
        if change is None:
            change = self._form.gram.block_product(self.variables, variables, step, self.precision)
        self.gradient += change
        self._objective += dot(step, before + self.gradient[places]) / 2
        self._take_survey()
        if self._plan.needs_refinement(self.whole_beta, self.survey.resolution):
            self.gradient = (
                self._product(self.variables, self.whole_beta, np.float64) + self._form.p[self.variables]
            )
            self._take_survey()
            self._plan.refined(self.whole_beta, self.survey.gap)
        return len(places) > 0

    def shrink(self, fewest: int, least_share: float) -> None:
        """Set aside the variables pressed firmly against a bound, if they are at least this share."""
        pressure, size = self.survey.pressure, len(self.variables)
        if (1 - least_share) * size <= fewest:
            return
        stays = pressure <= self._margin * self.survey.violation
        if np.count_nonzero(stays) < fewest:
            stays = pressure <= np.partition(pressure, fewest)[fewest]
        if np.count_nonzero(stays) < (1 - least_share) * size:
            self._whole_gradient[self.variables] = self.gradient
            self._set_aside.append((self.variables[~stays], self.variables[stays], self.beta[stays]))
            self._activate(self.variables[stays])

    def unshrink(self) -> None:
        """Bring every variable back, with its gradient caught up on the steps that it missed."""
        self._whole_gradient[self.variables] = self.gradient
        for settled, stayed, beta_then in self._set_aside:
            step = self.whole_beta[stayed] - beta_then
            moved = np.flatnonzero(step)
            missed = self._form.gram.block_product(settled, stayed[moved], step[moved], self.precision)
            self._whole_gradient[settled] += missed
        self._restart(self.whole_beta, self._whole_gradient)
        self.has_unshrunk, self._margin = True, _LATE_MARGIN

    def best_multiple(self) -> float:
        """Return the s that minimises the objective at s·β."""
        linear = dot(self._form.p, self.whole_beta)
        quadratic = 2 * (self._objective - linear)
        return -linear / quadratic if quadratic > 0 else 1.0

    def relative_gap(self) -> float:
        """Estimate what the certificate would say, if the variables that were set aside are still settled."""
        form, gap, dual = self._form, self.survey.gap, -self._objective
        if gap > 2 * self.survey.violation * abs(dual) and form.margin_signs is not None:
            mass = np.abs(self.whole_beta)
            if mass.any() and not (2 * mass > form.upper - form.lower).any():  # Rescaling w removes the loss.
                gap = min(gap, self.survey.violation * float(mass.sum()))
        scale = max(abs(dual), abs(dual + gap))
        return gap / scale if 0 < scale < inf else 0.0 if gap == 0 else inf

    def _product(self, variables: IntArray, beta: FloatArray, precision: Precision) -> FloatArray:
        support = np.flatnonzero(beta)
        if len(support) == 0:
            return np.zeros(len(variables))
        return self._form.gram.block_product(variables, support, beta[support], precision)

    def _restart(self, beta: FloatArray, gradient: FloatArray) -> None:
        self.whole_beta, self._whole_gradient = beta.copy(), gradient.copy()
        self._objective = dot(beta, gradient + self._form.p) / 2
        self._set_aside: list[tuple[IntArray, IntArray, FloatArray]] = []
        self._activate(np.arange(self._form.size))

    def _activate(self, variables: IntArray) -> None:
        form, self.variables = self._form, variables
        self.beta, self.gradient = self.whole_beta[variables], self._whole_gradient[variables]
        self.lower, self.upper, self.group = (
            form.lower[variables],
            form.upper[variables],
            form.group[variables],
        )
        self._take_survey()

    def _take_survey(self) -> None:
        self.survey = survey(
            self.beta, self.gradient, self.lower, self.upper, self.group, len(self._form.sums)
        )
