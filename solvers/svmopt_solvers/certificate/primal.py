"""The primal side of the standard form: the best multipliers for a given w, and P there."""

import numpy as np

from svmopt_solvers.arrays import EPSILON, FloatArray, dot
from svmopt_solvers.forms.qp import StandardForm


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
        order = kinks.argsort()
        rise = (upper - form.lower[members])[order].cumsum()
        needed, rounding = upper.sum() - form.sums[k], 64 * EPSILON * rise[-1]
        first, last = rise[:-1].searchsorted((needed - rounding, needed + rounding))
        multipliers[k] = (kinks[order[first]] + kinks[order[last]]) / 2
    return multipliers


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
