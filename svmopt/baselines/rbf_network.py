"""Gaussian units at fixed centres, under a linear output layer."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import RegressorMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.utils import check_random_state

from svmopt.baselines.base import Network, NetworkClassifier, check_choice, check_counts
from svmopt.problems.validation import check_positive
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError


class _RBFNetwork(Network):
    def __init__(
        self,
        n_centers: int = 50,
        *,
        centers: str = "kmeans",
        spread: ArrayLike = 1.5,
        alpha: float = 1e-3,
        random_state: int | None = 0,
    ) -> None:
        self.n_centers = n_centers
        self.centers = centers
        self.spread = spread
        self.alpha = alpha
        self.random_state = random_state

    def _fit_layers(self, X: FloatArray, targets: FloatArray) -> None:
        check_choice("centers", self.centers, ("kmeans", "random"))
        check_counts(n_centers=self.n_centers)
        check_positive("alpha", self.alpha, zero=True)
        spread = np.atleast_1d(self.spread)
        if spread.shape not in ((1,), (X.shape[1],)):
            raise InputError(f"spread must be one number, or one for each of the {X.shape[1]} features")
        for factor in spread.tolist():
            check_positive("spread", factor)

        low, self.median_, high = np.percentile(X, [25, 50, 75], axis=0)
        # A column that is mostly one value has no interquartile range.
        self.scale_ = np.select([high > low, np.ptp(X, axis=0) > 0], [high - low, X.std(axis=0)], 1.0)
        self.centers_ = self._choose_centers((X - self.median_) / self.scale_)
        self.spreads_ = spread * _spacing(self.centers_)
        self.output_layer_ = Ridge(alpha=self.alpha, solver="svd").fit(self._hidden(X), targets)

    def _choose_centers(self, scaled: FloatArray) -> FloatArray:
        distinct = np.unique(scaled, axis=0)
        if len(distinct) <= self.n_centers:
            return distinct
        if self.centers == "random":
            chosen = check_random_state(self.random_state).permutation(len(distinct))[: self.n_centers]
            return np.asarray(distinct[chosen])
        return np.asarray(KMeans(self.n_centers, random_state=self.random_state).fit(scaled).cluster_centers_)

    def _hidden(self, X: FloatArray) -> FloatArray:
        scaled = (X - self.median_) / self.scale_
        distances: FloatArray = cdist(scaled / self.spreads_, self.centers_ / self.spreads_, "sqeuclidean")
        return np.exp(-distances / 2)


class RBFNetworkClassifier(NetworkClassifier, _RBFNetwork):
    """The network f(x) = b + Σ_j v_j exp(−½ Σ_d (z_d − c_jd)² / σ_d²), after Moody and Darken.

    z is x scaled by each feature's median and interquartile range. The centres c_j come from
    "kmeans" or are "random" rows. The spread σ_d of each feature is the centres' spacing along it,
    times `spread`. Only v and b see the labels: they are the ridge regression of the ±1 targets,
    with the penalty `alpha`.

    After fitting: `median_`, `scale_`, `centers_` and `spreads_` (in scaled units), `output_layer_`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Place the units, then solve for the output weights."""
        rows, index = self._labelled_rows(X, y)
        self._fit_layers(rows, self._signs(index))
        return self

    def _outputs(self, X: FloatArray) -> FloatArray:
        return np.asarray(self.output_layer_.predict(self._hidden(X))).reshape(len(X), -1)


class RBFNetworkRegressor(RegressorMixin, _RBFNetwork):
    """The network of `RBFNetworkClassifier`, fitted to real targets."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Place the units, then solve for the output weights."""
        self._fit_layers(*self._training_rows(X, y, y_numeric=True))
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """The network's output for each row."""
        hidden = self._hidden(self._new_rows(X))
        return np.asarray(self.output_layer_.predict(hidden))


def _spacing(centers: FloatArray) -> FloatArray:
    """A length for each feature, in units of which neighbouring centres are about 1 apart."""
    count, features = centers.shape
    if count == 1:
        return np.ones(features)
    neighbours = np.argsort(cdist(centers, centers), axis=1)[:, 1:3]
    squared: FloatArray = np.mean((centers[:, None] - centers[neighbours]) ** 2, axis=(0, 1))
    # Half-way to the mean, because along some features the neighbours may not differ at all.
    return np.asarray(np.sqrt(features * (squared + squared.mean()) / 2))
