"""How much of the objective the model accounts for. The rest is a constant that no model can change."""

import numpy as np

from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.runtime.arrays import dot, largest

_LEAST_CAP = 100
"""The gain may always count for this multiple of ½‖w‖²."""


def model_gain(form: StandardForm, point: Point) -> float:
    """Return what the model has gained over one that knows nothing of the rows.

    That is P at the best constant model, less D. It is summed from terms that are never negative, since
    the two may agree to many digits.

    Where Σβ = c is not 0, as with one class, the model that knows nothing has equal β. Its D is lower by at
    least the gradient times the step to it. That is 0 under a narrow kernel, although the model does tell the
    rows from other points. So ½‖w‖² is a floor, as far as the φ in w point in different directions.

    Under a huge C the loss may be settled by a few rows, and the rest of the model by ½‖w‖² alone. So the
    gain counts for at most ½‖w‖² times the number of rows that carry the loss, Σ|β| / max|β|.
    """
    beta, regulariser, total = point.beta, point.norm**2 / 2, float(form.sums.sum())
    if total == 0:
        g = form.p + form.spread(best_multipliers(form, form.p))
        gain = regulariser + float(form.term.gap_terms(beta, g).sum())
        if gain == np.inf:  # No constant model meets the constraints.
            return regulariser
        if not len(form.sums) and isinstance(form.gram, RowGram):
            gain = min(gain, _gain_over_level(form, point))
    else:
        box = (form.upper - form.lower if form.is_boxed else 1.0) * (form.group < len(form.sums))
        to_equal = box * (total / float(box.sum())) - beta
        if_aligned = total * dot(beta, form.gram.diagonal) / 2
        narrowness = 1 - regulariser / if_aligned if if_aligned > 0 else 0.0
        gain = max(
            dot(form.term.reduced_gradient(beta, point.gradient), to_equal), narrowness**2 * regulariser
        )
    mass = np.abs(beta[: form.size - form.gram.further])
    return min(gain, max(float(mass.sum()) / (largest(mass) or 1), _LEAST_CAP) * regulariser)


def _gain_over_level(form: StandardForm, point: Point) -> float:
    """With no bias, w can still make a constant, from an offset column or a wide kernel. That is no gain."""
    own = slice(form.size - form.gram.further)
    scores, g = (point.gradient - form.p)[own], point.gradient.copy()
    g[own] = form.p[own] + scores.mean()
    varying = float(scores.var()) * len(scores) / (dot(scores, scores) or 1)
    return varying * point.norm**2 / 2 + float(form.term.gap_terms(point.beta, g).sum())
