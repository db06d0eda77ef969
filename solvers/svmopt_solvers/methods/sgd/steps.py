"""The compiled steps of `sgd`."""

from typing import NamedTuple

import numpy as np

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.rows import (
    LOOK_AHEAD,
    Rows,
    add_row,
    add_scaled_row,
    compiled,
    prefetch,
    prefetch_row,
    row_dot,
)

P, LOWER, UPPER, MEAN = range(4)
"""The columns of `State.terms`, which keeps all that a visit needs of a variable in one cache line."""


class State(NamedTuple):
    terms: FloatArray
    group: IntArray
    shares: FloatArray
    """c_k over the size of group k: each variable's share of the term λᵀc."""
    w: FloatArray
    multipliers: FloatArray
    coefficients: FloatArray
    """Room for one batch's b."""


@compiled
def descend(
    rows: Rows,
    state: State,
    order: IntArray,
    rates: FloatArray,
    multiplier_rate: float,
    mixing: float,
) -> tuple[float, float, float]:
    """Step through the variables of `order`, and move each one's mean coefficient by the share `mixing`.

    `rates` holds η for each column, or one η for all. Return the summed loss, gap terms and (u − l)·|g|,
    each as it was when its variable was visited.
    """
    terms, group, shares, w, multipliers, coefficients = state
    batch_size = len(coefficients)
    # The regulariser touches all of w, so it waits until the rows since its last turn cost as much.
    shrink_after = min(8 + 4 * len(w) * len(terms) // max(len(rows.values), 1), len(order))
    loss = gap = spread = 0.0
    unshrunk = 0
    for first in range(0, len(order), batch_size):
        last = min(first + batch_size, len(order))
        for i in range(first, last):
            if i + 2 * LOOK_AHEAD < len(order):
                prefetch(rows.starts, order[i + 2 * LOOK_AHEAD])
                soon = order[i + LOOK_AHEAD]
                prefetch_row(rows, soon)
                prefetch(terms, 4 * soon)
                prefetch(group, soon)
            t = order[i]
            g = row_dot(rows, t, w) + terms[t, P] + multipliers[group[t]]
            coefficient = terms[t, LOWER] if g > 0 else terms[t, UPPER]
            coefficients[i - first] = coefficient
            terms[t, MEAN] += mixing * (coefficient - terms[t, MEAN])
            loss -= coefficient * g
            gap += (terms[t, MEAN] - coefficient) * g
            spread += (terms[t, UPPER] - terms[t, LOWER]) * abs(g)
        for i in range(first, last):
            t, coefficient = order[i], coefficients[i - first]
            multipliers[group[t]] += multiplier_rate * (coefficient - shares[group[t]])
            if coefficient != 0 and len(rates) == 1:
                add_row(rows, t, rates[0] * coefficient, w)
            elif coefficient != 0:
                add_scaled_row(rows, t, coefficient, rates, w)
        unshrunk += last - first
        if unshrunk >= shrink_after or last == len(order):
            _shrink(w, rates, unshrunk / len(terms))
            unshrunk = 0
    return loss, gap, spread


@compiled
def _shrink(w: FloatArray, rates: FloatArray, share: float) -> None:
    """Take this share of an epoch's step on ½‖w‖², implicitly, so that no η is too long."""
    if len(rates) == 1:
        factor = 1 / (1 + share * rates[0])
        for j in range(len(w)):
            w[j] *= factor
    else:
        for j in range(len(w)):
            w[j] /= 1 + share * rates[j]


@compiled
def add_column_squares(rows: Rows, weights: FloatArray, squares: FloatArray) -> None:
    """Add Σ_t weights_t · φ_tj² to each squares[j]."""
    for t in range(len(weights)):
        start = rows.starts[t]
        for k in range(start, rows.starts[t + 1]):
            squares[k - start if rows.dense else np.uint64(rows.columns[k])] += (
                weights[t] * rows.values[k] ** 2
            )


@compiled
def move_toward(mean: FloatArray, w: FloatArray, share: float) -> None:
    for j in range(len(w)):
        mean[j] += share * (w[j] - mean[j])
