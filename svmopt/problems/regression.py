"""Regression. Each row has two variables, for the upper and the lower side of the tube."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from svmopt.problems.base import StandardProblem
from svmopt.problems.models import Regressor
from svmopt.problems.solution import Solution
from svmopt.problems.validation import check_nu, check_positive, check_vector
from svmopt_solvers.arrays import FloatArray, dot
from svmopt_solvers.driver.settings import Settings
from svmopt_solvers.forms.results import Point, Status
from svmopt_solvers.forms.solver import Iterate, Solver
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

    def solved_by(self, solver: Solver, settings: Settings) -> Solution:
        """Keep a few wild targets from filling the objective, so that the gap says nothing of the other rows.

        A row outside the tube pulls with the force C however far away it is. So `auto` clips such targets,
        and if they stay outside, the answer is as near the optimum of this problem as of the clipped one.
        """
        if solver.name != "auto" or settings.trace:
            return super().solved_by(solver, settings)
        targets = self.y - self.offset
        for limit in _wild_limits(targets, self.weights):
            tame = copy(self)
            tame.form = replace(self.form, p=self._linear_term(np.clip(targets, -limit, limit)))
            found = StandardProblem.solved_by(tame, solver, settings)
            slopes = found.point.gradient + self.form.spread(found.point.multipliers)
            above, below = slopes.reshape(2, -1)
            outside = np.concatenate([-above[targets > limit], below[targets < -limit]])
            point = self.certify(Iterate(found.beta, w=found.point.w))
            if found.status != Status.OPTIMAL or (outside.min() > limit / 10 and point.error <= settings.tol):
                return replace(found, point=point, problem=self, build_model=self.model)
        return super().solved_by(solver, settings)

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


def _wild_limits(targets: FloatArray, weights: FloatArray) -> Iterator[float]:
    """Yield rising limits, for as long as the targets beyond them make up nine tenths of Σ|target|."""
    sizes = np.abs(targets)
    limit = 100 * float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
    while 10 * dot(weights, np.minimum(sizes, limit)) < dot(weights, sizes):
        yield limit
        limit *= 100
