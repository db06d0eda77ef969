"""The Newton systems of a general QP."""

import numpy as np
from scipy.linalg import blas

from svmopt_solvers.arrays import FloatArray, dense, largest
from svmopt_solvers.certificate.general.residuals import ROUNDING
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.linalg.kkt import HELD, KKTSystem, is_sparse
from svmopt_solvers.methods.ipm.bordered import BorderedSystem

_PROXIMAL = 1e-11


class GeneralSystem:
    """Factors the whole Newton matrix, with proximal terms on x and y.

    They make it regular, and change steps but never the optimum (Friedlander and Orban, Math. Prog.
    Comp. 4, 2012).
    """

    correctors = 2

    def __init__(self, qp: GeneralQP, is_far: bool) -> None:
        self._is_far, self._least = is_far, ROUNDING * qp.P.diagonal()
        self._qp, self._At, self._system = qp, qp.A.T, KKTSystem(qp.P, qp.A)
        self.solve = self._system.solve
        self._x_size = self._y_size = 1.0

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        qp = self._qp
        self._x_size, self._y_size = max(largest(x), 1.0), max(largest(y), 1.0)
        Px = qp.P @ x
        self._x_size /= min(largest(np.abs(Px) + np.abs(qp.q)), 1.0) or 1.0
        return Px + qp.q + self._At @ y, qp.b - qp.A @ x

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        return False

    def factor(self, D: FloatArray) -> None:
        self._system.factor(
            D + self._least + _PROXIMAL / (self._x_size if self._is_far else 1), _PROXIMAL / self._y_size
        )


class FewEquationsSystem(BorderedSystem):
    """A large dense P with bounded variables and few equations is solved as a support vector machine is."""

    def __init__(self, qp: GeneralQP) -> None:
        super().__init__(np.ascontiguousarray(dense(qp.P)), dense(qp.A), np.full(len(qp.b), _PROXIMAL))
        self._qp = qp

    @staticmethod
    def suits(qp: GeneralQP) -> bool:
        is_bounded = (np.isfinite(qp.lower) | np.isfinite(qp.upper)).all()
        return bool(
            qp.size > 200 and 20 * len(qp.b) < min(qp.size, 400) and is_bounded and not is_sparse(qp.P, qp.A)
        )

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return blas.dsymv(1.0, self._K.T, x, lower=1) + self._qp.q + y @ self._B, self._qp.b - self._B @ x

    def factor(self, D: FloatArray) -> None:
        super().factor(np.clip(D, _PROXIMAL, HELD))
