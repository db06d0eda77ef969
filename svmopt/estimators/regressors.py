"""The support vector regressors."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import RegressorMixin

from svmopt import problems
from svmopt.estimators.shared.base import KernelEstimator
from svmopt.estimators.shared.inputs import checked_targets, chosen
from svmopt.estimators.shared.parameters import SVMParameters
from svmopt.problems.parts import Part, SumOfProblems
from svmopt.problems.validation import check_vector
from svmopt_solvers.runtime.arrays import FloatArray, Matrix

_LOSSES = {
    "epsilon_insensitive": problems.EpsilonSVR,
    "squared_epsilon_insensitive": problems.SquaredEpsilonSVR,
    "least_squares": problems.LeastSquaresSVR,
    "huber": problems.HuberSVR,
    "quantile": problems.QuantileSVR,
}


class KernelRegressor(RegressorMixin, KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Solve, and certify. A row of weight w counts as w equal rows."""
        return super().fit(X, y, sample_weight)

    def _whole(self, X: Matrix, y: Any, weights: FloatArray) -> SumOfProblems:
        return super()._whole(X, check_vector(checked_targets(y), X.shape[0], "y"), weights)

    @property
    def epsilon_(self) -> float:
        return float(self._model.epsilon)

    def predict(self, X: Any) -> FloatArray:
        return self._values(X)


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(KernelRegressor, SVMParameters):
    """Regression that ignores errors up to `epsilon`. It has scikit-learn's parameters and `SVC`'s extras.

    Args:
        C: The cost of an error. Infinity asks for a hard tube, in which every row must lie.
        loss: "epsilon_insensitive" or "squared_epsilon_insensitive", which use `epsilon`; "least_squares";
            "huber", which is quadratic up to an error of `delta`; or "quantile", for the quantile `tau`.
    """

    C: float = 1.0
    epsilon: float = 0.1
    loss: str = "epsilon_insensitive"
    delta: float = 1.0
    tau: float = 0.5

    @property
    def formulation(self) -> Any:
        return chosen("loss", self.loss, _LOSSES)

    def _problem(self, part: Part) -> Any:
        settings = {name: getattr(self, name) for name in self.formulation.parameters()}
        return self.formulation(part.sample, part.y, sample_weight=part.weights, **settings)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(KernelRegressor, SVMParameters):
    """Regression with at most the share `nu` of the rows outside the tube, of half-width `epsilon_`."""

    nu: float = 0.5
    C: float = 1.0

    def _problem(self, part: Part) -> Any:
        return problems.NuSVR(part.sample, part.y, self.C, self.nu, sample_weight=part.weights)
