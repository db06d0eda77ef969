"""Lanczos's method for the extreme eigenvalues of a symmetric operator."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigh_tridiagonal

from svmopt_solvers.arrays import FloatArray, dot, largest


def ritz_values(
    product: Callable[[FloatArray], FloatArray], size: int
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """After each product, yield the Ritz values in rising order, and how far each may be from an eigenvalue.

    They lie inside the spectrum, and the outermost approach its ends. The start is random but fixed.
    """
    v = np.random.default_rng(0).standard_normal(size)
    length = np.sqrt(dot(v, v))
    basis: list[FloatArray] = []
    diagonal: list[float] = []
    beside: list[float] = []
    while True:
        basis.append(v / length)
        v = np.array(product(basis[-1]))
        diagonal.append(dot(basis[-1], v))
        for earlier in (*basis[-2:], *basis):  # Rounding would bring back the directions already found.
            v -= dot(earlier, v) * earlier
        length = np.sqrt(dot(v, v))
        values, vectors = eigh_tridiagonal(diagonal, beside)
        yield values, length * np.abs(vectors[-1])
        if length <= 1e-14 * largest(values) or len(basis) == size:
            return
        beside.append(length)
