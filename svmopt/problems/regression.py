"""Regression. Each row has two variables, for the upper and the lower side of the tube."""

from abc import abstractmethod
from typing import Any

import numpy as np

from svmopt.problems.base import StandardProblem
from svmopt.problems.models import Regressor
from svmopt.problems.validation import check_nu, check_positive, check_vector
from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.forms.results import Point
from svmopt_solvers.gram.kernels import KernelLike


class RegressionProblem(StandardProblem):
    def __init__(self, X: Any, y: Any, C: float, kernel: KernelLike, sample_weight: Any) -> None:
        self.C = check_positive("C", C)
        super().__init__(X, kernel, sample_weight)
        self.y = check_vector(y, len(self.given), "y")[self.kept]
        # The bias absorbs any offset of the targets, and the form is better conditioned without it.
        self.offset = float(np.partition(self.y, len(self.y) // 2)[len(self.y) // 2])

    @abstractmethod
    def _linear_term(self, targets: FloatArray) -> FloatArray:
        """Return p for these targets, which have no offset."""

    def _box(self) -> tuple[FloatArray, FloatArray]:
        size, zeros = self.C * self.weights, np.zeros(len(self.weights))
        return np.concatenate([zeros, -size]), np.concatenate([size, zeros])


class EpsilonSVR(RegressionProblem):
    """Minimise ½‖w‖² + C Σ (|y − f(x)| − ε)₊ (Vapnik, The Nature of Statistical Learning Theory, 1995)."""

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        epsilon: float = 0.1,
        *,
        kernel: KernelLike = None,
        sample_weight: Any = None,
    ) -> None:
        self.epsilon = check_positive("epsilon", epsilon, zero=True)
        super().__init__(X, y, C, kernel, sample_weight)
        self._fill_in(self._linear_term(self.y - self.offset), *self._box(), sums=[0.0])

    def _linear_term(self, targets: FloatArray) -> FloatArray:
        return np.concatenate([self.epsilon - targets, -self.epsilon - targets])

    def model(self, point: Point) -> Regressor:
        return Regressor(
            **vars(self._function(point, b=point.multipliers[0] + self.offset)), epsilon=self.epsilon
        )


class NuSVR(RegressionProblem):
    """Minimise ½‖w‖² + C·(νnε + Σ (y − f − ε)₊ + Σ (f − y − ε)₊), over ε too.

    At most the share ν of the rows lies outside the tube (Schölkopf et al., Neural Computation 12, 2000).
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        nu: float = 0.5,
        *,
        kernel: KernelLike = None,
        sample_weight: Any = None,
    ) -> None:
        self.nu = check_nu(nu)
        super().__init__(X, y, C, kernel, sample_weight)
        half = self.C * self.nu * float(self.weights.sum()) / 2
        group = np.repeat([0, 1], len(self.y))
        self._fill_in(self._linear_term(self.y - self.offset), *self._box(), sums=[half, -half], group=group)

    def _linear_term(self, targets: FloatArray) -> FloatArray:
        return np.tile(-targets, 2)

    def model(self, point: Point) -> Regressor:
        b_plus_epsilon, b_minus_epsilon = point.multipliers
        function = self._function(point, b=(b_plus_epsilon + b_minus_epsilon) / 2 + self.offset)
        return Regressor(**vars(function), epsilon=float(b_plus_epsilon - b_minus_epsilon) / 2)
