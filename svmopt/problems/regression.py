"""Regression."""

from typing import Any

import numpy as np

from svmopt.problems.base import StandardProblem
from svmopt.problems.models import Regressor
from svmopt.problems.validation import check_nu, check_positive, check_vector
from svmopt_solvers.forms.results import Point
from svmopt_solvers.gram.kernels import KernelLike
from svmopt_solvers.runtime.arrays import FloatArray


class RegressionProblem(StandardProblem):
    """A formulation whose targets `y` are numbers."""

    task = "regression"
    epsilon = 0.0
    """Half the width of the tube in which an error costs nothing."""

    def __init__(self, X: Any, y: Any, kernel: KernelLike = None, sample_weight: Any = None) -> None:
        super().__init__(X, kernel, sample_weight)
        self.y = check_vector(y, len(self.given), "y")[self.kept]

    def model(self, point: Point) -> Regressor:
        """The bias is the multiplier of the one group, or 0 if there is none."""
        function = self.function(point, b=point.multipliers.sum() + self.offset)
        return Regressor(**vars(function), epsilon=self.epsilon)


class TubeProblem(RegressionProblem):
    """Each row has two variables, for the upper and the lower side of the tube."""

    def __init__(self, X: Any, y: Any, C: float, kernel: KernelLike, sample_weight: Any) -> None:
        self.C = check_positive("C", C)
        super().__init__(X, y, kernel, sample_weight)
        # The bias absorbs any offset of the targets, and the form is better conditioned without it.
        self.offset = float(np.partition(self.y, len(self.y) // 2)[len(self.y) // 2])

    def box(self) -> tuple[FloatArray, FloatArray]:
        """Return the bounds: 0 to C for the upper side, and −C to 0 for the lower, times the weights."""
        size, zeros = self.C * self.weights, np.zeros(len(self.weights))
        return np.concatenate([zeros, -size]), np.concatenate([size, zeros])


class EpsilonSVR(TubeProblem):
    """Minimise ½‖w‖² + C Σ (|y − f(x)| − ε)₊ (Vapnik, The Nature of Statistical Learning Theory, 1995)."""

    libsvm_type, estimator = "epsilon_svr", "SVR"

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
        targets = self.y - self.offset
        self.fill_in(
            np.concatenate([self.epsilon - targets, -self.epsilon - targets]), *self.box(), sums=[0.0]
        )


class NuSVR(TubeProblem):
    """Minimise ½‖w‖² + C·(νnε + Σ (y − f − ε)₊ + Σ (f − y − ε)₊), over ε too.

    At most the share ν of the rows lies outside the tube (Schölkopf et al., Neural Computation 12, 2000).
    """

    libsvm_type, estimator = "nu_svr", "NuSVR"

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
        self.fill_in(np.tile(self.offset - self.y, 2), *self.box(), sums=[half, -half], group=group)

    def model(self, point: Point) -> Regressor:
        b_plus_epsilon, b_minus_epsilon = point.multipliers
        function = self.function(point, b=(b_plus_epsilon + b_minus_epsilon) / 2 + self.offset)
        return Regressor(**vars(function), epsilon=float(b_plus_epsilon - b_minus_epsilon) / 2)

    def beta_of(self, coefficients: FloatArray) -> FloatArray:
        beta, half = super().beta_of(coefficients), self.form.sums[0]
        if (missing := half - beta[self.form.members[0]].sum()) <= 1e-9 * half:
            return beta
        # In a tube of width 0 a row's two variables may cancel, and the model shows only their sum.
        room = np.maximum(self.C * self.weights - np.abs(coefficients), 0)
        shared = room * (missing / max(room.sum(), missing))
        return np.asarray(beta + np.concatenate([shared, -shared]))
