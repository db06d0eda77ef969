"""The way to and from the narrower form of `forms/narrowing.py`."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmopt_solvers.forms.narrowing import narrowed
from svmopt_solvers.forms.projection import make_feasible
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Iterate, Solver, WarmStart
from svmopt_solvers.presolve.reduction import Reduction
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import UnsupportedError


def narrowing_for(solver: Solver, form: Any) -> tuple[Reduction, ...]:
    """Return the reduction through which the solver can take this form, or none if it needs none."""
    if not isinstance(form, StandardForm) or form.widenings in solver.widenings:
        return ()
    if (reduced := narrowed(form, solver.widenings)) is None:
        raise UnsupportedError(f"{solver.name} cannot take this problem: {solver.mismatch(form, None)}")
    return (Narrowed(form, reduced),)


class Narrowed(Reduction):
    def __init__(self, form: StandardForm, reduced: StandardForm) -> None:
        super().__init__(form, reduced)
        self._moved = form.term.modulus - reduced.term.modulus[: form.size]  # From the term into G.
        self._slacks = reduced.size - form.size

    def restore(self, iterate: Iterate) -> Iterate:
        """A vector of the wrong length stays wrong, for the certificate to report."""

        def less(count: int, vector: FloatArray | None) -> FloatArray | None:
            return vector if vector is None or not count else vector[:-count]

        return replace(
            iterate,
            beta=less(self._slacks, iterate.beta),
            w=less(int(np.count_nonzero(self._moved)), iterate.w),
            multipliers=less(self._slacks, iterate.multipliers),
            lower_multipliers=less(self._slacks, iterate.lower_multipliers),
            upper_multipliers=less(self._slacks, iterate.upper_multipliers),
            ray=less(self._slacks, iterate.ray),
        )

    def reduce_start(self, start: WarmStart) -> WarmStart:
        return WarmStart(make_feasible(self.reduced, self._with_slack(start.beta)))

    def reduce_point(self, point: Point) -> Point:
        own_features = (np.sqrt(self._moved) * point.beta)[self._moved > 0]
        return replace(
            point,
            beta=self._with_slack(point.beta),
            gradient=np.pad(point.gradient + self._moved * point.beta, (0, self._slacks)),
            multipliers=np.pad(point.multipliers, (0, self._slacks)),
            w=None if point.w is None else np.append(point.w, own_features),
        )

    def _with_slack(self, beta: FloatArray) -> FloatArray:
        return np.append(beta, -beta[self.form.group == 1].sum()) if self._slacks else beta
