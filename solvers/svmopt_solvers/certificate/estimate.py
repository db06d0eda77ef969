"""The relative gap of a feasible β whose product Gβ is at hand, without the rest of a certificate."""

from math import inf

import numpy as np

from svmopt_solvers.certificate.constraints import distance_while_violated, relaxed_gap
from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.runtime.arrays import FloatArray, dot


def estimate_gap(form: StandardForm, beta: FloatArray, product: FloatArray) -> float:
    """With w = Σβφ and the best multipliers, P − D is the sum of the term's `gap_terms`.

    While a constraint is violated, it is a guess at the gap that is left once the model is made feasible.
    """
    gradient, squared_norm = product + form.p, dot(beta, product)
    g = gradient + form.spread(best_multipliers(form, gradient))
    dual = -squared_norm / 2 - dot(form.p, beta)
    if not form.is_plain:
        dual -= float(form.term.value(beta).sum())
    gap = float(form.term.gap_terms(beta, g).sum())
    if form.margin_signs is not None:  # A model that separates may be divided by its smallest margin.
        smallest = 1 + float((form.margin_signs * g / np.abs(form.p)).min())
        gap = min(gap, abs(squared_norm / (2 * smallest**2) - dual)) if smallest > 1e-50 else gap
    if gap == inf and len(form.constraints):
        return distance_while_violated(form, g, relaxed_gap(form, beta, g), dual)
    return relative_gap(dual + gap, dual)


def relative_gap(primal: float, dual: float) -> float:
    size = max(abs(primal), abs(dual))
    return inf if size == inf else abs(primal - dual) / size if size else 0.0
