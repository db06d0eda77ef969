"""How far some variables are from optimal."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Survey:
    multipliers: FloatArray
    violation: float
    """The largest g_j − g_i over pairs where β_i may rise and β_j may fall."""
    gap: float
    """These variables' share of P − D."""
    free: int
    resolution: float
    """The error in the gradient that would change the gap noticeably."""
    pressure: FloatArray
    """How hard each variable is pressed against its bound: |g + λ|, or 0 if it is free or wants to leave."""


def survey(
    beta: FloatArray, gradient: FloatArray, lower: FloatArray, upper: FloatArray, group: IntArray, groups: int
) -> Survey:
    multipliers, pressure = np.zeros(max(groups, 1)), np.empty(len(beta))
    violation, gap, free, free_room = _survey(
        beta, gradient, lower, upper, group, groups, multipliers, pressure
    )
    resolution = min(violation, 10 * gap / free_room) if 0 < free_room < np.inf else violation
    return Survey(multipliers, violation, gap, free, resolution, pressure)


@njit(cache=True, nogil=True, error_model="numpy")
def _survey(
    beta: FloatArray,
    gradient: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    group: IntArray,
    groups: int,
    multipliers: FloatArray,
    pressure: FloatArray,
) -> tuple[float, float, int, float]:
    violation, gap, free, free_room = 0.0, 0.0, 0, 0.0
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
                free_room += upper[t] - lower[t]
        violation, free = max(violation, high - low), free + free_count
        if groups and free_count:
            multipliers[k] = -free_sum / free_count
        elif groups and (low < np.inf or high > -np.inf):
            multipliers[k] = -high if low == np.inf else -low if high == -np.inf else -(low + high) / 2
    for t in range(len(beta)):
        g = gradient[t] + multipliers[np.uint64(group[t])]
        room_below, room_above = beta[t] - lower[t], upper[t] - beta[t]
        room = room_below if g > 0 else room_above
        pressure[t] = 0.0 if room > 0 else abs(g)
        gap += room * abs(g) if g != 0 else 0.0
    return violation, gap, free, free_room
