"""The descent of the primal active-set method, for a convex quadratic over a box with fixed group sums.

Step towards the minimum over the free variables. If one of them meets a bound on the way, fix it there and
go on with the others. The objective only falls, and a singular Hessian just sheds variables. Which variables
to free next is left to the caller.

Nocedal and Wright, Numerical Optimization, chapter 16.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from svmopt_solvers.arrays import EPSILON, BoolArray, FloatArray, IntArray, largest
from svmopt_solvers.linalg.cholesky import Cholesky


@dataclass(frozen=True)
class Tuning:
    solves: int = 4
    """Solves with one factorisation, each on what rounding left of the gradient after the last."""
    updated_shift: float = 1e-11
    """The diagonal shift of a matrix whose inverse is updated. With less, the updates would cancel."""
    flat_singular_value: float = 1e-14
    """A singular value below this share of ‖Z‖ counts as no curvature."""
    flat_share: float = 1e-7
    """A direction with no curvature is followed if it holds this share of the gradient."""


TUNING = Tuning()


class Face(ABC):
    """The free variables' Hessian, and the group of each. With `groups` = 0 no sum is fixed."""

    def __init__(self, matrix: FloatArray, group: IntArray, groups: int) -> None:
        self.matrix, self.group, self.groups = matrix, group, groups

    @abstractmethod
    def take(self, kept: IntArray) -> Self:
        """Return the face of these variables alone."""

    @abstractmethod
    def times(self, step: FloatArray) -> FloatArray: ...

    @abstractmethod
    def newton_step(self, gradient: FloatArray, noise: float) -> FloatArray:
        """Return the step to the minimum. Where there is no curvature it is so long that it meets a bound."""

    def redirect(self, step: FloatArray, stopped: IntArray) -> FloatArray | None:
        """Turn the rest of a Newton step into the one with `stopped` fixed, or return None to factor anew."""
        return None

    def centred(self, v: FloatArray) -> FloatArray:
        """Return the projection of v onto the steps that keep the group sums."""
        return np.asarray(_centred(v, np.zeros(len(v), bool), self.group, self.groups))


class Descent(NamedTuple):
    x: FloatArray
    step: FloatArray
    """The sum of the steps, which has digits that x lacks."""
    decrease: float
    factorisations: int


def descend(
    face: Face,
    x: FloatArray,
    gradient: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    noise: float = 0.0,
    most_factorisations: int = 1,
) -> Descent:
    """Descend from x until the reduced gradient of the variables that still move is within `noise`."""
    result, total, free = x.copy(), np.zeros(len(x)), np.arange(len(x))
    x, decrease, factorisations = x.copy(), 0.0, 0
    while True:
        moved, gradient, fall, kept = _descend_on_face(face, x, gradient, lower, upper, noise)
        result[free], total[free] = x, total[free] + moved
        decrease, factorisations = decrease + fall, factorisations + 1
        if len(kept) in (0, len(free)) or factorisations >= most_factorisations:
            return Descent(result, total, decrease, factorisations)
        face = face.take(kept)
        free, x, gradient, lower, upper = free[kept], x[kept], gradient[kept], lower[kept], upper[kept]


def _descend_on_face(
    face: Face, x: FloatArray, gradient: FloatArray, lower: FloatArray, upper: FloatArray, noise: float
) -> tuple[FloatArray, FloatArray, float, IntArray]:
    """Move x in place with one factorisation. Return the step, gradient, decrease and variables left free."""
    total, is_fixed, decrease = np.zeros(len(x)), np.zeros(len(x), bool), 0.0
    for _ in range(TUNING.solves):
        if np.count_nonzero(is_fixed) or largest(gradient := face.centred(gradient)) <= noise:
            break
        try:
            step: FloatArray | None = face.newton_step(gradient, noise)
        except FloatingPointError:  # The Hessian is far from semidefinite.
            break
        moved = np.zeros(len(x))
        while step is not None:
            stopped = _advance(x, moved, step, lower, upper, is_fixed, face.group, face.groups)
            step = face.redirect(step, stopped) if len(stopped) else None
        change = face.times(moved)
        decrease -= float(moved @ (gradient + change / 2))
        gradient, total = gradient + change, total + moved
    return total, gradient, decrease, (~is_fixed).nonzero()[0]


@njit(cache=True, nogil=True, error_model="numpy")
def _advance(
    x: FloatArray,
    moved: FloatArray,
    step: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    is_fixed: BoolArray,
    group: IntArray,
    groups: int,
) -> IntArray:
    """The ratio test: move as much of `step` into x and `moved` as the box allows, and fix what stops it."""
    step[:] = _centred(step, is_fixed, group, groups)
    length, room = 1.0, np.full(len(x), np.inf)
    for t in range(len(x)):
        if step[t] != 0:
            room[t] = ((upper[t] if step[t] > 0 else lower[t]) - x[t]) / step[t]
            length = min(length, room[t])
    stopped = np.nonzero(room <= length * (1 + 1e-12))[0]
    for t in range(len(x)):
        x[t] = min(max(x[t] + length * step[t], lower[t]), upper[t])
        moved[t] += length * step[t]
    for s in stopped:
        x[s], is_fixed[s] = upper[s] if step[s] > 0 else lower[s], True
    step *= 1 - length
    return stopped


@njit(cache=True, nogil=True, error_model="numpy")
def _centred(v: FloatArray, is_fixed: BoolArray, group: IntArray, groups: int) -> FloatArray:
    """Return v less its mean in each group, over the variables that are not fixed, and 0 for the others."""
    sums, counts, result = np.zeros(groups + 1), np.zeros(groups + 1), np.zeros(len(v))
    for t in range(len(v)):
        if not is_fixed[t]:
            sums[group[t]], counts[group[t]] = sums[group[t]] + v[t], counts[group[t]] + 1
    for t in range(len(v)):
        if not is_fixed[t]:
            result[t] = v[t] - sums[group[t]] / counts[group[t]] if groups else v[t]
    return result


class DenseFace(Face):
    """Factors the Hessian G by Cholesky's method, with a shift at the level of its rounding.

    With H = G⁻¹ the unconstrained step is −Hg. Imposing aᵀd = 0 on it turns H into H − hhᵀ/(aᵀh), where
    h = Ha. That is done for the indicator a of each group.
    """

    def take(self, kept: IntArray) -> Self:
        return type(self)(self.matrix.take(kept, 0).take(kept, 1), self.group[kept], self.groups)

    def times(self, step: FloatArray) -> FloatArray:
        return self.matrix @ step

    def newton_step(self, gradient: FloatArray, noise: float) -> FloatArray:
        cholesky, corrections = self._factors
        return np.asarray((corrections @ gradient) @ corrections - cholesky.solve(gradient))

    @property
    def _shift(self) -> float:
        return float(16 * EPSILON * len(self.matrix) ** 0.5)

    @cached_property
    def _factors(self) -> tuple[Cholesky, FloatArray]:
        """Return the factorisation, and a row h/√(aᵀh) for each group."""
        G = self.matrix
        typical = float(np.sort(G.diagonal())[len(G) // 2]) or largest(G.diagonal()) or 1.0
        # AᵀA changes no step that keeps the sums, and makes the matrix regular if the minimum is unique.
        penalty = typical * (self.group == self.group[:, None] if self.groups > 1 else self.groups)
        cholesky = Cholesky(lambda: G + penalty, self._shift, EPSILON * typical)
        corrections = np.zeros((self.groups, len(G)))
        for k in range(self.groups):
            h = cholesky.solve(a := (self.group == k).astype(np.float64))
            for earlier in corrections[:k]:
                h -= (earlier @ a) * earlier
            corrections[k] = h / (abs(a @ h) ** 0.5 or 1)
        return cholesky, corrections


class UpdatedFace(DenseFace):
    """Imposes each bound on H in the same way, so that one factorisation serves for the whole descent.

    That is quicker and less exact, which suits a step that another method will follow up.
    """

    _shift = TUNING.updated_shift
    _count = 0
    """How many bounds have been imposed. H is `_inverse` less ccᵀ for each of that many `_rows` c."""

    def newton_step(self, gradient: FloatArray, noise: float) -> FloatArray:
        return -(self._inverse @ gradient)

    def redirect(self, step: FloatArray, stopped: IntArray) -> FloatArray | None:
        for t in stopped:
            rows = self._rows[: self._count]
            h = self._inverse[t] - rows[:, t] @ rows
            if not h[t] > 0:
                return None
            step -= h * (step[t] / h[t])
            self._rows[self._count], self._count = h / np.sqrt(h[t]), self._count + 1
        return step

    @cached_property
    def _inverse(self) -> FloatArray:
        cholesky, corrections = self._factors
        H = cholesky.inverse()
        H -= corrections.T @ corrections
        self._rows = np.empty_like(H)
        return H


class FeatureFace(Face):
    """Takes Z in place of the Hessian ZZᵀ, and never forms that product, which squares Z's spread of scales.

    With the rows centred in their groups and equal to UΣVᵀ, the step is −UΣ⁻²Uᵀg. But if part of g lies
    outside U's span, the objective is linear along that part, and the step follows it to a bound.
    """

    def take(self, kept: IntArray) -> Self:
        return type(self)(self.matrix[kept], self.group[kept], self.groups)

    def times(self, step: FloatArray) -> FloatArray:
        return np.asarray(self.matrix @ (step @ self.matrix))

    def newton_step(self, gradient: FloatArray, noise: float) -> FloatArray:
        U, curvatures = self._spectrum
        along = U.T @ gradient
        flat = self.centred(gradient - U @ along)
        if largest(flat) > 4 * noise + TUNING.flat_share * largest(gradient):
            return np.asarray(-1e100 * (flat - U @ (U.T @ flat)))
        return np.asarray(-U @ (along / curvatures))

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray]:
        A = np.asarray(self.group == np.arange(self.groups)[:, None], dtype=np.float64)
        means = A @ self.matrix / np.maximum(A.sum(axis=1, keepdims=True), 1)
        U, values, _ = np.linalg.svd(self.matrix - A.T @ means, full_matrices=False)
        is_curved = values > TUNING.flat_singular_value * np.linalg.norm(self.matrix)
        return U[:, is_curved], values[is_curved] ** 2
