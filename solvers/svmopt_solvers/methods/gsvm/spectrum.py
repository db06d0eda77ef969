"""The constants L and α of T(β) = Gβ + p, and a product with G that is cheap to repeat.

Two feasible points differ by a vector whose group sums are 0, and the projection ignores whatever is
constant on a group. So only G on that plane matters, and its largest eigenvalue is often far smaller.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import eigh_tridiagonal, null_space

from svmopt_solvers.arrays import EPSILON, FloatArray, dot, largest
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.gram.operator import Gram, RowGram

Product = Callable[[FloatArray], FloatArray]

EXACT_SIZE = 1500
"""Up to this many variables the whole spectrum can be computed. Beyond it, α is bounded by 0."""

_STORED_ROWS = 5000
_LANCZOS_STEPS = 30


def repeated_product(gram: Gram) -> tuple[Product, float]:
    """Return β ↦ Gβ, and a guess at the seconds that it takes."""
    if gram.linear:
        Z, transposed = gram.factor, gram.factor.T
        return lambda beta: Z @ (transposed @ beta), Z.size * (2e-9 if sparse.issparse(Z) else 5e-10)
    rows = gram.rows if isinstance(gram, RowGram) else np.arange(gram.size)
    _, first, row_of = np.unique(rows, return_index=True, return_inverse=True)
    if len(first) > _STORED_ROWS:
        return gram.product, gram.size**2 * gram.matrix.entry_seconds
    K = gram.block(first, first)
    return lambda beta: (K @ np.bincount(row_of, beta))[row_of], K.size * 3e-10


def extreme_eigenvalues(form: StandardForm) -> tuple[float, float]:
    """Return the smallest eigenvalue on the plane, or 0 if it is not positive, and the largest in size."""
    if form.size <= len(form.sums):
        return 0.0, 0.0
    G = form.gram.to_array()
    if len(form.sums):
        basis = null_space(form.indicators())
        G = basis.T @ G @ basis
    values = np.linalg.eigvalsh(G)
    rounding = form.size * EPSILON * largest(values)
    return max(float(values[0]) - rounding, 0.0), largest(values) + rounding


def largest_eigenvalue(
    form: StandardForm, product: Product, time_left: Callable[[], float] = lambda: np.inf
) -> float:
    """Estimate the largest eigenvalue in size on the plane from above, by Lanczos's method.

    If the time runs out first, the estimate may be too low.
    """

    def onto_plane(v: FloatArray) -> FloatArray:
        return v - form.spread(form.group_sums(v) / [len(members) for members in form.members])

    v = onto_plane(np.random.default_rng(0).standard_normal(form.size))
    previous, length = np.zeros(form.size), np.sqrt(dot(v, v))
    diagonal: list[float] = []
    beside: list[float] = []
    bound = 0.0
    while length > 0 and len(diagonal) < _LANCZOS_STEPS and time_left() > 0:
        v = v / length
        image = onto_plane(product(v))
        diagonal.append(dot(v, image))
        previous, v = v, image - diagonal[-1] * v - length * previous
        length = np.sqrt(dot(v, v))
        values, vectors = eigh_tridiagonal(diagonal, beside)
        top = np.abs(values).argmax()
        error = length * abs(vectors[-1, top])
        bound = float(abs(values[top]) + error)
        if error <= (1e-3 if len(diagonal) >= 8 else 1e-10) * bound:
            break
        beside.append(length)
    return 1.01 * bound
