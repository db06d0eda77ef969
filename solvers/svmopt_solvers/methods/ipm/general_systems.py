"""The Newton systems of a general QP."""

import numpy as np
from scipy.linalg import blas

from svmopt_solvers.certificate.general.residuals import ROUNDING
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.linalg.bordered import Bordered
from svmopt_solvers.linalg.kkt import KKTSystem, is_sparse
from svmopt_solvers.linalg.partial_cholesky import PartialCholesky
from svmopt_solvers.linalg.quasi_definite import HELD
from svmopt_solvers.methods.ipm.system import NewtonSystem
from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray, dense, largest


class GeneralSystem(NewtonSystem):
    """Factors the whole Newton matrix, with proximal terms on x and y that make it regular.

    They change steps but never the optimum (Friedlander and Orban, Math. Prog. Comp. 4, 2012). A term δ
    limits a step to its residual over δ, so y's shrinks as y grows. x's does so only if `is_far`: at first it
    keeps x from drifting along directions in which the objective is flat.
    """

    def __init__(self, qp: GeneralQP, is_far: bool, is_exact: bool) -> None:
        self._qp, self._At, self._is_far = qp, qp.A.T, is_far
        self._system, self._least_curvature = KKTSystem(qp.P, qp.A, is_exact), ROUNDING * qp.P.diagonal()
        self._on_x = self._on_y = TUNING.general_proximal
        self.solve = self._system.solve

    @np.errstate(over="ignore", invalid="ignore")
    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        qp, Px = self._qp, self._qp.P @ x
        self._on_y = TUNING.general_proximal / max(largest(y), 1.0)
        if self._is_far:
            slope = min(largest(np.abs(Px) + np.abs(qp.q)), 1.0) or 1.0
            self._on_x = TUNING.general_proximal * slope / max(largest(x), 1.0)
        return Px + qp.q + self._At @ y, qp.b - qp.A @ x

    def factor(self, D: FloatArray) -> None:
        self._system.factor(D + self._least_curvature + self._on_x, self._on_y)


class FewEquationsSystem(NewtonSystem):
    """A large dense P with bounded variables and few equations is solved as a support vector machine is."""

    def __init__(self, qp: GeneralQP, is_exact: bool) -> None:
        self._qp, self._P, self._A = qp, np.ascontiguousarray(dense(qp.P)), dense(qp.A)
        self._cholesky = PartialCholesky(self._P, is_exact)

    @staticmethod
    def suits(qp: GeneralQP) -> bool:
        is_bounded = (np.isfinite(qp.lower) | np.isfinite(qp.upper)).all()
        has_few = len(qp.b) < min(qp.size / TUNING.few_equations, TUNING.few_equations)
        return bool(
            qp.size > TUNING.few_equations_size and has_few and is_bounded and not is_sparse(qp.P, qp.A)
        )

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return blas.dsymv(1.0, self._P.T, x, lower=1) + self._qp.q + y @ self._A, self._qp.b - self._A @ x

    def factor(self, D: FloatArray) -> None:
        D = np.clip(D, TUNING.general_proximal, HELD)
        self._cholesky.factor(D, D)
        self.solve = Bordered(
            self._cholesky.solve, self._A, np.full(len(self._A), TUNING.general_proximal)
        ).solve
