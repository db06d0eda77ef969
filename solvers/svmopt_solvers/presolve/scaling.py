"""A general QP without its fixed variables, and in units that suit an interior-point method."""

from dataclasses import replace

import numpy as np

from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.forms.units import Units


class ScaledQP:
    def __init__(self, form: GeneralQP, length: float = 1.0) -> None:
        self.form, self._is_kept = form, form.lower < form.upper
        self._fixed, kept = np.where(self._is_kept, 0.0, form.lower), np.flatnonzero(self._is_kept)
        if len(kept) < form.size:
            form = replace(
                form,
                P=form.P[kept][:, kept],
                q=(form.q + form.P @ self._fixed)[kept],
                A=form.A[:, kept],
                b=form.b - form.A @ self._fixed,
                lower=form.lower[kept],
                upper=form.upper[kept],
            )
        self._units = Units.of(form, length)
        self.reduced = self._units.scaled(form)

    def restore(self, iterate: Iterate) -> Iterate:
        assert iterate.beta is not None and iterate.multipliers is not None
        form, units, x = self.form, self._units, self._fixed.copy()
        x[self._is_kept], y = iterate.beta * units.columns, iterate.multipliers * units.rows / units.cost
        g = np.zeros(form.size) if self._is_kept.all() else form.P @ x + form.q + form.A.T @ y
        s, t = duals = np.maximum([g, -g], 0)
        scaled_duals = np.array([iterate.lower_multipliers, iterate.upper_multipliers])
        duals[:, self._is_kept] = scaled_duals / (units.columns * units.cost)
        return replace(iterate, beta=x, multipliers=y, lower_multipliers=s, upper_multipliers=t)
