"""Lanczos's method for the extreme eigenvalues of a symmetric operator."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigh_tridiagonal

from svmopt_solvers.runtime.arrays import FloatArray, dot, largest


def ritz_values(
    product: Callable[[FloatArray], FloatArray], size: int, most_steps: int
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """After each product, yield the Ritz values in rising order, and how far each may be from an eigenvalue.

    They lie inside the spectrum, and the outermost approach its ends. The start is random but fixed.
    """
    v = np.random.default_rng(0).standard_normal(size)
    length = np.sqrt(dot(v, v))
    room = np.empty((min(most_steps, size), size))
    diagonal: list[float] = []
    beside: list[float] = []
    for step in range(len(room)):
        room[step], basis = v / length, room[: step + 1]
        v = np.array(product(basis[-1]))
        diagonal.append(dot(basis[-1], v))
        for earlier in (basis[-2:], basis):  # Rounding would bring back the directions already found.
            v -= (earlier @ v) @ earlier
        length = np.sqrt(dot(v, v))
        values, vectors = eigh_tridiagonal(diagonal, beside)
        yield values, length * np.abs(vectors[-1])
        if length <= 1e-14 * largest(values):
            return
        beside.append(length)
