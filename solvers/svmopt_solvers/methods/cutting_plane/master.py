"""The master problem of the cutting-plane method: a small QP over the weights of the cuts.

    minimise  ½ μᵀKμ + bᵀμ    subject to  μ ≥ 0, and Σμ = 1 unless the margin is hard

One master problem differs from the last by a single cut, so a primal active-set method (Nocedal and
Wright, Numerical Optimization, chapter 16) that starts from the last weights needs only a few solves.
"""

import numpy as np

from svmopt_solvers.arrays import EPSILON, FloatArray

_RIDGE = 4e-15
"""Keeps the equations solvable when the cuts in use are linearly dependent."""
_MOST_ENTRIES = 6
"""Any feasible μ gives a true bound, so a long search is left for the next iteration to go on with."""


def solve_master(K: FloatArray, b: FloatArray, weights: FloatArray, convex: bool) -> FloatArray:
    """Return the best μ, starting from the feasible `weights`. `convex` asks for Σμ = 1."""
    weights = weights.copy()
    used = weights > 0
    for _ in range(_MOST_ENTRIES):
        slopes = K @ weights + b
        slopes -= weights @ slopes if convex else 0.0
        slopes += 4 * EPSILON * (np.abs(K) @ weights + np.abs(b))
        entering = np.where(used, np.inf, slopes).argmin()
        if used[entering] or slopes[entering] >= 0:
            break
        used[entering] = True
        while used.any():
            cuts = np.flatnonzero(used)
            current = weights[cuts]
            step = _newton_step(K[np.ix_(cuts, cuts)], K[cuts] @ weights + b[cuts], convex)
            if (current + step >= 0).all():
                weights[cuts] = current + step
                break
            falling = np.flatnonzero(step < 0)
            lengths = current[falling] / -step[falling]
            weights[cuts] = np.maximum(current + lengths.min() * step, 0)
            leaving = cuts[falling[lengths.argmin()]]
            weights[leaving], used[leaving] = 0.0, False
        if not used[entering]:  # Only rounding can send it straight back out.
            break
    return weights / weights.sum() if convex else weights


def _newton_step(K: FloatArray, slopes: FloatArray, convex: bool) -> FloatArray:
    """Return the step to the lowest point on these cuts alone, with no regard to the signs of μ."""
    size = len(slopes)
    scales = 1 / np.sqrt(np.maximum(np.diagonal(K), 1e-20 * np.abs(slopes).max() + 1e-200))
    system = np.zeros((size + convex, size + convex))
    system[:size, :size] = K * scales * scales[:, None] + _RIDGE * size * np.eye(size)
    right = np.zeros(size + convex)
    right[:size] = -(slopes - convex * slopes[scales.argmax()]) * scales
    if convex:
        system[size, :size] = system[:size, size] = scales / scales.max()
    return np.asarray(np.linalg.solve(system, right)[:size] * scales)
