"""The primal side of the standard form: the best multipliers for a given w, and P there."""

from math import ceil

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot

_SELECT_FROM = 1000
"""From this many equal weights on, selecting a quantile is quicker than sorting."""


def best_multipliers(form: StandardForm, gradient: FloatArray) -> FloatArray:
    """Return the λ that minimises P, given `gradient` = ⟨w, φ⟩ + p.

    P is piecewise linear in each λ_k. Its slope starts at c_k − Σu and rises by u_t − l_t as λ_k passes
    −gradient_t, so the minimum is a weighted quantile, or the middle of a flat stretch.
    """
    if form.hard_margin:
        return widest_margin_multipliers(form, gradient)
    multipliers = np.empty(len(form.sums))
    for k, members in enumerate(form.members):
        kinks, upper = -gradient[members], form.upper[members]
        multipliers[k] = _weighted_quantile(kinks, upper - form.lower[members], upper.sum() - form.sums[k])
    return multipliers


def _weighted_quantile(values: FloatArray, weights: FloatArray, level: float) -> float:
    """Return the value at which the rising sum of weights reaches `level`, or the middle of a tie."""
    rounding = 64 * EPSILON * weights.sum()
    ends = (level - rounding, level + rounding)
    if len(values) > _SELECT_FROM and (weights == weights[0]).all():
        first, last = (min(max(ceil(end / weights[0]) - 1, 0), len(values) - 1) for end in ends)
        parted = np.partition(values, first)
        return float(parted[first] + (parted[first + 1 :].min() if last > first else parted[first])) / 2
    order = values.argsort()
    first, last = order[weights[order].cumsum()[:-1].searchsorted(ends)]
    return float(values[first] + values[last]) / 2


def widest_margin_multipliers(form: StandardForm, gradient: FloatArray) -> FloatArray:
    """Return the λ that leaves both sides of a margin the same room."""
    multipliers = np.empty(len(form.sums))
    for k, members in enumerate(form.members):
        values, positive = gradient[members], form.upper[members] > 0
        multipliers[k] = -(values[positive].min() + values[~positive].max()) / 2
    return multipliers


def primal_value(form: StandardForm, squared_norm: float, multipliers: FloatArray, g: FloatArray) -> float:
    """P = ½‖w‖² + λᵀc + Σ max(−l·g, −u·g), which is infinite if a hard margin is violated."""
    bound = np.where(g > 0, form.lower, np.where(g < 0, form.upper, 0.0))
    return squared_norm / 2 + dot(multipliers, form.sums) - dot(bound, g)


def gap_terms(form: StandardForm, beta: FloatArray, g: FloatArray) -> FloatArray:
    """Return each variable's share of the gap, (β − l)·(g)₊ + (u − β)·(−g)₊, which is never negative."""
    return np.asarray((beta - np.where(g > 0, form.lower, np.where(g < 0, form.upper, beta))) * g)
