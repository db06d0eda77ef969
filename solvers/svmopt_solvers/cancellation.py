"""Telling when Σβφ is nothing beside its terms. Then a ν-machine has w = 0, and a hard margin has no solution."""

import numpy as np

from svmopt_solvers.arrays import EPSILON, FloatArray, dot, largest
from svmopt_solvers.gram.operator import Gram, RowGram
from svmopt_solvers.qp import StandardForm

VANISHING = 1e-7
"""Σβφ counts as 0 below this fraction of Σ|β|‖φ‖. Its square is near the rounding of βᵀGβ."""

_THINNEST_KERNEL_MARGIN = 1e-5
"""Through a kernel, float64 cannot certify a margin that is much less than this fraction of the radius."""


def cancels(gram: Gram, beta: FloatArray, squared_norm: float) -> bool:
    """Whether Σβφ vanishes. A linear kernel is judged column by column, so that their scales play no part."""
    mass = np.abs(beta)
    if not mass.any() or abs(squared_norm) > (VANISHING * dot(mass, gram.lengths)) ** 2:
        return False
    return not gram.linear or bool(
        (np.abs(gram.factor.T @ beta) <= VANISHING * (abs(gram.factor).T @ mass)).all()
    )


def why_inseparable(form: StandardForm, beta: FloatArray, squared_norm: float) -> str | None:
    """Every feasible β bounds a hard margin by ‖Σβφ‖ / Σ|β|. Say so if that leaves no margin to speak of."""
    gram, mass = form.gram, float(np.abs(beta).sum())
    if gram.linear:
        is_proven, fraction = cancels(gram, beta, squared_norm), VANISHING
    else:
        fraction = _THINNEST_KERNEL_MARGIN
        bound = abs(squared_norm) + 4 * EPSILON * dot(np.abs(beta), gram.lengths) ** 2
        is_proven = 0 < bound <= (fraction * mass * largest(gram.lengths)) ** 2 and (
            bound <= (fraction * mass * _radius(form)) ** 2 or _equal_rows_conflict(form)
        )
    return (
        f"the classes are not separable: no margin exceeds {fraction:g} of the data's radius"
        if is_proven
        else None
    )


def _radius(form: StandardForm) -> float:
    """Bound the radius from below. A wide RBF kernel has ‖φ‖ = 1, but all its φ are close together."""
    gram = form.gram
    if len(form.sums) == 0:  # With no bias, the boundary passes through the origin.
        return largest(gram.lengths)
    with_first = gram.block(np.arange(1), np.arange(gram.size))[0]
    return float(np.sqrt(largest(gram.diagonal + gram.diagonal[0] - 2 * with_first))) / 2


def _equal_rows_conflict(form: StandardForm) -> bool:
    if not isinstance(form.gram, RowGram):
        return False
    rows = form.gram.matrix.first_equal_row[form.gram.rows]
    return bool(np.isin(rows[form.upper > 0], rows[form.lower < 0]).any())
