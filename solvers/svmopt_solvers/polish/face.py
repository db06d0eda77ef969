"""Newton steps on a face of the box: a few variables move, and the others stay at their bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from svmopt_solvers.arrays import EPSILON, BoolArray, FloatArray, IntArray, dense, largest
from svmopt_solvers.forms.qp import StandardForm

Newton: TypeAlias = Callable[[FloatArray], FloatArray]
"""Turns the gradient into the step to the face's minimum. Along a direction in which the objective falls
with no curvature the step is very long, so that it runs into a bound."""

_WIDE_SPREAD = 1e3
"""Columns whose sizes differ by this factor lose too many digits in ZZᵀ."""
_FLAT = 1e-14
"""A singular value below this share of ‖Z‖ counts as no curvature."""


class Face(ABC):
    """The variables `free`, of which those marked `moving` have not met a bound yet."""

    def __init__(self, form: StandardForm, free: IntArray) -> None:
        self._groups = form.indicators(free)

    @abstractmethod
    def newton(self, moving: BoolArray, noise: float) -> Newton: ...

    @abstractmethod
    def gradient_change(self, step: FloatArray) -> FloatArray: ...

    def centring(self, moving: BoolArray) -> Callable[[FloatArray], FloatArray]:
        """Return the projection onto the steps that move only `moving`, and keep the group sums."""
        A = self._groups * moving
        means = A.T / np.maximum(A.sum(axis=1), 1)
        return lambda v: (v.T * moving).T - means @ (A @ v)


def face_of(form: StandardForm, free: IntArray) -> Face:
    return (_FeatureFace if _uses_features(form, len(free)) else _BlockFace)(form, free)


def face_flops(form: StandardForm, size: int) -> float:
    """Guess the cost of one factorisation on a face of this size."""
    if _uses_features(form, size):
        d = form.gram.factor.shape[1]
        return float(40 * size * d * min(size, d))
    return size**3 / 3 + 100 * size**2


def _uses_features(form: StandardForm, size: int) -> bool:
    """G's block is quicker, unless it is far larger than the features or squares their spread of scales."""
    if not form.gram.linear:
        return False
    magnitudes = form.gram.feature_magnitudes
    d = len(magnitudes)
    if size > 8 * d + 50:
        return True
    used = magnitudes[magnitudes > 0]
    return bool(size * d < 4e6 and largest(used) > _WIDE_SPREAD * used.min(initial=np.inf))


class _BlockFace(Face):
    """A Cholesky factorisation of G's block, plus a proximal term at the level of its rounding.

    With that matrix M and the groups' indicators A, the step is −d + M⁻¹Aᵀ(AM⁻¹Aᵀ)⁻¹Ad, where d = M⁻¹g.
    """

    def __init__(self, form: StandardForm, free: IntArray) -> None:
        super().__init__(form, free)
        self._G = form.gram.block(free, free)

    def newton(self, moving: BoolArray, noise: float) -> Newton:
        A, centre = self._groups[:, moving], self.centring(moving)
        A = A[A.any(axis=1)]
        G = self._G if moving.all() else self._G[moving][:, moving]
        typical = float(G.trace()) / len(G) or 1.0
        lift, failure = 16 * EPSILON * np.sqrt(len(G)), 1
        while failure:
            # AᵀA changes no step that keeps the sums, and makes the matrix regular if the face's minimum is.
            M = G + (typical if len(A) == 1 else np.dot(typical * A.T, A))
            M.flat[:: len(M) + 1] += lift * (np.abs(M.diagonal()) + EPSILON * typical)
            L, failure = lapack.dpotrf(M.T, lower=1, clean=0, overwrite_a=1)
            lift *= 100
        border = lapack.dpotrs(L, A.T, lower=1)[0] if len(A) else A.T
        schur = A @ border
        correction = border / schur if len(A) == 1 else border @ np.linalg.inv(schur)

        def step(gradient: FloatArray) -> FloatArray:
            whole, d = np.zeros(len(moving)), lapack.dpotrs(L, gradient[moving], lower=1)[0]
            whole[moving] = correction @ (A @ d) - d
            return centre(whole)

        return step

    def gradient_change(self, step: FloatArray) -> FloatArray:
        return self._G @ step


class _FeatureFace(Face):
    """A singular value decomposition of the free rows of Z, which never forms ZZᵀ.

    With those rows centred in their groups and equal to UΣVᵀ, the step is −UΣ⁻²Uᵀg. But if part of g lies
    outside U's span, the objective is linear along that part, and the step follows it to a bound.
    """

    def __init__(self, form: StandardForm, free: IntArray) -> None:
        super().__init__(form, free)
        self._Z = dense(form.gram.factor[free])

    def newton(self, moving: BoolArray, noise: float) -> Newton:
        centre = self.centring(moving)
        U, values, _ = np.linalg.svd(centre(self._Z), full_matrices=False)
        kept = values > _FLAT * np.linalg.norm(self._Z)
        U, curvatures = U[:, kept], values[kept] ** 2

        def step(gradient: FloatArray) -> FloatArray:
            along = U.T @ gradient
            flat = centre(gradient - U @ along)
            if largest(flat) > noise + 1e-7 * largest(gradient):
                return -1e100 * centre(flat - U @ (U.T @ flat))
            return -centre(U @ (along / curvatures))

        return step

    def gradient_change(self, step: FloatArray) -> FloatArray:
        return np.asarray(self._Z @ (step @ self._Z))
