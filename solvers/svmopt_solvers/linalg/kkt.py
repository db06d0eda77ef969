"""The KKT system of a QP whose equations are any matrix, solved by dense or sparse LU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from svmopt_solvers.runtime.arrays import FloatArray, Matrix, dense, largest

HELD = 1e200
"""Stands in for an infinite diagonal entry, which holds its variable in place."""

_LONG_FROM = 3000
"""From this size a factorisation may take long enough for someone to press Ctrl-C."""
_REFINEMENTS = 5
_CONVERGED = 1e-8
"""A factorisation without pivoting is trusted if refinement brings the corrections below this share."""


class KKTSystem:
    """Solves [[P + diag(D), Aᵀ], [A, −diag(δ)]], for D > 0 and δ > 0.

    Such a matrix is quasi-definite, and so regular even if rows of A repeat or P is singular
    (Vanderbei, SIAM J. Optim. 5, 1995).
    """

    def __init__(self, P: Matrix, A: Matrix) -> None:
        self._equations = A.shape[0]
        self._solve: Callable[[FloatArray], FloatArray]
        if is_sparse(P, A):
            P, A = sparse.csr_array(P), sparse.csr_array(A)
            self._matrix = sparse.block_array([[P, A.T], [A, None]], format="csc")
        else:
            A = dense(A)
            self._matrix = np.block([[dense(P), A.T], [A, np.zeros((len(A), len(A)))]])

    def factor(self, D: FloatArray, delta: float | FloatArray) -> None:
        self._diagonal = np.concatenate([np.minimum(D, HELD), np.full(self._equations, -delta)])
        # Rows with a large D would otherwise win every pivot search.
        self._scale = scale = 1 / np.sqrt(np.maximum(self._diagonal, 1))
        if sparse.issparse(self._matrix):
            scaling = sparse.diags_array(scale)
            self._scaled = (scaling @ (self._matrix + sparse.diags_array(self._diagonal)) @ scaling).tocsc()
            self._factor_sparse(pivoting=False)
        else:
            M = self._matrix * scale
            M *= scale[:, None]
            np.einsum("ii->i", M)[:] += self._diagonal * scale**2
            factors, pivots, _ = self._interruptibly(lambda: lapack.dgetrf(M.T, overwrite_a=1))
            diagonal = np.einsum("ii->i", factors)
            diagonal[diagonal == 0] = np.abs(self._diagonal).min()  # Rounding has swallowed it.
            self._solve, self._has_pivoted = lambda b: lapack.dgetrs(factors, pivots, b)[0], True

    def _factor_sparse(self, pivoting: bool) -> None:
        """A quasi-definite matrix can be factored in any order, so try the one that fills in least."""
        self._has_pivoted = pivoting
        order, threshold = ("COLAMD", 0.1) if pivoting else ("MMD_AT_PLUS_A", 0.0)
        options = {"SymmetricMode": not pivoting}
        try:
            self._solve = self._interruptibly(
                lambda: splu(self._scaled, order, threshold, options=options)
            ).solve
        except RuntimeError as error:
            if pivoting:
                raise FloatingPointError(error) from None
            self._factor_sparse(pivoting=True)

    def _interruptibly(self, factorisation: Callable[[], Any]) -> Any:
        """Wait for a long factorisation on another thread, so that this one hears Ctrl-C."""
        if len(self._diagonal) < _LONG_FROM:
            return factorisation()
        pool = ThreadPoolExecutor(1)
        result = pool.submit(factorisation)
        pool.shutdown(wait=False)
        return result.result()

    @np.errstate(over="ignore", invalid="ignore")
    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the two parts of the solution, or raise `FloatingPointError` if they are not finite."""
        b, scale = np.concatenate([top, bottom]), self._scale
        d = scale * self._solve(scale * b)
        for _ in range(_REFINEMENTS):
            correction = self._solve(scale * (b - self._matrix @ d - self._diagonal * d))
            d += scale * correction
            if largest(correction) <= _CONVERGED * largest(d / scale) < np.inf:
                break
            if self._has_pivoted:
                if not np.isfinite(d).all():
                    raise FloatingPointError("the KKT matrix is singular to working precision")
                break
        else:
            self._factor_sparse(pivoting=True)
            return self.solve(top, bottom)
        return d[: len(top)], d[len(top) :]


def is_sparse(P: Matrix, A: Matrix) -> bool:
    """Whether the KKT matrix is large and empty enough for a sparse factorisation."""
    size = sum(A.shape)
    in_P, in_A = (M.nnz if sparse.issparse(M) else np.count_nonzero(M) for M in (P, A))
    return bool(size > 250 and 0.05 * size**2 > in_P + 2 * in_A)
