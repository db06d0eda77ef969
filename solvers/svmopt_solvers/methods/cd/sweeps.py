"""The compiled sweeps of `cd`."""

from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.rows import (
    LOOK_AHEAD,
    Rows,
    add_row,
    compiled,
    prefetch,
    prefetch_row,
    row_dot,
    shuffle,
)

VARIABLE = np.dtype(
    [(name, np.float64) for name in ("beta", "p", "lower", "upper", "step", "unrest")]
    + [("group", np.uint64)]
)
"""All that a visit needs of a variable, side by side. `unrest` is a fading sum of its recent g²."""

_SHRINK = 0.3
"""A variable that rests at a bound is left out once |g| exceeds this share of the typical violation."""
_NEAR = 2.0
"""A look at all variables brings back those within this multiple of the typical violation."""
_RESTLESS = 2.0
"""A variable is restless if its unrest is this many times the mean of the sweep before."""
_EXTRA_VISITS = 0.3
"""Restless variables get this share of a sweep to themselves, if they are few and hold much unrest."""


class State(NamedTuple):
    variables: np.ndarray[Any, Any]
    w: FloatArray
    multipliers: FloatArray
    excess: FloatArray
    """Each group's Σβ − c."""
    penalty: float
    """σ, which is 0 if there are no groups."""
    active: IntArray
    """The variables that sweeps visit come first."""
    restless: IntArray
    slack: FloatArray
    """How firmly each variable rested at its bound at the last look: |g|, or 0 if it could move."""
    random: IntArray


@compiled
def sweep(
    rows: Rows, state: State, order: IntArray, threshold: float, reach: float, restless_from: float
) -> tuple[int, int, float, float, float, float]:
    """Take one step in each variable of `order`, and move those that stay active to its front.

    Return how many stay, how many went into `state.restless`, the sum of the gap terms as they were met,
    the typical violation, the summed unrest and the restless variables' part of it. A gap term counts
    the room to a bound only up to `reach`, so that it stays finite under a hard margin.
    """
    variables, w, multipliers, excess, penalty, _, restless, _, _ = state
    kept = stirred = moved = 0
    gap = squares = unrest = restless_unrest = 0.0
    for i in range(len(order)):
        if i + 2 * LOOK_AHEAD < len(order):
            prefetch(rows.starts, order[i + 2 * LOOK_AHEAD])
            prefetch(variables, order[i + LOOK_AHEAD])
            prefetch_row(rows, order[i + LOOK_AHEAD])
        t = order[i]
        v = variables[t]
        g = row_dot(rows, t, w) + v.p + multipliers[v.group] + penalty * excess[v.group]
        room = v.beta - v.lower if g > 0 else v.upper - v.beta
        if room > 0:
            new = min(max(v.beta - v.step * g, v.lower), v.upper)
            add_row(rows, t, new - v.beta, w)
            excess[v.group] += new - v.beta
            v.beta = new

            gap += min(room, reach) * abs(g)
            moved, squares = moved + 1, squares + g * g
            if restless_from < inf:
                v.unrest = v.unrest / 2 + g * g
                unrest += v.unrest
                if v.unrest > restless_from:
                    restless[stirred] = t
                    stirred, restless_unrest = stirred + 1, restless_unrest + v.unrest
        elif abs(g) > threshold:
            continue
        order[kept] = t
        kept += 1
    return kept, stirred, gap, sqrt(squares / max(moved, 1)), unrest, restless_unrest


@compiled
def descend(
    rows: Rows, state: State, count: int, goal: float, reach: float, caution: float, most_visits: int
) -> tuple[int, int, float]:
    """Sweep the first `count` active variables until their gap falls to `goal`, or the visits are spent.

    `caution` widens the band of resting variables that stay. Return how many are still active,
    the number of visits and the last gap.
    """
    visits, threshold, restless_from = 0, inf, 1e300
    while True:
        shuffle(state.active[:count], state.random)
        visits += count
        count, stirred, gap, violation, unrest, restless_unrest = sweep(
            rows, state, state.active[:count], threshold, reach, restless_from
        )
        threshold, restless_from = caution * _SHRINK * violation, _RESTLESS * unrest / max(count, 1)
        # Nearly equal rows trade their β back and forth in tiny steps. They are few, so they get more.
        if 0 < stirred < count / 4 and restless_unrest > unrest / 3:
            for _ in range(min(int(_EXTRA_VISITS * count / stirred), 100)):
                sweep(rows, state, state.restless[:stirred], inf, reach, inf)
        for k in range(len(state.excess)):
            state.multipliers[k] += state.penalty * state.excess[k]
            gap += state.penalty * state.excess[k] ** 2
        if gap <= goal or violation == 0 or visits >= most_visits:
            return count, visits, gap


@compiled
def choose_active(rows: Rows, state: State, reach: float, caution: float) -> tuple[int, float, float]:
    """Make active every variable that can move, or nearly. Return their number, the gap and pᵀβ."""
    variables, w, multipliers, excess, penalty, active, _, slack, _ = state
    gap = squares = linear = 0.0
    movable = count = 0
    for t in range(len(variables)):
        v = variables[t]
        g = row_dot(rows, t, w) + v.p + multipliers[v.group] + penalty * excess[v.group]
        below, above = v.beta - v.lower, v.upper - v.beta
        gap += min(below, reach) * max(g, 0.0) + min(above, reach) * max(-g, 0.0)
        rests = ((g > 0) & (below == 0)) | ((g < 0) & (above == 0))
        slack[t] = rests * abs(g)
        movable, squares, linear = movable + 1 - rests, squares + (1 - rests) * g * g, linear + v.p * v.beta
    threshold = caution * _NEAR * sqrt(squares / max(movable, 1))
    for t in range(len(variables)):
        active[count] = t
        count += slack[t] <= threshold
    return count, gap, linear
