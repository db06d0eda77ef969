"""Proofs that a general QP has no optimum: multipliers that show it infeasible, or a direction of descent."""

from collections.abc import Iterator
from math import inf

import numpy as np

from svmopt_solvers.certificate.general.residuals import ROUNDING, Magnitudes
from svmopt_solvers.runtime.arrays import FloatArray, dot, largest

_LEAK = 1e-13
"""A ray must be exact for matrices whose entries are within this share of A's and P's."""
_MARGIN = 16
"""What it shows must exceed its own inexactness by this factor."""
_FARTHEST = 100.0
"""On an open side that inexactness is charged over x's size, up to this multiple of the data's scale."""


def is_infeasible(sizes: Magnitudes, ray: FloatArray, length: float) -> bool:
    """Test Farkas's condition: yᵀ(Ax − b) > 0 for every x in the box. `length` is a size for x."""
    b = sizes.qp.b
    for y in _without_noise(ray):
        v, terms = sizes.At @ y, sizes.abs_At @ np.abs(y)
        is_open = ~np.where(v > 0, sizes.has_lower, sizes.has_upper) & (v != 0)
        bound = np.where(v > 0, sizes.finite_lower, sizes.finite_upper)
        leak = _share(v * is_open, terms)
        doubt = ROUNDING * dot(terms, np.abs(bound)) + _MARGIN * max(leak, ROUNDING) * dot(
            np.abs(b), np.abs(y)
        )
        doubt += _MARGIN * min(length, _FARTHEST) * float((np.abs(v) + ROUNDING * terms)[is_open].sum())
        if leak <= _LEAK and dot(v, bound) - dot(b, y) > doubt:
            return True
    return False


def is_descent(sizes: Magnitudes, ray: FloatArray) -> bool:
    """Test whether Pd = 0, Ad = 0 and qᵀd < 0, for the part d of the ray that no bound stops."""
    qp = sizes.qp
    for d in _without_noise(np.where(np.where(ray > 0, sizes.has_upper, sizes.has_lower), 0.0, ray)):
        size = np.abs(d)
        Pd, P_terms = qp.P @ d, sizes.abs_P @ size
        leak = max(_share(qp.A @ d, sizes.abs_A @ size), _share(Pd, P_terms))
        is_flat = leak <= _LEAK and dot(d, Pd) <= ROUNDING * dot(size, P_terms)
        if is_flat and -dot(qp.q, d) > _MARGIN * max(leak, ROUNDING) * dot(np.abs(qp.q), size):
            return True
    return False


def _share(sums: FloatArray, terms: FloatArray) -> float:
    return largest(sums / np.where(terms, terms, 1))


def _without_noise(ray: FloatArray) -> Iterator[FloatArray]:
    """Yield the ray with ever more of its small entries set to 0. Any of them that passes is a proof."""
    if 0 < largest(ray) < inf:
        unit = ray / largest(ray)
        for noise in (0, 1e-14, 1e-12, 1e-9, 1e-6, 1e-3):
            yield np.where(np.abs(unit) > noise, unit, 0.0)
