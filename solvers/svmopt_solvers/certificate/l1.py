"""The form and the certificate of the squared hinge under a pure L1 penalty, which has no ½‖w‖².

    P(w, b) = ‖w‖₁ + Σ C_t (1 − y_t·f_t)₊²,        f_t = ⟨w, x_t⟩ + b
    D(β)    = Σ y_t·β_t − β_t² / (4C_t),           y_t·β_t ≥ 0,  Σ β_t = 0,  ‖Xᵀβ‖∞ ≤ 1

At the best b, minus the loss's derivative β̂ = 2C·y·(1 − y·f)₊ adds up to 0. Scaled until ‖Xᵀβ‖∞ ≤ 1 it is
feasible, and P − D = Σ_j (|w_j| − w_j·(Xᵀβ)_j) + Σ_t (β_t − β̂_t)² / (4C_t), where no term is negative.
"""

from dataclasses import dataclass
from math import inf, isfinite, sqrt

import numpy as np

from svmopt_solvers.forms.results import Certificate, Point
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.gram.convexity import Convexity
from svmopt_solvers.gram.features import Features
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot, largest


@dataclass(frozen=True, eq=False)
class L1Form:
    features: Features
    y: FloatArray
    """±1."""
    C: FloatArray
    """Each row's cost."""
    has_bias: bool

    @property
    def size(self) -> int:
        return len(self.y)

    def loss(self, f: FloatArray) -> float:
        return dot(self.C, np.maximum(1 - self.y * f, 0) ** 2)

    def dual_point(self, f: FloatArray) -> FloatArray:
        """Return β̂, which is minus the derivative of each row's loss."""
        return np.asarray(2 * self.C * self.y * np.maximum(1 - self.y * f, 0))

    def best_bias(self, scores: FloatArray) -> float:
        """Return the b that minimises the loss at f = scores + b. It is the root of Σβ̂."""
        if not self.has_bias:
            return 0.0
        from scipy.optimize import brentq

        kinks = self.y - scores
        low, high = kinks.min(), kinks.max()
        reach = 1 + high - low
        return float(
            brentq(
                lambda b: self.dual_point(scores + b).sum(),
                low - reach,
                high + reach,
                xtol=EPSILON,
                maxiter=2000,
            )
        )


def certify(form: L1Form, iterate: Iterate) -> Point:
    """Certify an iterate's w, with the best bias for it."""
    features = form.features
    w = np.zeros(features.shape[1]) if iterate.w is None else np.array(iterate.w, dtype=np.float64)
    scores = features.times(w)
    b = form.best_bias(scores)
    derivative = form.dual_point(scores + b)
    balanced = _balanced(derivative) if form.has_bias else derivative
    correlations = features.transposed_times(balanced)
    excess = max(largest(correlations), 1.0)
    beta = balanced / excess

    penalty, mass = float(np.abs(w).sum()), float(np.abs(beta).sum())
    primal = penalty + form.loss(scores + b)
    dual = mass - dot(beta, beta / form.C) / 4
    in_w = float((np.abs(w) - w * correlations / excess).sum())
    in_rows = dot(beta - derivative, (beta - derivative) / form.C) / 4
    rounding = EPSILON * (mass * (dot(features.magnitudes, np.abs(w)) + abs(b)) + primal)
    allowance = 8 * rounding
    is_sound = isfinite(primal) and primal - dual >= -allowance
    relative_gap = max(in_w + in_rows, rounding) / primal if is_sound else inf

    # β is feasible by construction, and β̂ vanishes beyond the margin.
    stationarity = largest((correlations - np.sign(w))[w != 0])
    imbalance = abs(float(derivative.sum())) / max(mass, 1e-300) if form.has_bias else 0.0
    residuals = stationarity, imbalance, excess - 1, max(in_w, 0.0) / primal
    return Point(
        Certificate(primal, dual, relative_gap, *residuals, allowance, Convexity.BY_CONSTRUCTION),
        relative_gap,
        beta,
        gradient=scores,
        multipliers=np.array([b]),
        w=w,
        norm=sqrt(dot(w, w)),
        distance=relative_gap,
        resolution=2 * rounding / primal,
    )


def _balanced(beta: FloatArray) -> FloatArray:
    """Shrink the heavier class's entries until Σβ = 0."""
    up, down = np.maximum(beta, 0), np.minimum(beta, 0)
    above, below = float(up.sum()), -float(down.sum())
    return np.asarray(up * (below / above) + down if above > below else up + down * (above / (below or 1)))
