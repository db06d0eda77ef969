"""A Newton step on the free variables, for problems where pair steps zigzag (as at a large C).

It takes the same path as the exact finish, but never factors twice. That is quicker and less exact, which
suits a step that further pair steps will follow.
"""

import numpy as np
from scipy.linalg import lapack

from svmopt_solvers.arrays import FloatArray, IntArray, dot
from svmopt_solvers.forms.projection import add_evenly
from svmopt_solvers.runtime.machine import serial_blas

_RIDGE = 1e-11


def descend_on_face(
    G: FloatArray,
    g: FloatArray,
    beta: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    group: IntArray | None,
) -> FloatArray:
    """Minimise over these variables, keeping their group sums and fixing each one that meets a bound.

    With H = G⁻¹ the unconstrained step is d = −Hg. Imposing aᵀd = 0 turns it into d − h·(aᵀd)/(aᵀh) with
    h = Ha, and H into H − hhᵀ/(aᵀh). So one factorisation serves for the group sums and then for every
    bound on the way (Nocedal and Wright, Numerical Optimization, chapter 16). A small ridge makes G
    invertible. If rounding spoils the descent, β comes back unchanged.
    """
    groups = [] if group is None else [np.flatnonzero(group == k) for k in np.unique(group)]
    with serial_blas, np.errstate(all="ignore"):
        H = _inverse(G)
        if H is None:
            return beta
        new, direction = beta.copy(), -H @ g
        corrections, count = np.empty((len(g) + 2, len(g))), 0  # H now is H − Σ ccᵀ over these rows.
        is_loose = np.ones(len(g), dtype=bool)

        def hold_sum(members: IntArray) -> bool:
            nonlocal count, direction
            h = H[members].sum(axis=0) - corrections[:count, members].sum(axis=1) @ corrections[:count]
            pivot = h[members].sum()
            if not pivot > 0:
                return False
            direction -= h * (direction[members].sum() / pivot)
            corrections[count], count = h / np.sqrt(pivot), count + 1
            return True

        is_sound = all(hold_sum(members) for members in groups)
        while is_sound and count < len(g):
            direction *= is_loose
            bound = np.where(direction > 0, upper, lower)
            reach = np.where(direction != 0, (bound - new) / direction, np.inf)
            t = reach.argmin()
            new += min(reach[t], 1.0) * direction
            if not reach[t] < 1:
                break
            new[t], is_loose[t] = bound[t], False
            direction *= 1 - reach[t]
            is_sound = hold_sum(np.array([t]))

        np.clip(new, lower, upper, out=new)
        for members in groups:  # Restore each sum to rounding, with the loose variables if there are any.
            add_evenly(new, lower, upper, members[is_loose[members]], (beta - new)[members].sum())
            if not abs((beta - new)[members].sum()) <= 1e-13 * np.abs(beta[members]).sum():
                return beta
        step = new - beta
        return new if dot(step, g + G @ step / 2) < 0 else beta


def _inverse(G: FloatArray) -> FloatArray | None:
    ridged = G.T.copy(order="F")
    ridged[np.diag_indices(len(G))] *= 1 + _RIDGE
    ridged[np.diag_indices(len(G))] += _RIDGE * np.median(np.diagonal(G))
    factor, failure = lapack.dpotrf(ridged, lower=1, overwrite_a=1)
    if failure:
        return None
    triangle, _ = lapack.dpotri(factor, lower=1, overwrite_c=1)
    inverse: FloatArray = np.ascontiguousarray(triangle + triangle.T)
    inverse[np.diag_indices(len(G))] /= 2
    return inverse
