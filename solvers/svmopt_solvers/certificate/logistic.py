"""Kernel logistic regression's form and certificate. It is no QP, but it has a duality gap like one.

    P(w, b) = ½‖w‖² + Σ C_t log(1 + exp(−y_t·f_t)),            f_t = ⟨w, φ_t⟩ + b
    D(β)    = −½ βᵀGβ + Σ C_t H(y_t·β_t / C_t),                0 ≤ y_t·β_t ≤ C_t,  Σ β_t = 0

H is the binary entropy. Every w has a best b, and there β̂ = C·y·σ(−y·f) is feasible. The gap between
them is P − D = ½‖w − Σβ̂φ‖², half the squared length of P's gradient.
"""

from dataclasses import dataclass
from math import inf, isfinite, log, sqrt

import numpy as np
from scipy.special import entr, expit

from svmopt_solvers.forms.results import Certificate, Point
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot


@dataclass(frozen=True, eq=False)
class LogisticForm:
    gram: Gram
    y: FloatArray
    """±1."""
    C: FloatArray
    """Each row's cost."""

    @property
    def size(self) -> int:
        return self.gram.size

    def loss(self, f: FloatArray) -> float:
        return dot(self.C, np.logaddexp(0, -self.y * f))

    def dual_point(self, f: FloatArray) -> FloatArray:
        """Return β̂, which is minus the derivative of each row's loss."""
        return np.asarray(self.C * self.y * expit(-self.y * f))

    def curvature(self, f: FloatArray) -> FloatArray:
        """Return the second derivative of each row's loss."""
        return np.asarray(self.C * expit(f) * expit(-f))

    def best_bias(self, scores: FloatArray) -> float:
        """Return the b that minimises the loss at f = scores + b. It is the root of Σβ̂."""
        from scipy.optimize import brentq

        reach = 1 + abs(log(self.C[self.y > 0].sum()) - log(self.C[self.y < 0].sum()))
        reach += 4 * EPSILON * np.abs(scores).max()
        low, high = -scores.max() - reach, -scores.min() + reach
        root = brentq(lambda b: self.dual_point(scores + b).sum(), low, high, xtol=EPSILON, maxiter=2000)
        return float(root)


@dataclass(frozen=True)
class LogisticPoint(Point):
    """`beta` is the feasible β̂, and `gradient` holds the scores ⟨w, φ⟩."""

    coefficients: FloatArray | None = None
    """With a nonlinear kernel, the model is w = Σ coefficients·φ. They equal β̂ at the optimum."""


def certify(form: LogisticForm, iterate: Iterate) -> LogisticPoint:
    """Certify the model of an iterate: its own w if the kernel is linear, or else Σβφ for any β."""
    gram = form.gram
    given = np.zeros(form.size) if iterate.beta is None else np.array(iterate.beta, dtype=np.float64)
    w = None
    if gram.linear:
        w = (
            gram.features.transposed_times(given)
            if iterate.w is None
            else np.array(iterate.w, dtype=np.float64)
        )
    scores = gram.product(given) if w is None else gram.features.times(w)
    b = form.best_bias(scores)
    beta = form.dual_point(scores + b)

    if w is None:
        to_beta = gram.product(beta - given)
        squared_norm, distance = dot(given, scores), abs(dot(beta - given, to_beta))
        norm_of_beta = dot(beta, scores + to_beta)
        terms = np.abs(given) * gram.lengths
        score_size = float(terms.sum() * gram.lengths.max()) * gram.matrix.entry_rounding
        score_noise = sqrt(dot(terms, terms)) * float(gram.lengths.mean())
    else:
        of_beta = gram.features.transposed_times(beta)
        squared_norm, distance, norm_of_beta = dot(w, w), dot(w - of_beta, w - of_beta), dot(of_beta, of_beta)
        score_size = score_noise = dot(gram.features.magnitudes, np.abs(w))

    share, mass = np.abs(beta) / form.C, float(np.abs(beta).sum())
    entropy = entr(share) - (1 - share) * np.log1p(-np.minimum(share, 1 - EPSILON))
    primal = squared_norm / 2 + form.loss(scores + b)
    dual = dot(form.C, entropy) - norm_of_beta / 2
    imbalance = abs(float(beta.sum()))
    allowance = 8 * EPSILON * (mass * (score_size + abs(b)) + abs(primal)) + abs(b) * imbalance
    objective = max(abs(primal), abs(dual))
    rounding = EPSILON * (mass * score_noise + objective)
    gap = max(distance / 2 + abs(b) * imbalance, rounding)
    relative_gap = gap / objective if isfinite(objective) and primal - dual >= -allowance else inf

    stationarity = sqrt(distance / max(2 * objective, squared_norm))
    # β̂ is inside its box and has no bound multipliers, so two of the residuals are 0 by construction.
    residuals = stationarity, imbalance / max(mass, 1e-300), 0.0, 0.0
    certificate = Certificate(
        primal, dual, relative_gap, *residuals, allowance, gram.matrix.convexity.grounds
    )
    return LogisticPoint(
        certificate,
        relative_gap,
        beta,
        gradient=scores,
        multipliers=np.array([b]),
        w=w,
        norm=sqrt(abs(squared_norm)),
        distance=relative_gap,
        resolution=2 * rounding / objective,
        coefficients=given if w is None else None,
    )
