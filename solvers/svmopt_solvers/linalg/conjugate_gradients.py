"""Preconditioned conjugate gradients (Nocedal and Wright, Numerical Optimization, algorithm 5.3)."""

from collections.abc import Callable

import numpy as np

from svmopt_solvers.runtime.arrays import FloatArray, dot

Operator = Callable[[FloatArray], FloatArray]


def conjugate_gradients(
    A: Operator,
    preconditioner: Operator,
    b: FloatArray,
    is_enough: Callable[[FloatArray, FloatArray], bool],
    most_iterations: int,
) -> tuple[FloatArray, bool]:
    """Solve Ax = b for a definite A, until `is_enough(x, residual)`. Also say if the iterations ran out."""
    x, direction, residual = np.zeros_like(b), np.zeros_like(b), b.copy()
    previous = 1.0
    for _ in range(most_iterations):
        z = preconditioner(residual)
        size = dot(residual, z)
        direction = z + size / previous * direction
        image = A(direction)
        curvature = dot(direction, image)
        if not (size > 0 and curvature > 0):
            return x, False
        x += size / curvature * direction
        residual -= size / curvature * image
        previous = size
        if is_enough(x, residual):
            return x, False
    return x, True
