"""Merging twins: variables with the same φ, p and group act as one, whose box is the sum of theirs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, WarmStart, relayed
from svmopt_solvers.gram.operator import RowGram

_WORTH_MERGING = 0.9
_KINDS_PER_ROW = 4


def with_twins_merged(
    method: Callable[[StandardForm, Hints], Iterates], form: StandardForm, hints: Hints
) -> Iterates:
    """Run `method` on the merged problem, and yield its iterates as those of the whole one."""
    twins = _Twins.find(form)
    if twins is None:
        yield from method(form, hints)
        return
    if start := hints.start:
        product = None if start.product is None else start.product[twins.leaders]
        hints = replace(hints, start=WarmStart(twins.add_up(start.beta), product))
    yield from relayed(method(twins.merged, hints), outward=twins.split, inward=twins.merge)


class _Twins:
    def __init__(self, form: StandardForm, gram: RowGram, leader: IntArray) -> None:
        is_leader = leader == np.arange(form.size)
        self.leaders = np.flatnonzero(is_leader)
        self._form, self._merged_into = form, (np.cumsum(is_leader) - 1)[leader]
        self.merged = StandardForm(
            RowGram(gram.matrix, gram.rows[self.leaders]),
            form.p[self.leaders],
            self.add_up(form.lower),
            self.add_up(form.upper),
            form.group[self.leaders],
            form.sums,
        )

    @classmethod
    def find(cls, form: StandardForm) -> "_Twins | None":
        gram = form.gram
        if not isinstance(gram, RowGram) or form.lower.max() > 0 or form.upper.min() < 0:
            return None
        rows = gram.distinct_rows
        if rows is gram.rows:
            return None
        leader, unmatched = np.arange(form.size), np.arange(form.size)
        first_on_row = np.empty(gram.matrix.size, dtype=np.intp)
        for _ in range(_KINDS_PER_ROW):
            first_on_row[rows[unmatched[::-1]]] = unmatched[::-1]
            first = first_on_row[rows[unmatched]]
            same = (form.p[first] == form.p[unmatched]) & (form.group[first] == form.group[unmatched])
            same &= (form.upper[first] > 0) == (form.upper[unmatched] > 0)
            leader[unmatched[same]] = first[same]
            unmatched = unmatched[~same]
        is_worth_it = np.count_nonzero(leader == np.arange(form.size)) <= _WORTH_MERGING * form.size
        return cls(form, gram, leader) if is_worth_it else None

    def add_up(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._merged_into, values).astype(np.float64, copy=False)

    def merge(self, point: Point) -> Point:
        return replace(point, beta=self.add_up(point.beta), gradient=point.gradient[self.leaders])

    def split(self, iterate: Iterate) -> Iterate:
        def share(beta: FloatArray | None) -> FloatArray | None:
            if beta is None:
                return None
            shares: FloatArray = _share_out(
                beta,
                self.merged.lower,
                self.merged.upper,
                self._merged_into,
                self._form.lower,
                self._form.upper,
            )
            return shares

        def repeat(multipliers: FloatArray | None) -> FloatArray | None:
            return None if multipliers is None else multipliers[self._merged_into]

        return replace(
            iterate,
            beta=share(iterate.beta),
            ray=share(iterate.ray),
            lower_multipliers=repeat(iterate.lower_multipliers),
            upper_multipliers=repeat(iterate.upper_multipliers),
        )


@njit(cache=True, nogil=True)
def _share_out(
    total: FloatArray,
    total_lower: FloatArray,
    total_upper: FloatArray,
    merged_into: IntArray,
    lower: FloatArray,
    upper: FloatArray,
) -> FloatArray:
    """Fill twins one after another, which makes the fewest support vectors."""
    left, beta = total.copy(), np.zeros(len(merged_into))
    for t, m in enumerate(merged_into):
        if left[m] == 0:
            continue
        if total[m] == total_upper[m] or total[m] == total_lower[m]:
            beta[t] = upper[t] if total[m] > 0 else lower[t]
        else:
            beta[t] = min(max(left[m], lower[t]), upper[t])
            left[m] -= beta[t]
    return beta
