"""The Newton system in two sets of coordinates: w itself, or the coefficients of w = Σβφ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from svmopt_solvers.forms.solver import Hints, Iterate
from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.linalg.cholesky import Cholesky
from svmopt_solvers.linalg.conjugate_gradients import Operator, conjugate_gradients
from svmopt_solvers.methods.newton.tuning import TUNING
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, Precision, dot, largest, squared_norms
from svmopt_solvers.runtime.memory import memory_shortage


class OutOfTimeError(Exception):
    """Abandons a Newton step. Completing one would take further products with G."""


def _require_time(hints: Hints) -> None:
    if hints.time_left() <= 0:
        raise OutOfTimeError


def _inverse_of_one_plus(A: FloatArray, less: FloatArray | float = 0.0) -> Operator:
    """Factor I + A − less. Its rounding is a share of A's diagonal, however much of that cancels."""
    system = A - less + np.eye(len(A))
    return Cholesky(
        system.copy, shift=4 * EPSILON, floor=np.abs(A.diagonal()) + EPSILON**0.5 * largest(A)
    ).solve


@dataclass(frozen=True)
class Vector:
    """A vector v of feature space, with its scores ⟨v, φ_t⟩."""

    coordinates: FloatArray
    scores: FloatArray


class WeightSpace:
    """For a linear kernel: the system has the size of w, and the columns' scales do it no harm."""

    def __init__(self, gram: Gram, hints: Hints) -> None:
        self._X, self._hints = gram.features, hints

    def _vector(self, w: FloatArray) -> Vector:
        return Vector(w, self._X.times(w))

    def start(self) -> Vector:
        start = self._hints.start
        return self._vector(
            np.zeros(self._X.shape[1]) if start is None else self._X.transposed_times(start.beta)
        )

    def iterate(self, w: Vector, **fields: Any) -> Iterate:
        return Iterate(w=w.coordinates, **fields)

    def inner(self, u: Vector, v: Vector) -> float:
        return dot(u.coordinates, v.coordinates)

    def descent(self, beta: FloatArray, w: Vector) -> Vector:
        """Return the negative gradient, Σβφ − w."""
        return self._vector(self._X.transposed_times(beta) - w.coordinates)

    def newton_step(self, descent: Vector, curvature: FloatArray, accuracy: float) -> Vector:
        """Solve (I + Xᵀ·diag(h)·X − Σh·x̄x̄ᵀ)·step = δ, where x̄ is the mean row weighted by h."""
        X, target, total = self._X, descent.coordinates, float(curvature.sum())
        mean = X.transposed_times(curvature) / total
        if X.shape[1] <= TUNING.factored_features:
            return self._vector(
                _inverse_of_one_plus(X.weighted_gram(curvature), total * np.outer(mean, mean))(target)
            )

        def hessian(v: FloatArray) -> FloatArray:
            _require_time(self._hints)
            return v + X.transposed_times(curvature * (X.times(v) - dot(mean, v)))

        diagonal = 1 + np.maximum(X.weighted_squares(curvature) - total * mean**2, 0)
        enough = accuracy**2 * dot(target, target / diagonal)
        step, _ = conjugate_gradients(
            hessian,
            lambda r: r / diagonal,
            target,
            lambda _, r: dot(r, r / diagonal) <= enough,
            TUNING.most_iterations,
        )
        return self._vector(step)


class CoefficientSpace:
    """For any other kernel. Beyond a few hundred rows it needs products with G, and no n × n factor."""

    def __init__(self, gram: Gram, hints: Hints) -> None:
        self._gram, self._hints = gram, hints
        self._random = np.random.default_rng(hints.seed)
        size = 8 * gram.size**2
        self._stored = (
            gram.to_array() if size <= TUNING.stored_bytes and not memory_shortage(2 * size) else None
        )
        per_root = TUNING.landmarks_if_computed if self._stored is None else TUNING.landmarks_if_stored
        self._landmarks = min(int(per_root * np.sqrt(gram.size)), TUNING.factor_entries // gram.size)

    def _vector(self, beta: FloatArray, precision: Precision = np.float64) -> Vector:
        if self._stored is None:
            rows = np.arange(len(beta))
            return Vector(beta, self._gram.block_product(rows, rows, beta, precision))
        return Vector(beta, blas.dsymv(1.0, self._stored.T, beta))

    def start(self) -> Vector:
        start = self._hints.start
        return self._vector(np.zeros(self._gram.size) if start is None else start.beta)

    def iterate(self, w: Vector, **fields: Any) -> Iterate:
        return Iterate(beta=w.coordinates, **fields)

    def inner(self, u: Vector, v: Vector) -> float:
        return dot(u.coordinates, v.scores)

    def descent(self, beta: FloatArray, w: Vector) -> Vector:
        """Return the negative gradient, Σβφ − w."""
        return self._vector(beta - w.coordinates)

    def newton_step(self, descent: Vector, curvature: FloatArray, accuracy: float) -> Vector:
        """By Woodbury the step is δ − s∘u, where s = √h and (I + sGs)u = s∘Gδ on the plane u ⊥ s."""
        s = np.sqrt(curvature)
        normal = s / np.linalg.norm(s)

        def onto_plane(u: FloatArray) -> FloatArray:
            return np.asarray(u - np.multiply.outer(normal, normal @ u))

        target = onto_plane(s * descent.scores)
        if self._stored is not None and len(s) <= TUNING.factored_rows:
            u = _inverse_of_one_plus(onto_plane(onto_plane(s[:, None] * self._stored * s).T))(target)
            return self._vector(descent.coordinates - s * onto_plane(u))

        # In the Hessian's norm the step's error is at most ‖r‖, and its squared length δᵀGδ − (target + r)ᵀu.
        steepest = self.inner(descent, descent)
        most_landmarks = min(len(s), TUNING.most_landmarks, TUNING.factor_entries // len(s))
        # A Hessian in float32 is good enough while its rounding is small beside the identity in it.
        size = dot(curvature, self._gram.diagonal) * np.sqrt(self._gram.matrix.entry_rounding)
        precision = np.float32 if size < TUNING.single_up_to else np.float64

        def hessian(u: FloatArray) -> FloatArray:
            _require_time(self._hints)
            return u + onto_plane(s * self._vector(s * u, precision).scores)

        while True:
            # Iterations that cost much more than the preconditioner did call for a better one.
            may_grow = self._landmarks < most_landmarks
            u, gave_up = conjugate_gradients(
                hessian,
                self._preconditioner(s, onto_plane),
                target,
                lambda u, r: (
                    dot(r, r) <= accuracy**2 * max(steepest - dot(target + r, u), EPSILON * steepest)
                ),
                max(TUNING.iterations_before_growth, self._landmarks**2 // len(s))
                if may_grow
                else TUNING.most_iterations,
            )
            if not (gave_up and may_grow):
                return self._vector(descent.coordinates - s * onto_plane(u))
            self._landmarks = min(2 * self._landmarks, most_landmarks)

    def _preconditioner(self, s: FloatArray, onto_plane: Operator) -> Operator:
        """Solve with D + ZZᵀ on the plane u ⊥ s, in place of I + sGs.

        Z is the Nyström factor of sGs, on rows drawn in proportion to its diagonal. D restores that diagonal.
        """
        gram, n = self._gram, len(s)
        diagonal = s**2 * gram.diagonal
        landmarks = np.argsort(-diagonal / self._random.exponential(size=n))[: self._landmarks]
        corner = gram.block(landmarks, landmarks)
        corner[np.diag_indices_from(corner)] += TUNING.landmark_shift * (corner.max() or 1.0)
        L, order, rank, _ = lapack.dpstrf(corner, lower=1, tol=TUNING.landmark_shift / 2 * corner.max())
        landmarks = landmarks[order[:rank] - 1]
        columns = gram.block(np.arange(n), landmarks).T if self._stored is None else self._stored[landmarks]
        _require_time(self._hints)
        Z = solve_triangular(L[:rank, :rank], columns, lower=True, overwrite_b=True, check_finite=False).T
        root = np.sqrt(1 + np.maximum(diagonal - s**2 * squared_norms(Z), 0))
        Z *= (s / root)[:, None]
        _require_time(self._hints)
        small = _inverse_of_one_plus(Z.T @ Z)

        def inverse(r: FloatArray) -> FloatArray:
            return np.asarray((r / root - Z @ small(Z.T @ (r / root))) / root)

        along = inverse(s)
        return lambda r: onto_plane(inverse(r) - along * (dot(along, r) / dot(along, s)))
