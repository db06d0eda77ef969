"""Merging duplicates: variables with the same φ, p and group act as one, whose box is the sum of theirs.

With d > 0 their 1/d add up too, and they share β in that proportion. So their boxes must be in it as well.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Iterate, WarmStart
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.presolve.reduction import Reduction
from svmopt_solvers.runtime.arrays import BoolArray, FloatArray, IntArray
from svmopt_solvers.runtime.jit import jit

_WORTH_MERGING = 0.9
"""Merging pays if at most this share of the variables is left."""
_KINDS_PER_ROW = 4
"""Equal rows may differ in their label or target. This many kinds of each are merged."""


class MergedDuplicates(Reduction):
    def __init__(self, form: StandardForm, gram: RowGram, first_duplicate: IntArray) -> None:
        is_kept = first_duplicate == np.arange(form.size)
        self._kept = kept = np.flatnonzero(is_kept)
        self._merged_into = (np.cumsum(is_kept) - 1)[first_duplicate]
        merged = replace(
            form,
            gram=RowGram(gram.matrix, gram.rows[kept]),
            p=form.p[kept],
            lower=self._add_up(form.lower),
            upper=self._add_up(form.upper),
            group=form.group[kept],
            d=None if form.d is None else self._merged_diagonal(form.d),
        )
        super().__init__(form, merged)

    @classmethod
    def apply(cls, form: StandardForm) -> Self | None:
        gram = form.gram
        if not isinstance(gram, RowGram) or (rows := gram.distinct_rows) is gram.rows:
            return None
        if form.lower.max() > 0 or form.upper.min() < 0 or form.entropy:
            return None
        first_duplicate, unmatched = np.arange(form.size), np.arange(form.size)
        first_on_row = np.empty(gram.matrix.size, dtype=np.intp)
        for _ in range(_KINDS_PER_ROW):
            first_on_row[rows[unmatched[::-1]]] = unmatched[::-1]
            first = first_on_row[rows[unmatched]]
            same = (form.p[first] == form.p[unmatched]) & (form.group[first] == form.group[unmatched])
            same &= (form.upper[first] > 0) == (form.upper[unmatched] > 0)
            if form.d is not None:
                same &= _is_same_loss(form, first, unmatched)
            first_duplicate[unmatched[same]] = first[same]
            unmatched = unmatched[~same]
        left = np.count_nonzero(first_duplicate == np.arange(form.size))
        return cls(form, gram, first_duplicate) if left <= _WORTH_MERGING * form.size else None

    def restore(self, iterate: Iterate) -> Iterate:
        boxes = (self.reduced.lower, self.reduced.upper, self._merged_into, self.form.lower, self.form.upper)

        def share(beta: FloatArray | None) -> FloatArray | None:
            if beta is None:
                return None
            shared: FloatArray = _share_out(beta, *boxes)
            if (d := self.form.d) is not None:
                np.divide((beta * self.reduced.d)[self._merged_into], d, shared, where=d > 0)
            return shared

        def repeat(multipliers: FloatArray | None) -> FloatArray | None:
            return None if multipliers is None else multipliers[self._merged_into]

        return replace(
            iterate,
            beta=share(iterate.beta),
            ray=share(iterate.ray),
            lower_multipliers=repeat(iterate.lower_multipliers),
            upper_multipliers=repeat(iterate.upper_multipliers),
        )

    def reduce_start(self, start: WarmStart) -> WarmStart:
        product = None if start.product is None else start.product[self._kept]
        return WarmStart(self._add_up(start.beta), product)

    def reduce_point(self, point: Point) -> Point:
        return replace(point, beta=self._add_up(point.beta), gradient=point.gradient[self._kept])

    def _add_up(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._merged_into, values).astype(np.float64, copy=False)

    def _merged_diagonal(self, d: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return 1 / self._add_up(1 / d)


def _is_same_loss(form: StandardForm, some: IntArray, others: IntArray) -> BoolArray:
    """Test whether two losses differ only by a weight: they turn from quadratic to linear at the same g."""
    d = form.term.modulus
    same = (d[some] > 0) == (d[others] > 0)
    for bounds in (form.lower, form.upper):
        turns = d * np.where(d > 0, bounds, 0)
        same &= np.isclose(turns[some], turns[others], rtol=1e-14, atol=0)
    return np.asarray(same)


@jit()
def _share_out(
    total: FloatArray,
    total_lower: FloatArray,
    total_upper: FloatArray,
    merged_into: IntArray,
    lower: FloatArray,
    upper: FloatArray,
) -> FloatArray:
    """Fill duplicates one after another, which makes the fewest support vectors."""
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
