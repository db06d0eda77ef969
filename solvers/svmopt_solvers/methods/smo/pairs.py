"""The heart of SMO: two-variable steps inside one block, whose part of G is in memory.

A step raises β_i and lowers β_j by the same δ, so their group's sum stays put. The objective changes by
δ·(g_i − g_j) + ½δ²·(G_ii + G_jj − 2G_ij), so a pair helps if g_i < g_j, and the best δ is the minimum
of that parabola, clipped to the box. At the optimum no such pair is left: every variable that may rise
has a gradient at least as high as every one that may fall.

Platt, Advances in Kernel Methods, 1999; Keerthi et al., Neural Computation 13, 2001;
Fan, Chen and Lin, JMLR 6, 2005.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.lanes import (
    LANE_BYTES,
    Lanes,
    filled,
    highest,
    if_greater,
    lane_numbers,
    load,
    maximum,
    store,
)

SECOND_ORDER, MAX_VIOLATION, PLATT, RANDOM = range(4)

# The places in `memory`, which is what the rules remember from one call to the next.
CURSOR, ONLY_FREE, SWEEP_STEPS, RANDOM_STATE, LAST_I, LAST_J, TURN = range(7)


class Block(NamedTuple):
    """A subproblem whose size is a whole number of lanes. G and g share one precision; β is float64."""

    G: FloatArray
    g: FloatArray
    """The gradient, in multiples of `unit`."""
    unit: float
    beta: FloatArray
    lower: FloatArray
    upper: FloatArray
    group: IntArray


@njit(cache=True, nogil=True, error_model="numpy")
def take_steps(
    block: Block, groups: int, rule: int, relaxation: float, target: float, most_steps: int, memory: IntArray
) -> int:
    """Step until no pair's gradients differ by more than `target`. Return the number of steps.

    Each step goes `relaxation` times the way to its parabola's minimum. Any factor below 2 still descends.
    """
    G, g, unit, beta, lower, upper, group = block
    # A mask is 0 where a variable of that group may move that way, and −∞ elsewhere.
    may_rise, may_fall = np.empty((groups, len(g)), g.dtype), np.empty((groups, len(g)), g.dtype)
    diagonal = np.empty(len(g), g.dtype)
    for t in range(len(g)):
        diagonal[t] = G[t, t]
        for k in range(groups):
            may_rise[k, t] = 0 if group[t] == k and beta[t] < upper[t] else -np.inf
            may_fall[k, t] = 0 if group[t] == k and beta[t] > lower[t] else -np.inf

    steps = settled_groups = i = j = 0
    pending = 0.0  # The last step's δ / unit. It reaches g in the pass that looks for the next pair.
    while True:
        k = memory[TURN] + 1 if memory[TURN] + 1 < groups else 0
        i, low, high = _update_and_look(G, g, i, j, pending, may_rise, may_fall, k)
        if steps >= most_steps or settled_groups == groups:
            return steps
        memory[TURN], pending = k, 0.0
        if not high - low > target:
            settled_groups += 1
            continue
        if rule == SECOND_ORDER:
            j = _best_partner(G, diagonal, g, may_fall, k, i)
        else:
            i, j = _simple_pair(rule, g, may_rise[k], may_fall[k], i, high, target, memory)

        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * G[i, j]
        flat = 1e-14 * (abs(diagonal[i]) + abs(diagonal[j])) + 1e-200  # Equal rows, or an indefinite G.
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        delta = min(relaxation * unit * (g[j] - g[i]) / max(curvature, flat), room_i, room_j)
        beta[i] = upper[i] if delta == room_i else beta[i] + delta
        beta[j] = lower[j] if delta == room_j else beta[j] - delta
        pending = delta / unit

        for t in (i, j):
            may_rise[k, t] = 0 if beta[t] < upper[t] else -np.inf
            may_fall[k, t] = 0 if beta[t] > lower[t] else -np.inf
        memory[LAST_I], memory[LAST_J] = i, j
        steps, settled_groups = steps + 1, 0


@njit(inline="always")
def _update_and_look(
    G: FloatArray,
    g: FloatArray,
    i: int,
    j: int,
    step: float,
    may_rise: FloatArray,
    may_fall: FloatArray,
    k: int,
) -> tuple[int, float, float]:
    """Add step·(G_i − G_j) to g.

    Then, of group k, return the variable that most wants to rise, its g, and the highest g that may fall.
    """
    best = top = filled(load(g, 0), -np.inf)
    found_at = filled(best, 0)
    for t in range(0, len(g), LANE_BYTES // g.itemsize):
        new = load(g, t) + step * (load(G, i * len(g) + t) - load(G, j * len(g) + t))
        store(g, t, new)
        wish = load(may_rise, k * len(g) + t) - new
        found_at, best = if_greater(wish, best, t, found_at), maximum(wish, best)
        top = maximum(load(may_fall, k * len(g) + t) + new, top)
    return _position(best, found_at), -highest(best), highest(top)


@njit(inline="always")
def _best_partner(
    G: FloatArray, diagonal: FloatArray, g: FloatArray, may_fall: FloatArray, k: int, i: int
) -> int:
    """Find the j whose unclipped step with i gains most: the largest (g_j − g_i)² / curvature."""
    best = found_at = filled(load(g, 0), 0)
    g_i, G_ii = g[i], diagonal[i]
    flat = 1e-7 * abs(G_ii) + 1e-30
    for t in range(0, len(g), LANE_BYTES // g.itemsize):
        slope = maximum(load(g, t) + load(may_fall, k * len(g) + t) - g_i, 0)
        curvature = maximum(load(diagonal, t) + G_ii - 2 * load(G, i * len(g) + t), flat)
        gain = slope * slope / curvature
        found_at, best = if_greater(gain, best, t, found_at), maximum(gain, best)
    return int(_position(best, found_at))


@njit(inline="always")
def _position(best: Lanes, found_at: Lanes) -> int:
    """Given each lane's best value and the offset at which it saw it, return where the best of all is."""
    return int(highest(if_greater(highest(best), best, 0, found_at + lane_numbers(best))))


@njit(cache=True, nogil=True)
def _simple_pair(
    rule: int,
    g: FloatArray,
    may_rise: FloatArray,
    may_fall: FloatArray,
    i: int,
    high: float,
    target: float,
    memory: IntArray,
) -> tuple[int, int]:
    """Choose by a first-order rule. Each falls back on the maximal violating pair."""
    size, j = len(g), 0
    while g[j] + may_fall[j] < high:
        j += 1
    if rule == PLATT:
        # Sweep over all variables, then over the free ones until none of those moves, and so on.
        for _ in range(3 * size):
            t = memory[CURSOR] = memory[CURSOR] + 1 if memory[CURSOR] + 1 < size else 0
            if t == 0:
                memory[ONLY_FREE] = memory[ONLY_FREE] == 0 or memory[SWEEP_STEPS] > 0
                memory[SWEEP_STEPS] = 0
            if memory[ONLY_FREE] and may_rise[t] + may_fall[t] < 0:
                continue
            as_riser, as_faller = g[j] - g[t] + may_rise[t], g[t] - g[i] + may_fall[t]
            if max(as_riser, as_faller) > target:
                memory[SWEEP_STEPS] += 1
                return (t, j) if as_riser > as_faller else (i, t)
    if rule == RANDOM:
        for _ in range(size):
            # Knuth's 64-bit linear congruential generator, of which the high bits are the good ones.
            state = memory[RANDOM_STATE] = memory[RANDOM_STATE] * 6364136223846793005 + 1442695040888963407
            a, b = (state >> 44 & 0xFFFFF) * size >> 20, (state >> 24 & 0xFFFFF) * size >> 20
            if g[b] + may_fall[b] - g[a] + may_rise[a] > target:
                return a, b
    return i, j
