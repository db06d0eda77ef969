"""One judge for every solver: the duality gap and KKT residuals, from the data and the point alone.

Any feasible β gives a lower bound D on the optimum, and any model (w, λ) an upper bound P. Everything
is recomputed here in float64; nothing that a solver says about its own accuracy is used.
"""

from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from svmopt_solvers.certificate.cancellation import cancels, why_inseparable
from svmopt_solvers.certificate.primal import (
    best_multipliers,
    gap_terms,
    primal_value,
    widest_margin_multipliers,
)
from svmopt_solvers.forms.projection import make_feasible
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Certificate, Point, Status
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot, largest
from svmopt_solvers.runtime.errors import InputError


@dataclass(frozen=True)
class _Weights:
    """The model's w, and how it stands to Σβφ."""

    vector: FloatArray | None
    scores: FloatArray  # ⟨w, φ_t⟩
    squared_norm: float
    of_beta: FloatArray | None  # Σβφ
    squared_norm_of_beta: float  # βᵀGβ
    score_size: float  # The summed magnitudes of the terms of one score.
    score_noise: float  # The same, summed as independent errors are.

    def squared_distance(self, scale: float) -> float:
        """Return ‖scale·w − Σβφ‖²."""
        if self.vector is None or self.of_beta is None:
            return (scale - 1) ** 2 * abs(self.squared_norm)
        difference = scale * self.vector - self.of_beta
        return dot(difference, difference)


@dataclass(frozen=True)
class _Model:
    """The model scale·w with its multipliers, and P there."""

    scale: float
    multipliers: FloatArray
    g: FloatArray
    primal: float


def certify(form: StandardForm, iterate: Iterate) -> Point:
    if form.hard_margin and iterate.ray is not None and _is_proof(form, iterate.ray):
        iterate = Iterate(iterate.ray)
    returned = _dual_point(form, iterate)
    beta = make_feasible(form, returned)
    w = _weights(form, beta, iterate.w)
    dual = 0.0 - w.squared_norm_of_beta / 2 - dot(form.p, beta)
    if form.d is not None:
        dual -= float(form.term.value(beta).sum())

    # With p = 0, the model w = 0 has P = 0. It is optimal once Σβφ cancels to rounding.
    vanishes = not form.p.any() and cancels(form.gram, beta, w.squared_norm_of_beta)
    model = _model(form, w, 0.0) if vanishes else _best_model(form, beta, w)
    primal = model.primal
    gap = w.squared_distance(model.scale) / 2 + float(gap_terms(form, beta, model.g).sum())

    rounding = _rounding(form, beta, w, model)
    objective, allowance = max(abs(primal), abs(dual)), rounding.allowance
    if vanishes or objective <= rounding.of_linear_terms:
        relative_gap, allowance, objective = 0.0, max(allowance, objective), inf
    elif not isfinite(objective) or primal - dual < -allowance - 8 * EPSILON * objective:
        relative_gap = inf
    else:  # No gap is claimed that is below what float64 can resolve.
        relative_gap = max(gap, rounding.hidden_gap) / objective

    is_unmet = form.hard_margin and primal == inf
    no_margin = why_inseparable(form, beta, w.squared_norm_of_beta) if is_unmet else None
    residuals = _residuals(form, iterate, returned, beta, w, model, objective)
    return Point(
        Certificate(primal, dual, relative_gap, *residuals, allowance, form.gram.matrix.convexity.grounds),
        error=relative_gap,
        beta=beta,
        gradient=w.scores + form.p,
        multipliers=model.multipliers,
        w=None if w.vector is None else model.scale * w.vector,
        scale=model.scale,
        norm=model.scale * sqrt(abs(w.squared_norm)),
        score_rounding=rounding.of_score,
        verdict=(Status.INFEASIBLE, no_margin) if no_margin else None,
        distance=gap / objective if isfinite(relative_gap) else inf,
        resolution=rounding.of_gap / objective,
    )


class _Rounding(NamedTuple):
    of_linear_terms: float
    of_score: float
    """A bound on the error of one g_t."""
    allowance: float
    """A bound on the error of P and of D."""
    hidden_gap: float
    """The gap that the likely errors of the scores, and of the kernel's entries, could hide."""
    of_gap: float
    """The gap that is left at the optimum, where the g of the rows on the margin is only their error."""


def _rounding(form: StandardForm, beta: FloatArray, w: _Weights, model: _Model) -> _Rounding:
    mass, distances = np.abs(beta), np.abs(model.g)
    total, scores, multipliers = float(mass.sum()), largest(w.scores), largest(model.multipliers)
    of_linear_terms = 8 * EPSILON * (dot(mass, np.abs(form.p)) + total * multipliers)
    of_score = 8 * EPSILON * (w.score_size + scores + largest(form.p))
    noise, of_sum = EPSILON * w.score_noise, 8 * EPSILON * (scores + multipliers)
    allowance, hidden_gap = of_linear_terms + 8 * EPSILON * total * w.score_size, noise * total
    room = form.upper - form.lower
    if form.d is not None:
        room = np.minimum(room, np.divide(of_score, form.d, np.full(form.size, inf), where=form.d > 0))
    room[form.constraints] = mass[form.constraints]
    if not form.hard_margin:  # Rounding may tip a row that is on the margin into the loss.
        allowance += of_score * float(room[distances <= of_score].sum())
        if not form.gram.linear:
            hidden_gap += dot(room, np.maximum(noise * form.gram.matrix.entry_rounding / 2 - distances, 0))
    likely = of_sum + 8 * noise
    of_gap = of_sum * total + likely * float(room[distances <= 8 * likely].sum())
    return _Rounding(of_linear_terms, of_score, allowance, hidden_gap, of_gap)


def _dual_point(form: StandardForm, iterate: Iterate) -> FloatArray:
    """Return the solver's β, or else the subgradient coefficients of the loss at its w."""
    if iterate.beta is not None:
        if np.shape(iterate.beta) != (form.size,):
            raise InputError(f"the solver's β has the shape {np.shape(iterate.beta)}, not ({form.size},)")
        return np.asarray(iterate.beta, dtype=np.float64)
    if iterate.w is None or len(form.constraints):
        return np.zeros(form.size)
    gradient = form.gram.features.times(iterate.w) + form.p
    return form.term.best_response(gradient + form.spread(best_multipliers(form, gradient)))


def _weights(form: StandardForm, beta: FloatArray, own_w: FloatArray | None) -> _Weights:
    gram = form.gram
    if gram.linear:  # Never through K, which would square the spread of the columns' scales.
        of_beta = gram.features.transposed_times(beta)
        w = of_beta if own_w is None else np.asarray(own_w, dtype=np.float64)
        if w.shape != of_beta.shape:
            raise InputError(f"the solver's w has the shape {w.shape}, not {of_beta.shape}")
        size = dot(gram.features.magnitudes, np.maximum(np.abs(w), np.abs(of_beta)))
        noise = dot(gram.features.magnitudes, np.abs(w))
        return _Weights(w, gram.features.times(w), dot(w, w), of_beta, dot(of_beta, of_beta), size, noise)
    scores = gram.product(beta)
    quadratic, terms = dot(beta, scores), np.abs(beta) * gram.lengths
    length = float(terms.sum()) / max(float(np.abs(beta).sum()), 1e-300)  # Of a typical support vector.
    size, noise = length * float(terms.sum()) * gram.matrix.entry_rounding, length * sqrt(dot(terms, terms))
    return _Weights(None, scores, quadratic, None, quadratic, size, noise)


def _model(form: StandardForm, w: _Weights, scale: float, multipliers: FloatArray | None = None) -> _Model:
    gradient = scale * w.scores + form.p
    if multipliers is None:
        multipliers = best_multipliers(form, gradient)
    g = gradient + form.spread(multipliers)
    return _Model(scale, multipliers, g, primal_value(form, scale**2 * w.squared_norm, multipliers, g))


def _best_model(form: StandardForm, beta: FloatArray, w: _Weights) -> _Model:
    """Take w with its best λ. If it separates the classes, also try it divided by its smallest margin.

    That makes a hard margin feasible, and spares a soft one the rounding in its loss times a large C.
    """
    model = _model(form, w, 1.0)
    signs = form.margin_signs
    if signs is None or (2 * np.abs(beta) > form.upper - form.lower).any():
        return model
    multipliers = widest_margin_multipliers(form, w.scores + form.p)
    margins = signs * (w.scores + form.spread(multipliers)) - 8 * EPSILON * (
        w.score_noise + largest(w.scores)
    )
    smallest = float((margins / np.abs(form.p)).min())
    if smallest <= 1e-100:
        return model
    rescaled = _model(form, w, 1 / smallest, multipliers / smallest)
    return rescaled if rescaled.primal < model.primal else model


def _is_proof(form: StandardForm, ray: FloatArray) -> bool:
    direction = make_feasible(form, ray)
    return why_inseparable(form, direction, _weights(form, direction, None).squared_norm) is not None


def _residuals(
    form: StandardForm,
    iterate: Iterate,
    returned: FloatArray,
    beta: FloatArray,
    w: _Weights,
    model: _Model,
    objective: float,
) -> tuple[float, float, float, float]:
    """Return stationarity, primal and dual feasibility and complementarity of the point as it was returned.

    Gradients are measured against the largest of their terms, β against its own largest entry,
    and products of the two against the objective.
    """
    moved = largest(returned - beta) > 1e-12 * largest(beta)
    if moved:
        w = _weights(form, returned, iterate.w)
    multipliers = iterate.multipliers
    if multipliers is None and not moved and model.scale == 1:
        multipliers = model.multipliers
    gradient = w.scores + form.p
    multipliers = best_multipliers(form, gradient) if multipliers is None else np.asarray(multipliers)
    g = gradient + form.spread(multipliers)
    if form.d is not None:
        g += form.term.slope(returned)
    s, t = iterate.lower_multipliers, iterate.upper_multipliers
    if s is None or t is None:
        s, t = np.maximum(g, 0), np.maximum(-g, 0)

    if model.scale == 0:  # Where w vanishes its scores do too, and only their terms can be the measure.
        gradient_size = dot(np.abs(returned), form.gram.lengths) * largest(form.gram.lengths)
    else:
        gradient_size = max(largest(w.scores), largest(form.p), largest(multipliers))
    stationarity = max(
        _ratio(sqrt(w.squared_distance(1.0)), sqrt(max(2 * objective, w.squared_norm))),
        _ratio(largest(g - s + t), gradient_size),
    )
    outside = max(float((form.lower - returned).max()), float((returned - form.upper).max()), 0.0)
    primal_feasibility = max(
        _ratio(outside, max(largest(returned), largest(beta))),
        _ratio(
            largest(form.group_sums(returned) - form.sums), float(np.abs(returned).sum()) + largest(form.sums)
        ),
    )
    wrong_sign = max(-float(s.min()), -float(t.min()), 0.0)
    room_below, room_above = returned - form.lower, form.upper - returned
    if not form.is_boxed:
        no_lower, no_upper = np.isinf(room_below), np.isinf(room_above)
        wrong_sign = max(wrong_sign, largest(s[no_lower]), largest(t[no_upper]))
        room_below[no_lower] = room_above[no_upper] = 0
    complementarity = _ratio(max(largest(s * room_below), largest(t * room_above)), objective)
    return stationarity, primal_feasibility, _ratio(wrong_sign, gradient_size), complementarity


def _ratio(size: float, measure: float) -> float:
    if size == 0:
        return 0.0
    return size / measure if measure > 0 and isfinite(size) else inf
