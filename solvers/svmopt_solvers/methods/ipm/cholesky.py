"""A Cholesky factorisation that survives rounding, and that Ctrl-C can interrupt."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from svmopt_solvers.arrays import FloatArray

_FLOPS_PER_CALL = 2.5e10
"""Ctrl-C is heard only between calls to LAPACK, so none may be longer than this."""


class Cholesky:
    """LLᵀ = M, for a positive semidefinite M of which only the upper triangle is read.

    `build` returns M in C order, to be overwritten. If rounding has left M indefinite, its diagonal is
    raised by a small share of itself. That acts as a proximal term: it changes a step, never the optimum.
    """

    def __init__(self, build: Callable[[], FloatArray], lift: float = 0.0) -> None:
        while True:
            L = build().T
            diagonal = np.einsum("ii->i", L)
            diagonal += lift * np.abs(diagonal) + np.finfo(L.dtype).tiny
            if _factor_in_place(L):
                break
            if lift > 1:
                raise FloatingPointError("the Newton matrix cannot be factored")
            lift = max(10 * lift, 4 * float(np.finfo(L.dtype).eps))
        self._L, self.lift = L, lift
        self._substitute = get_blas_funcs("trsv", (L,))

    def solve(self, b: FloatArray) -> FloatArray:
        """Return M⁻¹b in float64."""
        if len(b) == 0:
            return b
        half = self._substitute(self._L, b, lower=1)
        return np.asarray(self._substitute(self._L, half, lower=1, trans=1, overwrite_x=1), dtype=np.float64)


def _factor_in_place(L: FloatArray) -> bool:
    """Factor a panel of columns at a time, each less its product with the panels to its left."""
    size = len(L)
    potrf = get_lapack_funcs("potrf", (L,))
    if size**3 / 3 * L.itemsize / 8 <= _FLOPS_PER_CALL:
        return bool(size == 0 or potrf(L, lower=1, clean=0, overwrite_a=1)[1] == 0)
    trsm = get_blas_funcs("trsm", (L,))
    width = int(np.clip(_FLOPS_PER_CALL / size**2, 32, 1024))
    for start in range(0, size, width):
        stop = start + width
        L[start:, start:stop] -= (L[start:stop, :start] @ L[start:, :start].T).T
        corner, failure = potrf(L[start:stop, start:stop], lower=1)
        if failure:
            return False
        L[start:stop, start:stop] = corner
        if stop < size:
            L[stop:, start:stop] = trsm(1.0, corner, L[stop:, start:stop], side=1, lower=1, trans_a=1)
    return True
