"""What the Newton iteration asks of its coordinates: w itself, or the coefficients of w = Σβφ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate
from svmopt_solvers.linalg.cholesky import Cholesky
from svmopt_solvers.linalg.conjugate_gradients import Operator
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot, largest


class OutOfTimeError(Exception):
    """Abandons a Newton step. Completing one would take further products with G."""


@dataclass(frozen=True)
class Vector:
    """A vector v of feature space, with its scores ⟨v, φ_t⟩."""

    coordinates: FloatArray
    scores: FloatArray

    def plus(self, length: float, step: "Vector") -> "Vector":
        return Vector(self.coordinates + length * step.coordinates, self.scores + length * step.scores)


class Space(ABC):
    def __init__(self, form: StandardForm, hints: Hints) -> None:
        self.form, self.hints = form, hints
        self.indicators = form.indicators()

    @abstractmethod
    def start(self) -> Vector: ...

    @abstractmethod
    def iterate(self, w: Vector, response: FloatArray | None, **fields: Any) -> Iterate:
        """Return the iterate of w, given the best response β̂ to it if that is known."""

    @abstractmethod
    def inner(self, u: Vector, v: Vector) -> float: ...

    @abstractmethod
    def descent(self, response: FloatArray, w: Vector) -> Vector:
        """Return the negative gradient, Σβ̂φ − w."""

    @abstractmethod
    def gap(self, w: Vector, g: FloatArray, descent: Vector) -> float:
        """Return the duality gap of `iterate`."""

    @abstractmethod
    def newton_step(self, descent: Vector, curvature: FloatArray, accuracy: float) -> Vector:
        """Solve the Newton system to this relative accuracy."""

    def squared_norm(self, v: Vector) -> float:
        return abs(self.inner(v, v))

    def group_means(self, values: FloatArray, weights: FloatArray) -> FloatArray:
        """Return each group's weighted mean, or 0 if it has no weight."""
        return np.array([dot(own, values) / (own.sum() or 1.0) for own in self.indicators * weights])

    def require_time(self) -> None:
        if self.hints.time_left() <= 0:
            raise OutOfTimeError


def inverse_of_one_plus(A: FloatArray, less: FloatArray | float = 0.0) -> Operator:
    """Factor I + A − less. Its rounding is a share of A's diagonal, however much of that cancels."""
    system = A - less
    np.einsum("ii->i", system)[:] += 1
    floor = np.abs(A.diagonal()) + EPSILON**0.5 * largest(A.diagonal())
    return Cholesky(system.copy, shift=4 * EPSILON, floor=floor).solve
