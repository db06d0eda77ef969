"""Measuring how far some variables are from meeting the KKT conditions."""

from typing import NamedTuple

import numpy as np

from svmopt_solvers.runtime.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.jit import jit


class Optimality(NamedTuple):
    multipliers: FloatArray
    """Each group's λ: minus the mean gradient of its free variables. With no groups it is one zero."""
    bound_multipliers: FloatArray
    """|g + λ| for a variable that this reduced gradient holds at a bound, and 0 for any other."""
    violation: float
    """The largest g_j − g_i over pairs where β_i can rise and β_j can fall."""
    gap: float
    """These variables' share of P − D."""
    free: int
    """The number of variables strictly inside their bounds."""
    free_width: float
    """Their Σ(upper − lower), which bounds how fast the gap changes with their gradient."""


def optimality(
    beta: FloatArray, gradient: FloatArray, lower: FloatArray, upper: FloatArray, group: IntArray, groups: int
) -> Optimality:
    multipliers = np.zeros(max(groups, 1)), np.empty(len(beta))
    return Optimality(*multipliers, *_measure(beta, gradient, lower, upper, group, groups, *multipliers))


@jit(error_model="numpy")
def _measure(
    beta: FloatArray,
    gradient: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    group: IntArray,
    groups: int,
    multipliers: FloatArray,
    bound_multipliers: FloatArray,
) -> tuple[float, float, int, float]:
    violation, gap, free, free_width = 0.0, 0.0, 0, 0.0
    for k in range(len(multipliers)):
        low, high = (np.inf, -np.inf) if groups else (0.0, 0.0)
        free_sum, free_count = 0.0, 0
        for t in range(len(beta)):
            rises, falls = (beta[t] < upper[t]) & (group[t] == k), (beta[t] > lower[t]) & (group[t] == k)
            if rises & (gradient[t] < low):
                low = gradient[t]
            if falls & (gradient[t] > high):
                high = gradient[t]
            if rises & falls:
                free_sum, free_count = free_sum + gradient[t], free_count + 1
                free_width += upper[t] - lower[t]
        violation, free = max(violation, high - low), free + free_count
        if groups and free_count:
            multipliers[k] = -free_sum / free_count
        elif groups and (low < np.inf or high > -np.inf):
            multipliers[k] = -high if low == np.inf else -low if high == -np.inf else -(low + high) / 2
    for t in range(len(beta)):
        g = gradient[t] + multipliers[np.uint64(group[t])]
        room_below, room_above = beta[t] - lower[t], upper[t] - beta[t]
        room = room_below if g > 0 else room_above
        bound_multipliers[t] = 0.0 if room > 0 else abs(g)
        gap += room * abs(g) if g != 0 else 0.0
    return violation, gap, free, free_width
