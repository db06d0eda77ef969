"""The quadratic model of one step: coordinate descent finds its signs, and an exact solve its digits."""

import numpy as np
from scipy import sparse

from svmopt_solvers.linalg.active_set import UpdatedFace, descend
from svmopt_solvers.methods.proximal_newton.tuning import TUNING
from svmopt_solvers.runtime import costs
from svmopt_solvers.runtime.arrays import FloatArray, Matrix, dense, dot, squared_norms
from svmopt_solvers.runtime.jit import compiled
from svmopt_solvers.runtime.rows import Rows, add_row, row_dot, rows_of


class _Face(UpdatedFace):
    least_shift = TUNING.least_shift


class Lasso:
    """Minimise ‖v‖₁ − cᵀd + ½ Σ h_t (⟨x_t, d⟩ + δ)² over v = w + d and the bias's step δ.

    The best δ centres the columns. With S = Xᵀ·diag(√h) and m = S·√h / ‖√h‖, that leaves the Hessian
    SSᵀ − mmᵀ, so sparse columns stay sparse.
    """

    def __init__(self, X: Matrix, h: FloatArray, c: FloatArray, w: FloatArray, has_bias: bool) -> None:
        roots, self.c, self.w = np.sqrt(h), c, w
        if sparse.issparse(X):
            self.S = X.T.tocsr()
            self.S.data *= roots[self.S.indices]
        else:
            self.S = np.multiply(X.T, roots, order="C")
        self.norm = dot(roots, roots) ** 0.5 or 1.0
        self.m = self.S @ roots / self.norm if has_bias else np.zeros(len(w))
        squares = squared_norms(self.S)
        self.curvatures = np.maximum(squares - self.m**2, TUNING.damping * squares)

    def bias_step(self, d: FloatArray) -> float:
        return -dot(self.m, d) / self.norm

    def minimum(self) -> FloatArray:
        """Sweep for about as long as an exact solve would take, and solve exactly if that was not enough."""
        w, c, v = self.w, self.c, self.w.copy()
        goal = TUNING.accuracy * np.where(w != 0, np.abs(c - np.sign(w)), np.abs(c) - 1).max()
        exact_seconds = costs.gram_seconds(self.S.T) + costs.face_descent_seconds(len(w), 0)
        sweeps = int(np.clip(exact_seconds / (2 * costs.product_seconds(self.S)), *TUNING.sweeps))
        for _ in range(TUNING.rounds):
            moved, along = (v - w) @ self.S, dot(self.m, v - w)
            if _sweep(rows_of(self.S), self.m, self.curvatures, c, v, moved, along, sweeps, goal):
                break
            if 0 < np.count_nonzero(v) <= TUNING.largest_exact:
                self._solve_on_support(v, moved)
        return v

    def _solve_on_support(self, v: FloatArray, moved: FloatArray) -> None:
        """While no sign changes, ‖v‖₁ is linear. A variable that reaches 0 stays there."""
        free = np.flatnonzero(v)
        S, m, signs, units = self.S[free], self.m[free], np.sign(v[free]), self.curvatures[free] ** -0.5
        g = S @ moved - m * dot(self.m, v - self.w) - self.c[free] + signs
        hessian = (dense(S @ S.T) - np.outer(m, m)) * np.outer(units, units)
        np.fill_diagonal(hessian, 1.0)
        face = _Face(hessian, np.zeros(len(free), np.intp), 0)
        box = np.where(signs > 0, 0, -np.inf), np.where(signs > 0, np.inf, 0)
        v[free] = units * descend(face, v[free] / units, g * units, box)[0]


@compiled
def _sweep(
    S: Rows,
    m: FloatArray,
    curvatures: FloatArray,
    c: FloatArray,
    v: FloatArray,
    moved: FloatArray,
    along: float,
    sweeps: int,
    goal: float,
) -> bool:
    """Soft-threshold each v_j in turn, and keep moved = Sᵀd and along = mᵀd. Say whether `goal` was met."""
    for _ in range(sweeps):
        violation = 0.0
        for j in range(len(v)):
            pull = curvatures[j] * v[j] + c[j] - row_dot(S, j, moved) + m[j] * along
            new = (pull - np.sign(pull)) / curvatures[j] if abs(pull) > 1 else 0.0
            if new != v[j]:
                step, v[j] = new - v[j], new
                add_row(S, j, step, moved)
                along += step * m[j]
                violation = max(violation, abs(step) * curvatures[j])
        if violation <= goal:
            return True
    return False
