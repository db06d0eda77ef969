"""What the bounds lose if K is semidefinite only up to the rounding of its values.

Let G + diag(s) be semidefinite, and let the model be w = Σaφ. At a feasible β = a + δ, the dual value is
at most a constant plus Σ ½·s_t·δ_t² − g_t·δ_t − h_t(β_t). With s = 0 the largest value of that is P.
If h is curved by at least 2s, the maximum rises by at most s·(a − β̂)², where β̂ is the best response.
Otherwise h is replaced by its tangent at a, and each term is largest at an end of its variable's range.
"""

from math import inf

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.gram.convexity import FACTORISED_ROWS, can_factorise, is_definite_with
from svmopt_solvers.runtime.arrays import FloatArray, dot


def hidden_gap(form: StandardForm, point: Point, shift: float, budget: float) -> float:
    """Bound how far a feasible D may exceed the certificate's P, given that K + shift·I is semidefinite.

    If that bound is above `budget`, a factorisation of K may still prove `budget` itself.
    """
    shift *= float(form.gram.row_loads(np.ones(form.size)).max())
    a = point.scale * point.expansion
    g: FloatArray = point.scale * (point.gradient - form.p) + form.p + form.spread(point.multipliers)
    if (form.term.modulus >= 2 * shift).all():
        apart = a - form.term.best_response(g)
        return shift * dot(apart, apart)
    if form.entropy:  # Its tangents are no use, and a need not be in the box.
        return inf

    exact, g = form.term.gap_terms(a, g), form.term.reduced_gradient(a, g)
    reach = _reach(form, a, g, shift)
    below, above = a - np.maximum(form.lower, -reach), np.minimum(form.upper, reach) - a
    if not np.isfinite(below + above).all():
        return inf
    flat = np.minimum(np.maximum(g * below, -g * above), exact)
    curved = np.maximum(g * below + shift * below**2 / 2, -g * above + shift * above**2 / 2)
    costly = curved > flat + budget / (2 * form.size)
    if (excess := float((curved - flat).sum())) <= budget or not form.is_plain:
        return excess

    # A variable that is pressed to its bound bears a large s for nothing. The others share the budget.
    spare = budget / 2 * (costly / np.count_nonzero(costly) + 1 / form.size)
    inverses = np.maximum(below**2 / (flat - g * below + spare), above**2 / (flat + g * above + spare)) / 2
    loads = form.gram.row_loads(inverses)
    # Beyond the size that can be factorised, the rows with the least shift are evidence for the rest.
    rows = np.argsort(-loads)[: min(np.count_nonzero(loads), FACTORISED_ROWS)]
    is_proven = can_factorise(len(rows)) and is_definite_with(form.gram.matrix, rows, 1 / loads[rows])
    return budget if is_proven else excess


def _reach(form: StandardForm, a: FloatArray, g: FloatArray, shift: float) -> float:
    """Bound |β_t| at every feasible point with D > 0, if the model separates the classes.

    Let m be the smallest margin, W = aᵀ(G + shift·I)a, and S = −pᵀβ. By Cauchy and
    Schwarz, βᵀGβ ≥ S²·(m²/W − shift/min p²), and D > 0 needs this to be below 2S.
    """
    if form.margin_signs is None:
        return inf
    margin, unit = 1 + float((form.margin_signs * g / np.abs(form.p)).min()), float(np.abs(form.p).min())
    squared_norm = dot(a, g - form.p) + shift * dot(a, a)
    curvature = margin**2 / squared_norm - shift / unit**2 if margin > 0 and squared_norm > 0 else 0.0
    return 2 / curvature / unit if curvature > 0 else inf
