"""The models that formulations give back."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from svmopt.problems.validation import check_matrix, check_vector, finite_values, one_per_row
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix, squared_norms
from svmopt_solvers.errors import InputError
from svmopt_solvers.gram.expansion import Expansion
from svmopt_solvers.gram.kernels import Kernel, Precomputed
from svmopt_solvers.gram.shift import shifted


@dataclass(frozen=True, eq=False, repr=False)
class DecisionFunction:
    """f(x) = ⟨w, φ(x)⟩ + b, where w = Σ coefficients · φ(support vectors)."""

    expansion: Expansion
    support: IntArray
    """The support vectors' numbers among the training rows."""
    w: FloatArray | None
    """The weights, where the kernel is linear."""
    b: float
    norm: float
    """‖w‖."""
    n_features: int

    @property
    def kernel(self) -> Kernel:
        return self.expansion.kernel

    @property
    def support_vectors(self) -> Matrix:
        return self.expansion.vectors

    @property
    def coefficients(self) -> FloatArray:
        return self.expansion.coefficients

    def decision_function(self, X: Any) -> FloatArray:
        return finite_values(self._products, self._checked(X)) + self.b

    def _products(self, X: Matrix) -> FloatArray:
        return self.expansion(X) if self.w is None else np.asarray(X @ self.w)

    def _checked(self, X: Any) -> Matrix:
        X = check_matrix(X)
        if X.shape[1] != self.n_features:
            raise InputError(f"X has {X.shape[1]} columns, but the model was trained on {self.n_features}")
        return X

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.kernel}, {len(self.support)} support vectors, b={self.b:.6g})"


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(DecisionFunction):
    classes: np.ndarray[Any, Any]
    """The negative label, then the positive one."""

    def predict(self, X: Any) -> np.ndarray[Any, Any]:
        return self.classes[(self.decision_function(X) > 0).astype(np.intp)]

    def functional_margins(self, X: Any, y: Any) -> FloatArray:
        """Return y·f(x) for each row: 1 on the margin, and negative for an error."""
        values = self.decision_function(X)
        labels = one_per_row(y, len(values), "y")
        if not np.isin(labels, self.classes).all():
            raise InputError(f"y holds labels other than the model's {self.classes.tolist()}")
        return np.where(labels == self.classes[1], values, -values)

    def geometric_margins(self, X: Any, y: Any) -> FloatArray:
        """Return y·f(x) / ‖w‖ for each row: its signed distance from the boundary, in feature space."""
        return self.functional_margins(X, y) * self.geometric_margin

    @property
    def geometric_margin(self) -> float:
        """The distance 1/‖w‖ from the boundary to either side of the margin."""
        return 1 / self.norm if self.norm else inf


@dataclass(frozen=True, eq=False, repr=False)
class Regressor(DecisionFunction):
    epsilon: float
    """Half the width of the tube."""

    def predict(self, X: Any) -> FloatArray:
        return self.decision_function(X)


@dataclass(frozen=True, eq=False, repr=False)
class Boundary(DecisionFunction):
    """A one-class model. Its decision value is negative outside; the boundary counts as inside."""

    @property
    def rho(self) -> float:
        return -self.b

    def predict(self, X: Any) -> IntArray:
        return np.where(self.decision_function(X) >= 0, 1, -1)


@dataclass(frozen=True, eq=False, repr=False)
class Sphere(Boundary):
    """The decision value is R² − ‖φ(x) − w‖² = 2·(⟨w, φ(x)⟩ + b) − K(x, x), and w is the centre."""

    squared_radius: float
    constant_diagonal: float | None
    """K(x, x), if it was the same for every training row."""

    @property
    def radius(self) -> float:
        return float(np.sqrt(max(self.squared_radius, 0.0)))

    def decision_function(self, X: Any, diagonal: Any = None) -> FloatArray:
        """`diagonal` gives K(x, x) for each row, which a precomputed kernel needs unless it is constant."""
        X = self._checked(X)
        if self.w is not None:
            return self.squared_radius - squared_distances(X, self.w)
        diagonal = own_products(self.kernel, X, diagonal, self.constant_diagonal)
        return np.asarray(2 * (finite_values(self.expansion, X) + self.b) - diagonal)

    def predict(self, X: Any, diagonal: Any = None) -> IntArray:
        return np.where(self.decision_function(X, diagonal) >= 0, 1, -1)


def own_products(kernel: Kernel, X: Matrix, given: Any, constant: float | None) -> FloatArray:
    """Return K(x, x) for each row: as the caller gives it, from the kernel, or else the training constant."""
    if given is None and not isinstance(kernel, Precomputed):
        return kernel.diagonal(X)
    given = constant if given is None else given
    if given is None:
        raise InputError("this precomputed kernel's diagonal varies: pass K(x, x) of the rows as `diagonal`")
    return check_vector(np.full(X.shape[0], given) if np.ndim(given) == 0 else given, X.shape[0], "diagonal")


def squared_distances(X: Matrix, centre: FloatArray) -> FloatArray:
    """Subtract the centre only where that keeps X sparse, and expand the square in the other columns."""
    if isinstance(X, np.ndarray):
        return squared_norms(X - centre)
    filled = np.bincount(X.indices, minlength=X.shape[1]) * 2 >= X.shape[0]
    rest = np.where(filled, 0.0, centre)
    X = shifted(X, centre - rest)
    return np.asarray(squared_norms(X) - 2 * (X @ rest) + rest @ rest)
