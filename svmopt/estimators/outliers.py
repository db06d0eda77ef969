"""The one-class estimators. At most the share `nu` of the training rows falls outside."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from svmopt import problems
from svmopt.estimators.base import KernelEstimator
from svmopt.estimators.inputs import take_rows
from svmopt.estimators.parts import Part
from svmopt.problems.models import own_products, squared_distances
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix, dense


class KernelOutlierDetector(OutlierMixin, KernelEstimator):
    nu: float
    offset_: FloatArray

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-5,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: Any = "auto",
        solver_options: dict[str, Any] | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _parts(self, X: Matrix, y: Any, weights: FloatArray) -> Sequence[Part]:
        return super()._parts(X, None, weights)


class OneClassSVM(KernelOutlierDetector):
    """A hyperplane between the data and the origin, as `sklearn.svm.OneClassSVM`, with `SVC`'s extras."""

    _may_centre = False

    def _problem(self, part: Part) -> Any:
        return problems.OneClass(part.sample, self.nu, sample_weight=part.weights)

    def _learn_from(self, model: Any) -> None:
        self.offset_ = np.array([model.rho])

    def decision_function(self, X: Any) -> FloatArray:
        """Return ⟨w, φ(x)⟩ − ρ, which is negative outside."""
        return self._values(self._new_rows(X))[:, 0]

    def score_samples(self, X: Any) -> FloatArray:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> IntArray:
        """Return −1 outside, and +1 inside or on the boundary."""
        return np.where(self.decision_function(X) >= 0, 1, -1)


class SVDD(KernelOutlierDetector):
    """The smallest sphere around the data, with the radius `radius_`. The parameters are `OneClassSVM`'s.

    With a linear kernel `coef_` is the centre. With a precomputed kernel whose diagonal varies, the
    methods need K(x, x) of their rows as `diagonal`.
    """

    def _problem(self, part: Part) -> Any:
        return problems.SVDD(part.sample, self.nu, sample_weight=part.weights)

    def _learn_from(self, model: Any) -> None:
        self.radius_, self.offset_ = model.radius, np.array([-model.squared_radius])
        self.constant_diagonal_ = model.constant_diagonal

    def decision_function(self, X: Any, diagonal: Any = None) -> FloatArray:
        """Return R² − ‖φ(x) − centre‖², which is negative outside."""
        rows = self._new_rows(X)
        if self._coef is not None:
            return -self.offset_ - squared_distances(rows, dense(self._coef)[0])
        if diagonal is None and self._objects is not None:
            singles = (take_rows(X, np.array([row])) for row in range(rows.shape[0]))
            diagonal = [dense(self.kernel(x, x))[0, 0] for x in singles]
        diagonal = own_products(self.kernel_, rows, diagonal, self.constant_diagonal_)
        return np.asarray(2 * self._values(rows)[:, 0] - diagonal)

    def score_samples(self, X: Any, diagonal: Any = None) -> FloatArray:
        """Return minus the squared distance from the centre."""
        return self.decision_function(X, diagonal) + self.offset_

    def predict(self, X: Any, diagonal: Any = None) -> IntArray:
        """Return −1 outside, and +1 inside or on the boundary."""
        return np.where(self.decision_function(X, diagonal) >= 0, 1, -1)

    def fit_predict(self, X: Any, y: Any = None, **parameters: Any) -> IntArray:
        self.fit(X, **parameters)
        is_kernel = self.__sklearn_tags__().input_tags.pairwise
        return self.predict(X, self._new_rows(X).diagonal() if is_kernel else None)
