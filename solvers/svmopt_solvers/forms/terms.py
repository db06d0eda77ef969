"""The separable term Σ h_t(β_t) of the dual. Its conjugate h_t*(−g_t) is variable t's loss in the primal.

Every method works entry by entry. A β that is passed in lies in the box.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from svmopt_solvers.runtime.arrays import FloatArray


@dataclass(eq=False)
class Term(ABC):
    """Convex functions h_t that are finite on [lower_t, upper_t] alone."""

    lower: FloatArray
    upper: FloatArray

    @abstractmethod
    def value(self, beta: FloatArray) -> FloatArray:
        """Return h(β)."""

    @abstractmethod
    def slope(self, beta: FloatArray) -> FloatArray:
        """Return h′(β). The KKT conditions are those of a plain box with the gradient g + h′(β)."""

    @abstractmethod
    def best_response(self, g: FloatArray) -> FloatArray:
        """Return the β that minimises h(β) + g·β, which is minus the loss's derivative in g."""

    @abstractmethod
    def curvature(self, g: FloatArray) -> FloatArray:
        """Return the loss's second derivative in g, or 0 at a kink."""

    def conjugate(self, g: FloatArray) -> FloatArray:
        """Return the loss h*(−g) = max −g·β − h(β). It is infinite where a constraint is violated."""
        best = self.best_response(g)
        return -best * g - self.value(best)

    def gap_terms(self, beta: FloatArray, g: FloatArray) -> FloatArray:
        """Return each variable's share of the gap, h(β) + h*(−g) + β·g, which is never negative."""
        return self.value(beta) + self.conjugate(g) + beta * g


class Box(Term):
    """h = 0, so the loss is piecewise linear: max(−lower·g, −upper·g)."""

    def value(self, beta: FloatArray) -> FloatArray:
        return np.zeros(len(beta))

    def slope(self, beta: FloatArray) -> FloatArray:
        return np.zeros(len(beta))

    def best_response(self, g: FloatArray) -> FloatArray:
        return np.where(g > 0, self.lower, np.where(g < 0, self.upper, np.clip(0, self.lower, self.upper)))

    def curvature(self, g: FloatArray) -> FloatArray:
        return np.zeros(len(g))

    def conjugate(self, g: FloatArray) -> FloatArray:
        return -np.where(g > 0, self.lower, np.where(g < 0, self.upper, 0.0)) * g

    def gap_terms(self, beta: FloatArray, g: FloatArray) -> FloatArray:
        return (beta - np.where(g > 0, self.lower, np.where(g < 0, self.upper, beta))) * g

    def prox(self, x: FloatArray, step: FloatArray | float) -> FloatArray:
        """Return the β that minimises h(β) + (β − x)² / (2·step)."""
        return np.clip(x, self.lower, self.upper)


@dataclass(eq=False)
class Quadratic(Box):
    """h = ½dβ². The loss is g²/2d while −g/d is in the box, and linear beyond. Where d = 0 it is a `Box`."""

    d: FloatArray

    def value(self, beta: FloatArray) -> FloatArray:
        return self.d * beta * beta / 2

    def slope(self, beta: FloatArray) -> FloatArray:
        return self.d * beta

    def best_response(self, g: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore", over="ignore"):
            return np.clip(np.divide(-g, self.d, np.zeros(len(g)), where=g != 0), self.lower, self.upper)

    def curvature(self, g: FloatArray) -> FloatArray:
        best = self.best_response(g)
        is_curved = (best > self.lower) & (best < self.upper) & (self.d > 0)
        return np.divide(1, self.d, np.zeros(len(g)), where=is_curved)

    def conjugate(self, g: FloatArray) -> FloatArray:
        best = self.best_response(g)
        return -best * (g + self._finite_slope(best) / 2)

    def gap_terms(self, beta: FloatArray, g: FloatArray) -> FloatArray:
        best = self.best_response(g)
        return np.abs((beta - best) * (g + self._finite_slope(beta + best) / 2))

    def prox(self, x: FloatArray, step: FloatArray | float) -> FloatArray:
        return np.clip(x / (1 + step * self.d), self.lower, self.upper)

    def _finite_slope(self, beta: FloatArray) -> FloatArray:
        """Return dβ, which is 0 where d is, even at an infinite β."""
        return np.multiply(self.d, beta, np.zeros(len(beta)), where=self.d > 0)
