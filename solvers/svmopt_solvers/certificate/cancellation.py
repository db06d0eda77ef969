"""Test whether Σβφ is zero to rounding. A ν-machine's w is then 0, and constraints may conflict."""

from math import sqrt

import numpy as np
from scipy import sparse

from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.runtime.arrays import FloatArray, dot, largest

VANISHING = 1e-7
"""Σβφ counts as 0 below this fraction of Σ|β|‖φ‖. Its square is near the rounding of βᵀGβ."""

_MOST_PIECES = 16
"""The features are read in pieces, since their sparse copy takes several times their memory."""


def cancels(gram: Gram, beta: FloatArray, squared_norm: float, fraction: float = VANISHING) -> bool:
    """Test whether Σβφ vanishes: column by column for a linear kernel, so that units play no part."""
    mass, total = np.abs(beta), float(np.abs(beta).sum())
    size = total * largest(gram.lengths) if gram.linear else dot(mass, gram.lengths)
    if total == 0 or sqrt(abs(squared_norm)) > fraction * size:
        return False
    if not gram.linear:
        return True
    features = gram.features
    own = gram.size - gram.further  # The further variables have units of their own.
    terms, counts, logarithms = np.zeros((3, features.shape[1]))
    for rows in np.array_split(
        np.arange(gram.size), min(1 + features.entries // 2**14, _MOST_PIECES, gram.size)
    ):
        Z = abs(sparse.csr_array(features.take(rows).array))
        Z.eliminate_zeros()
        terms += Z.T @ mass[rows]
        Z = Z[rows < own]
        counts += np.bincount(Z.indices, minlength=Z.shape[1])
        logarithms += np.bincount(Z.indices, np.log(Z.data), Z.shape[1])
    # A typical entry is added because β may rest on rows that are empty. The largest could be an outlier.
    typical = np.exp(logarithms / np.maximum(counts, 1)) * (counts > 0)
    terms += mass[:own].sum() * typical
    return bool((np.abs(features.transposed_times(beta)) <= fraction * terms / 2).all())
