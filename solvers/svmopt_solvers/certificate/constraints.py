"""Constraints on the primal: a hard margin, a hard tube, and Aw ≥ h.

Each is a variable with d = 0 and an infinite bound, and asks for g_t ≥ 0 or g_t ≤ 0. P is a bound only
at a model that meets them all, to the rounding of g_t. Two opposite ones allow no better.
"""

from math import inf

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, IntArray, dot, largest

LARGEST_VIOLATION = 1e-7
"""Rounding excuses at most this share of the largest margin or target, however large the scores are."""

_FAR = 0.5
"""A violation of this share of the largest margin or target leaves nothing known of the gap."""


def violations(form: StandardForm, g: FloatArray, variables: IntArray) -> FloatArray:
    """Return by how much each of these constraints is violated, or minus its slack."""
    own, lower, upper = g[variables], form.lower[variables], form.upper[variables]
    return np.maximum(np.where(upper == inf, -own, -inf), np.where(lower == -inf, own, -inf))


def relaxed(form: StandardForm, g: FloatArray) -> FloatArray:
    """Return g as if each violated constraint were just met."""
    result = g.copy()
    result[form.constraints[violations(form, g, form.constraints) > 0]] = 0
    return result


def meets_rows(form: StandardForm, g: FloatArray, multipliers: FloatArray, rounding: float) -> bool:
    """Test the constraints of the data's rows, given a bound on the error of g.

    Beside a huge multiplier p is lost in g, and two rows that conflict would both seem to be met.
    """
    rows = form.row_constraints
    worst = float(violations(form, g, rows).max(initial=-inf))
    return worst <= min(
        rounding, LARGEST_VIOLATION * largest(form.p[rows]) - 2 * EPSILON * largest(multipliers)
    )


def relaxed_gap(form: StandardForm, beta: FloatArray, g: FloatArray) -> float:
    """Sum the gap's terms, with each violation priced at its multiplier."""
    met = relaxed(form, g)
    return float(form.term.gap_terms(beta, met).sum()) + dot(np.abs(beta), np.abs(g - met))


def distance_while_violated(form: StandardForm, g: FloatArray, gap: float, dual: float) -> float:
    """Measure progress where P is infinite: the larger of the relative `relaxed_gap` and violation."""
    worst = float(violations(form, g, form.constraints).max()) / (largest(form.p) or largest(g) or 1)
    return max(gap / abs(dual), worst) if dual and worst < _FAR else inf
