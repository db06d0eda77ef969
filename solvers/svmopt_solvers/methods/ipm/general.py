"""The Newton system of a general QP, whose A is any matrix."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import splu

from svmopt_solvers.arrays import FloatArray, dense, largest
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.methods.ipm.bordered import BorderedSystem
from svmopt_solvers.methods.ipm.newton import HELD

_PROXIMAL = 1e-11
_LONG_FROM = 3000
_REFINEMENTS = 5
_SETTLED = 1e-8


class GeneralSystem:
    """Factors the whole matrix [[P + D + δ, Aᵀ], [A, −δ]], by dense or sparse LU.

    The proximal term δ makes it regular even if rows of A repeat or P has no curvature along free
    variables (Friedlander and Orban, Math. Prog. Comp. 4, 2012). It changes steps, never the optimum.
    """

    correctors = 2

    def __init__(self, qp: GeneralQP) -> None:
        self._qp, self._At = qp, qp.A.T
        self._solve: Callable[[FloatArray], FloatArray]
        self._proximal = np.repeat([_PROXIMAL, -_PROXIMAL], [qp.size, len(qp.b)])
        if is_sparse(qp):
            P, A = sparse.csr_array(qp.P), sparse.csr_array(qp.A)
            self._matrix = sparse.block_array([[P, A.T], [A, None]], format="csc")
        else:
            A = dense(qp.A)
            self._matrix = np.block([[dense(qp.P), A.T], [A, np.zeros((len(A), len(A)))]])

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        qp = self._qp
        return qp.P @ x + qp.q + self._At @ y, qp.b - qp.A @ x

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        return False

    def factor(self, D: FloatArray) -> None:
        self._diagonal = np.concatenate([np.minimum(D, HELD), np.zeros(len(self._qp.b))]) + self._proximal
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

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        b, scale = np.concatenate([top, bottom]), self._scale
        d = scale * self._solve(scale * b)
        for _ in range(_REFINEMENTS):
            correction = self._solve(scale * (b - self._matrix @ d - self._diagonal * d))
            d += scale * correction
            if self._has_pivoted or largest(correction) <= _SETTLED * largest(d / scale):
                return d[: len(top)], d[len(top) :]
        self._factor_sparse(pivoting=True)
        return self.solve(top, bottom)


class FewEquationsSystem(BorderedSystem):
    """A large dense P with bounded variables and few equations is solved as a support vector machine is."""

    def __init__(self, qp: GeneralQP) -> None:
        super().__init__(np.ascontiguousarray(dense(qp.P)), dense(qp.A), np.full(len(qp.b), _PROXIMAL))
        self._qp = qp

    @staticmethod
    def suits(qp: GeneralQP) -> bool:
        is_bounded = (np.isfinite(qp.lower) | np.isfinite(qp.upper)).all()
        return bool(qp.size > 200 and 20 * len(qp.b) < min(qp.size, 400) and is_bounded and not is_sparse(qp))

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return blas.dsymv(1.0, self._K.T, x, lower=1) + self._qp.q + y @ self._B, self._qp.b - self._B @ x

    def factor(self, D: FloatArray) -> None:
        super().factor(np.clip(D, _PROXIMAL, HELD))


def is_sparse(qp: GeneralQP) -> bool:
    """Whether the Newton matrix is large and empty enough for a sparse factorisation."""
    size = qp.size + len(qp.b)
    P, A = (M.nnz if sparse.issparse(M) else np.count_nonzero(M) for M in (qp.P, qp.A))
    return bool(size > 250 and 0.05 * size**2 > P + 2 * A)
