"""Hyperplanes for the recursive perceptron, found by linear programming."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from svmopt.baselines.base import with_bias
from svmopt_solvers.runtime.arrays import FloatArray

_SAMPLE = 400
_RANDOM_DIRECTIONS = 32
_RESOLUTION = 1e-12


def separate(X: FloatArray, signs: FloatArray) -> FloatArray | None:
    """The (w, b) of least ‖w‖₁ with sign·(w·x + b) ≥ 1 on every row, or None if there is none."""
    signed = signs[:, None] * with_bias(X)
    # Few rows decide the answer, so start with some and add those that are on the wrong side.
    rows = np.arange(0, len(X), len(X) // _SAMPLE + 1)
    while (plane := _least_plane(signed[rows], np.zeros(len(rows), dtype=bool))) is not None:
        margins = signed @ plane
        if margins.min() > 0.5:
            return plane
        wrong = np.setdiff1d(np.flatnonzero(margins <= 0.5), rows)
        if not len(wrong):
            break
        rows = np.concatenate([rows, wrong[np.argsort(margins[wrong])[:_SAMPLE]]])
    return None


def largest_cut(X: FloatArray, signs: FloatArray, random: np.random.RandomState) -> FloatArray | None:
    """A (w, b) whose positive side holds rows of only one class, as many as could be found.

    Along almost any direction one row lies furthest out, so there is always a cut, unless that row
    equals one of the other class up to rounding. The largest cut is NP-hard to find: the candidates
    are each class's best attempt to stay clear of the other, and some random directions.
    """
    directions = list(random.normal(size=(_RANDOM_DIRECTIONS, X.shape[1])))
    sample = random.permutation(len(X))[:_SAMPLE]
    for sign in (1, -1):
        signed = sign * signs[sample, None] * with_bias(X[sample])
        plane = _least_plane(signed, may_miss=signs[sample] == sign)
        directions += [] if plane is None else [plane[:-1]]
    best, most = None, 0
    for w in directions:
        heights = X @ w
        own = signs == signs[heights.argmax()]
        rival = heights[~own].max()
        beyond = heights[heights > rival + _RESOLUTION * np.abs(heights).max()]
        if len(beyond) > most:
            best, most = np.append(w, -(rival + beyond.min()) / 2), len(beyond)
    return best


def thin_slab(X: FloatArray, random: np.random.RandomState) -> tuple[FloatArray, FloatArray] | None:
    """Two parallel planes with only the last row between them, or None if it equals another row."""
    directions = random.normal(size=(_RANDOM_DIRECTIONS, X.shape[1]))
    heights = directions @ X.T
    clearance = np.abs(heights[:, :-1] - heights[:, -1:]).min(axis=1)
    k = clearance.argmax()
    if clearance[k] <= _RESOLUTION * np.abs(heights[k]).max():
        return None
    w, middle, half = directions[k], heights[k, -1], clearance[k] / 2
    return np.append(w, half - middle), np.append(w, -half - middle)


def _least_plane(signed: FloatArray, may_miss: NDArray[np.bool_]) -> FloatArray | None:
    """Minimise ‖w‖₁ + Σ slack with `signed`·(w, b) + slack ≥ 1. Only rows that may miss have slack."""
    width = signed.shape[1]
    slack = sparse.eye_array(len(signed), format="csc")[:, may_miss]
    length = np.append(np.ones(width - 1), 0.0)
    result = linprog(
        np.concatenate([length, length, np.ones(slack.shape[1])]),
        A_ub=-sparse.hstack([sparse.csc_array(signed), sparse.csc_array(-signed), slack]),
        b_ub=-np.ones(len(signed)),
    )
    return np.asarray(result.x[:width] - result.x[width : 2 * width]) if result.success else None
