"""Small seeded data sets in the plane. Two classes have the labels −1 and +1."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.datasets import make_circles, make_moons

from svmopt_solvers.runtime.arrays import FloatArray

Labelled = tuple[FloatArray, NDArray[np.int64]]


def clusters(centres: ArrayLike, labels: ArrayLike, each: int, spread: ArrayLike, seed: int) -> Labelled:
    """A normal cloud of `each` rows around every centre."""
    X = np.repeat(np.asarray(centres, dtype=float), each, axis=0)
    return X + np.random.default_rng(seed).normal(scale=np.asarray(spread), size=X.shape), np.repeat(
        labels, each
    )


def overlapping(rows: int = 30, seed: int = 22) -> Labelled:
    """Two classes that no line separates."""
    return clusters([(-0.9, -0.6), (0.9, 0.6)], [-1, 1], rows // 2, 0.85, seed)


def moons(rows: int, noise: float, seed: int = 0) -> Labelled:
    """Two interlocking arcs, one after the other."""
    X, y = make_moons(rows, noise=noise, shuffle=False, random_state=seed)
    return X, 2 * y - 1


def rings() -> Labelled:
    """A disc inside a ring."""
    X, y = make_circles(60, noise=0.1, factor=0.4, random_state=0)
    return X, 2 * y - 1
