"""A general QP without its fixed variables, and in units that suit an interior-point method."""

from dataclasses import replace
from typing import Self

import numpy as np

from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.forms.units import Units
from svmopt_solvers.presolve.reduction import Reduction


class ScaledQP(Reduction):
    def __init__(self, form: GeneralQP) -> None:
        self._is_kept = form.lower < form.upper
        self._fixed, kept = np.where(self._is_kept, 0.0, form.lower), np.flatnonzero(self._is_kept)
        rest = form
        if len(kept) < form.size:
            q, b = form.q + form.P @ self._fixed, form.b - form.A @ self._fixed
            P, A, lower, upper = form.P[kept][:, kept], form.A[:, kept], form.lower[kept], form.upper[kept]
            constant = form.constant + float(self._fixed @ (q + form.q)) / 2
            rest = replace(form, P=P, q=q[kept], A=A, b=b, lower=lower, upper=upper, constant=constant)
        self._units = Units.of(rest)
        super().__init__(form, self._units.scaled(rest))

    @classmethod
    def apply(cls, form: GeneralQP) -> Self:
        return cls(form)

    @np.errstate(over="ignore", invalid="ignore")
    def restore(self, iterate: Iterate) -> Iterate:
        """The iterate must have all its multipliers. Those of a fixed variable's bounds follow from g."""
        assert iterate.beta is not None and iterate.multipliers is not None
        form, units, x = self.form, self._units, self._fixed.copy()
        x[self._is_kept], y = iterate.beta * units.columns, iterate.multipliers * units.rows / units.cost
        g = np.zeros(form.size) if self._is_kept.all() else form.P @ x + form.q + form.A.T @ y
        s, t = duals = np.maximum([g, -g], 0)
        scaled_duals = np.array([iterate.lower_multipliers, iterate.upper_multipliers])
        duals[:, self._is_kept] = scaled_duals / (units.columns * units.cost)
        return replace(iterate, beta=x, multipliers=y, lower_multipliers=s, upper_multipliers=t)
