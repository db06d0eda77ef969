"""Regression."""

from math import inf
from typing import Any, Unpack

import numpy as np

from svmopt.problems.base import StandardProblem
from svmopt.problems.models import Regressor
from svmopt.problems.options import Options
from svmopt.problems.validation import check_nu, check_positive, check_share, check_vector
from svmopt_solvers.forms.results import Point
from svmopt_solvers.gram.kernels import KernelLike
from svmopt_solvers.runtime.arrays import FloatArray


class RegressionProblem(StandardProblem):
    """A formulation whose targets `y` are numbers."""

    task = "regression"
    epsilon = 0.0
    """Half the width of the tube in which an error costs nothing."""

    def __init__(
        self, X: Any, y: Any, kernel: KernelLike = None, sample_weight: Any = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(X, kernel, sample_weight, **options)
        self.y = check_vector(y, len(self.given), "y")[self.kept]

    def model(self, point: Point) -> Regressor:
        """The bias is the multiplier of the one group, or 0 if there is none."""
        function = self.function(point, b=point.multipliers.sum() + self.offset)
        return Regressor(**vars(function), epsilon=self.epsilon)


class CentredRegression(RegressionProblem):
    """The bias absorbs any offset of y, and the form is better conditioned with `targets`, which lack it."""

    def __init__(
        self, X: Any, y: Any, kernel: KernelLike, sample_weight: Any, **options: Unpack[Options]
    ) -> None:
        super().__init__(X, y, kernel, sample_weight, **options)
        if self.bias:
            self.offset = float(np.partition(self.y, len(self.y) // 2)[len(self.y) // 2])
        self.targets = self.y - self.offset

    def tube(self, size: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return p and the bounds of a row's two variables: [0, size] above the tube, [−size, 0] below."""
        p = np.concatenate([self.epsilon - self.targets, -self.epsilon - self.targets])
        zeros = np.zeros(len(size))
        return p, np.concatenate([zeros, -size]), np.concatenate([size, zeros])


class EpsilonSVR(CentredRegression):
    """Minimise ½‖w‖² + C Σ (|y − f(x)| − ε)₊ (Vapnik, The Nature of Statistical Learning Theory, 1995).

    C = ∞ is the hard tube, in which every row must lie.
    """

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
        **options: Unpack[Options],
    ) -> None:
        self.C = check_positive("C", C, infinity=True)
        self.epsilon = check_positive("epsilon", epsilon, zero=True)
        super().__init__(X, y, kernel, sample_weight, **options)
        self.fill_in(*self.tube(self.C * self.weights), sums=[0.0])


class SquaredEpsilonSVR(CentredRegression):
    """Minimise ½‖w‖² + C Σ (|y − f(x)| − ε)₊² (Ho and Lin, JMLR 13, 2012)."""

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        epsilon: float = 0.1,
        *,
        kernel: KernelLike = None,
        sample_weight: Any = None,
        **options: Unpack[Options],
    ) -> None:
        self.C, self.epsilon = check_positive("C", C), check_positive("epsilon", epsilon, zero=True)
        super().__init__(X, y, kernel, sample_weight, **options)
        d = np.tile(1 / (2 * self.C * self.weights), 2)
        self.fill_in(*self.tube(inf * self.weights), sums=[0.0], d=d)


class LeastSquaresSVR(CentredRegression):
    """Minimise ½‖w‖² + C Σ (y − f(x))²: ridge regression (Saunders, Gammerman and Vovk, ICML 1998)."""

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        *,
        kernel: KernelLike = None,
        sample_weight: Any = None,
        **options: Unpack[Options],
    ) -> None:
        self.C = check_positive("C", C)
        super().__init__(X, y, kernel, sample_weight, **options)
        self.fill_in(-self.targets, -inf, inf, sums=[0.0], d=1 / (2 * self.C * self.weights))


class HuberSVR(CentredRegression):
    """Minimise ½‖w‖² + C Σ loss(y − f(x)), where the loss is r²/2 up to |r| = δ, and δ·(|r| − δ/2) beyond.

    Huber, Annals of Mathematical Statistics 35, 1964.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        delta: float = 1.0,
        *,
        kernel: KernelLike = None,
        sample_weight: Any = None,
        **options: Unpack[Options],
    ) -> None:
        self.C, self.delta = check_positive("C", C), check_positive("delta", delta)
        super().__init__(X, y, kernel, sample_weight, **options)
        size = self.C * self.weights
        self.fill_in(-self.targets, -self.delta * size, self.delta * size, sums=[0.0], d=1 / size)


class QuantileSVR(CentredRegression):
    """Minimise ½‖w‖² + C Σ max(τr, (τ − 1)·r) with r = y − f(x), the pinball loss.

    The share τ of the rows lies below f. Takeuchi, Le, Sears and Smola, JMLR 7, 2006.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        tau: float = 0.5,
        *,
        kernel: KernelLike = None,
        sample_weight: Any = None,
        **options: Unpack[Options],
    ) -> None:
        self.C, self.tau = check_positive("C", C), check_share("tau", tau)
        super().__init__(X, y, kernel, sample_weight, **options)
        size = self.C * self.weights
        self.fill_in(-self.targets, (self.tau - 1) * size, self.tau * size, sums=[0.0])


class NuSVR(CentredRegression):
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
        self.C, self.nu = check_positive("C", C), check_nu(nu)
        super().__init__(X, y, kernel, sample_weight)
        half = self.C * self.nu * float(self.weights.sum()) / 2
        group = np.repeat([0, 1], len(self.y))
        self.fill_in(*self.tube(self.C * self.weights), sums=[half, -half], group=group)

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
