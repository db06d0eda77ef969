"""Projection onto the standard form's feasible set: a box, cut by one plane per group."""

import numpy as np
from numba import njit

from svmopt_solvers.arrays import EPSILON, FloatArray, IntArray
from svmopt_solvers.qp import StandardForm

_ROUNDING = 16 * EPSILON
_DRIFT = 1e-10


def project(form: StandardForm, beta: FloatArray) -> FloatArray:
    """Return the feasible point nearest to β, as a new array."""
    if len(form.sums) == 0:
        return np.clip(beta, form.lower, form.upper)
    result = np.array(beta, dtype=np.float64)
    for members, total in zip(form.members, form.sums, strict=True):
        project_group(result, form.lower, form.upper, members, total)
    return result


def make_feasible(form: StandardForm, beta: FloatArray) -> FloatArray:
    """Project β, but let the free variables alone absorb a drift that is only rounding.

    The nearest point would spread that drift over every variable, and make each row a support vector.
    """
    result = np.clip(beta, form.lower, form.upper)
    for members, total in zip(form.members, form.sums, strict=True):
        excess = _excess(result[members], total)
        if excess <= _ROUNDING:
            continue
        if excess <= _DRIFT:
            moved = members[((result > form.lower) & (result < form.upper))[members]]
            total_moved = total - result[members].sum() + result[moved].sum()
            project_group(result, form.lower, form.upper, moved, total_moved)
        else:
            result[members] = beta[members]
            project_group(result, form.lower, form.upper, members, total)
        if _excess(result[members], total) > _ROUNDING:  # One pass is only as exact as its distance allows.
            project_group(result, form.lower, form.upper, members, total)
    return result


def _excess(values: FloatArray, total: float) -> float:
    return float(abs(values.sum() - total) / max(np.abs(values).sum(), abs(total), 1e-300))


@njit(cache=True, nogil=True)
def project_group(
    beta: FloatArray, lower: FloatArray, upper: FloatArray, members: IntArray, total: float
) -> None:
    """Set β_t to clip(β_t − θ) on `members`, with the θ that makes them sum to `total`.

    The sum is piecewise linear in θ. Each pass solves for θ as if nothing were clipped. Whichever
    side then overshoots its bounds by more is clipped at the root too, so those variables are fixed
    (Kiwiel, J. Optim. Theory Appl. 136, 2008).
    """
    loose = members.copy()
    count = len(loose)
    while count > 0:
        theta = -total
        for t in loose[:count]:
            theta += beta[t]
        theta /= count
        below = above = 0.0
        for t in loose[:count]:
            below += max(lower[t] - (beta[t] - theta), 0.0)
            above += max((beta[t] - theta) - upper[t], 0.0)
        if not (below > above or above > below):
            for t in loose[:count]:
                beta[t] = min(max(beta[t] - theta, lower[t]), upper[t])
            return
        kept = 0
        for t in loose[:count]:
            if below > above and beta[t] - theta < lower[t]:
                beta[t] = lower[t]
                total -= lower[t]
            elif above > below and beta[t] - theta > upper[t]:
                beta[t] = upper[t]
                total -= upper[t]
            else:
                loose[kept] = t
                kept += 1
        count = kept
