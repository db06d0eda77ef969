"""The KKT system of a QP whose equations are any matrix."""

import numpy as np
from scipy import sparse

from svmopt_solvers.linalg.quasi_definite import HELD, DenseLU, SparseLDL
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Matrix, dense

_SMALL, _EMPTY = 250, 0.05
_SLOWER = 12
"""An operation of the sparse factorisation takes as long as so many of the dense one."""


class KKTSystem:
    """Solves [[P + diag(D), Aᵀ], [A, −diag(δ)]], for D > 0 and δ > 0.

    Such a matrix is quasi-definite, and so regular even if rows of A repeat or P is singular
    (Vanderbei, SIAM J. Optim. 5, 1995). Unless `is_exact`, D and δ may be raised where that saves pivoting.
    """

    def __init__(self, P: Matrix, A: Matrix, is_exact: bool = True) -> None:
        self._equations = A.shape[0]
        self._method: DenseLU | SparseLDL
        if is_sparse(P, A):
            P, A = sparse.csr_array(P), sparse.csr_array(A)
            blocks = [[P, A.T.tocsr()], [A, sparse.csr_array((A.shape[0], A.shape[0]))]]
            self._method = SparseLDL(sparse.block_array(blocks, format="csr"), is_exact)
        else:
            A = dense(A)
            self._method = DenseLU(np.block([[dense(P), A.T], [A, np.zeros((len(A), len(A)))]]))

    def factor(self, D: FloatArray, delta: float | FloatArray) -> None:
        self._method.factor(np.concatenate([np.minimum(D, HELD), np.full(self._equations, -delta)]))

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the two parts of the solution, or raise `FloatingPointError` if they are not finite."""
        d = self._method.solve(np.concatenate([top, bottom]))
        if not np.isfinite(d).all():
            raise FloatingPointError("the KKT matrix is singular to working precision")
        return d[: len(top)], d[len(top) :]


def is_sparse(P: Matrix, A: Matrix) -> bool:
    """Whether the KKT matrix is large, and either nearly empty or mostly rows with a slack variable each."""
    if (size := sum(A.shape)) <= _SMALL:
        return False
    in_P, in_A = (_column_counts(M) for M in (P, A))
    slacks = min(int(np.count_nonzero((in_P == 0) & (in_A == 1))), A.shape[0])
    rest = float(size - 2 * slacks)  # Eliminating a slack and its row costs at most rest².
    is_empty = in_P.sum() + 2 * in_A.sum() < _EMPTY * size**2
    return bool(is_empty or _SLOWER * rest**2 * (slacks + rest / 3) < 2 / 3 * size**3)


def _column_counts(M: Matrix) -> IntArray:
    if sparse.issparse(M):
        return np.bincount(M.tocsr().indices, minlength=M.shape[1])
    return np.asarray(np.count_nonzero(M, axis=0))
