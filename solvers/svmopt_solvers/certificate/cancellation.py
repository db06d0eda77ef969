"""Test whether Σβφ is zero to rounding. A ν-machine's w is then 0, and a hard margin is infeasible."""

from math import sqrt

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.gram.operator import Gram, RowGram
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot, largest

VANISHING = 1e-7
"""Σβφ counts as 0 below this fraction of Σ|β|‖φ‖. Its square is near the rounding of βᵀGβ."""

_THINNEST_KERNEL_MARGIN = 1e-5
"""Through a kernel, float64 cannot certify a margin that is much less than this fraction of the radius."""

_MOST_PIECES = 16
"""The features are read in pieces, since their sparse copy takes several times their memory."""


def cancels(gram: Gram, beta: FloatArray, squared_norm: float) -> bool:
    """Test whether Σβφ vanishes: column by column for a linear kernel, so that units play no part."""
    mass, total = np.abs(beta), float(np.abs(beta).sum())
    size = total * largest(gram.lengths) if gram.linear else dot(mass, gram.lengths)
    if total == 0 or sqrt(abs(squared_norm)) > VANISHING * size:
        return False
    if not gram.linear:
        return True
    features = gram.features
    terms, counts, logarithms = np.zeros((3, features.shape[1]))
    for rows in np.array_split(
        np.arange(gram.size), min(1 + features.entries // 2**14, _MOST_PIECES, gram.size)
    ):
        Z = abs(sparse.csr_array(features.take(rows).array))
        Z.eliminate_zeros()
        terms += Z.T @ mass[rows]
        counts += np.bincount(Z.indices, minlength=Z.shape[1])
        logarithms += np.bincount(Z.indices, np.log(Z.data), Z.shape[1])
    # A typical entry is added because β may rest on rows that are empty. The largest could be an outlier.
    typical = np.exp(logarithms / np.maximum(counts, 1))
    return bool((np.abs(features.transposed_times(beta)) <= VANISHING * (terms + total * typical) / 2).all())


def why_inseparable(form: StandardForm, beta: FloatArray, squared_norm: float) -> str | None:
    """Give the reason if ‖Σβφ‖ / Σ|β|, which bounds a hard margin for any feasible β, is negligible."""
    gram, mass = form.gram, np.abs(beta)
    if gram.linear:
        is_proven, fraction = cancels(gram, beta, squared_norm), VANISHING
    else:
        fraction, size = _THINNEST_KERNEL_MARGIN, dot(mass, gram.lengths)
        bound = sqrt(abs(squared_norm) + 4 * EPSILON * size * size)
        is_proven = bool(mass.any()) and bound <= fraction * size
        is_proven = is_proven and (
            bound <= fraction * mass.sum() * _radius(form) or _equal_rows_conflict(form)
        )
    reason = f"the classes are not separable: no margin exceeds {fraction:g} of the data's radius"
    return reason if is_proven else None


def _radius(form: StandardForm) -> float:
    """Bound the data's radius in feature space from below. A wide RBF kernel's is far below ‖φ‖ = 1."""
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
