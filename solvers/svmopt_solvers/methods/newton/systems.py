"""Two ways to solve a positive definite system: a factorisation, and conjugate gradients."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from svmopt_solvers.arrays import EPSILON, FloatArray, dot
from svmopt_solvers.forms.solver import Hints

Operator = Callable[[FloatArray], FloatArray]

MOST_ITERATIONS = 250


class OutOfTimeError(Exception):
    """Abandons a Newton step. Completing one would take further products with G."""


def require_time(hints: Hints) -> None:
    if hints.time_left() <= 0:
        raise OutOfTimeError


def inverse_of_one_plus(A: FloatArray, less: FloatArray | float = 0.0) -> Operator:
    """Factor I + A − less, with a diagonal raised by as much as rounding may have taken from it."""
    system, size = A - less, np.abs(np.diagonal(A))
    rounding = 4 * EPSILON
    while True:
        try:
            factor = cho_factor(
                system + np.diag(1 + rounding * size + (rounding > 1e-6) * rounding * size.max())
            )
        except np.linalg.LinAlgError:
            rounding *= 30
        else:
            return lambda v: np.asarray(cho_solve(factor, v, check_finite=False))


def conjugate_gradients(
    A: Operator,
    preconditioner: Operator,
    target: FloatArray,
    is_enough: Callable[[FloatArray, FloatArray], bool],
    hints: Hints,
    most_iterations: int = MOST_ITERATIONS,
) -> tuple[FloatArray, bool]:
    """Solve Ax = target until `is_enough(x, residual)`. Also say if the iterations ran out."""
    x, direction, residual = np.zeros_like(target), np.zeros_like(target), target.copy()
    previous = 1.0
    for _ in range(most_iterations):
        require_time(hints)
        z = preconditioner(residual)
        size = dot(residual, z)
        direction = z + size / previous * direction
        image = A(direction)
        bend = dot(direction, image)
        if not (size > 0 and bend > 0):
            return x, False
        x += size / bend * direction
        residual -= size / bend * image
        previous = size
        if is_enough(x, residual):
            return x, False
    return x, True
