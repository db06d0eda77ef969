"""Platt's sigmoids, fitted on cross-validated decision values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmopt.estimators.parts import Machine, Part
from svmopt.estimators.probability import fit_sigmoid
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix, dense
from svmopt_solvers.errors import InputError, UnsupportedError

FOLDS = 5


def row_keys(X: Matrix, seed: int) -> FloatArray:
    """Give each row a number that depends on its values alone: its projection on a random direction."""
    direction = np.random.default_rng(seed).random(X.shape[1])
    return np.asarray(np.einsum("ij,j->i", X, direction) if isinstance(X, np.ndarray) else X @ direction)


def sigmoids(
    part: Part, machine: Machine, keys: FloatArray, refit: Callable[[Part], Machine]
) -> list[tuple[float, float]]:
    """Return A and B for each of the machine's functions."""
    seen = _values(machine, part, part)
    unseen = seen.copy()
    folds = _folds(keys[part.rows], part.y)
    for fold in np.unique(folds[folds >= 0]):
        held = np.flatnonzero(folds == fold)
        try:
            unseen[held] = _values(refit(part.take(np.flatnonzero(folds != fold))), part, part.take(held))
        except UnsupportedError:
            raise
        except InputError:  # A ν that suits all rows may not suit four fifths; the full model stands in.
            continue
    result = []
    for column in range(seen.shape[1]):
        is_positive = part.y == column if seen.shape[1] > 1 else part.y > 0
        A, B = fit_sigmoid(unseen[:, column], is_positive, part.weights)
        if A > 0:  # No skill was found on unseen rows, and a larger f must never mean a smaller probability.
            A, B = fit_sigmoid(np.zeros(len(seen)), is_positive, part.weights)
        result.append((A, B))
    return result


def _folds(keys: FloatArray, y: Any) -> IntArray:
    """Deal each class's rows into folds in the order of their keys.

    The order of the rows then plays no part, and equal rows share a fold, as one row with their weight
    would. A class with a single distinct row is never held out, which −1 marks.
    """
    folds = np.empty(len(y), dtype=np.intp)
    for label in np.unique(y):
        distinct, rank = np.unique(keys[y == label], return_inverse=True)
        folds[y == label] = rank % FOLDS if len(distinct) > 1 else -1
    return folds


def _values(machine: Machine, whole: Part, held: Part) -> FloatArray:
    """Evaluate a machine, whose support lies in `whole`, with a column for each function."""
    matrix = whole.sample.matrix
    if machine.w is not None:
        values = matrix.X[held.sample.rows] @ machine.w.T
        return dense(values) + machine.b
    support = whole.sample.rows[np.searchsorted(whole.rows, machine.support)]
    values = matrix.product(held.sample.rows, support, machine.coefficients)
    return values.reshape(len(held.rows), -1) + machine.b
