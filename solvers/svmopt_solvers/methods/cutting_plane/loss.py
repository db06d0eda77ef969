"""The loss's cut at a point, and the line search on the primal."""

import numpy as np

from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.methods.cutting_plane.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray, dot


def term_sum(form: StandardForm, beta: FloatArray) -> float:
    """Return Σh(β)."""
    return 0.0 if form.d is None else float(form.term.value(beta).sum())


def tangent_cut(form: StandardForm, gradient: FloatArray) -> FloatArray:
    """Return the feasible β that minimises βᵀgradient + Σh(β). Variables at a kink make up their sum."""
    g = gradient + form.spread(best_multipliers(form, gradient)) if len(form.sums) else gradient
    beta = np.where(g < 0, form.upper, form.lower) if form.d is None else form.term.best_response(g)
    for members, total in zip(form.members, form.sums, strict=True):
        tied = members[g[members] == 0]
        if len(tied := tied if form.d is None else tied[form.d[tied] == 0]):
            beta[tied], room = form.lower[tied], form.upper[tied] - form.lower[tied]
            beta[tied] += room * min(max((total - beta[members].sum()) / room.sum(), 0.0), 1.0)
    return beta


def line_search(
    form: StandardForm, w: FloatArray, direction: FloatArray, gradient: FloatArray, change: FloatArray
) -> tuple[float, float, float]:
    """Nearly minimise P(w + length·direction) on [0, 1]. Return the length, P, and a length past the best.

    The gradient is linear along the line, so no trial needs a product with Z. Each trial is where the
    tangents at the two ends of the bracket meet, which also bounds what is left to gain.
    """
    squared_norm, along, curvature = dot(w, w), dot(w, direction), dot(direction, direction)

    def value_and_slope(length: float) -> tuple[float, float]:
        there = gradient + length * change
        beta = tangent_cut(form, there)
        value = squared_norm / 2 + length * (along + length * curvature / 2) - dot(beta, there)
        return value - term_sum(form, beta), along + length * curvature - dot(beta, change)

    left, (at_left, fall) = 0.0, value_and_slope(0.0)
    if fall >= 0:
        return left, at_left, left
    right, (at_right, rise), at_start = 1.0, value_and_slope(1.0), at_left
    for _ in range(TUNING.line_search_trials):
        if rise <= 0:
            break
        middle = min(max(left + (at_left - at_right + rise * (right - left)) / (rise - fall), left), right)
        lowest = min(at_left, at_right)
        if lowest - (at_left + fall * (middle - left)) <= TUNING.line_search_share * (at_start - lowest):
            break
        value, slope = value_and_slope(middle)
        if slope < 0:
            left, at_left, fall = middle, value, slope
        else:
            right, at_right, rise = middle, value, slope
    return (left, at_left, right) if at_left < at_right else (right, at_right, right)
