"""From features as they were read to the matrix that a model sees: filled, scaled and encoded."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

from svmopt.io.spelling import category_key
from svmopt.io.table import listed
from svmopt_solvers.errors import InputError, unknown_name

SCALES = ("auto", "standard", "minmax", "none")
_DENSE_FROM = 0.25  # the share of non-zeros from which a dense matrix is the better one
_FEW_CATEGORIES = 200
_ALL_KEPT_UP_TO = 20
_EMPTY = ""


@dataclass(frozen=True)
class Scaling:
    """The numeric features: x ↦ (x − offset) / divisor, after empty cells get ``fill``."""

    method: str
    fill: NDArray[np.float64]
    offset: NDArray[np.float64]
    divisor: NDArray[np.float64]


class Preparation(TransformerMixin, BaseEstimator):
    """Fill empty numbers with the median, scale them, and give each category a column of 0 and 1.

    ``scale`` is "standard" (mean 0, variance 1), "minmax" (0 to 1), "none" or "auto". Sparse data is never
    shifted, so that it stays sparse. "auto" is "standard", but divides sparse data by its largest values,
    because a variance would blow up its rare features.

    scikit-learn's transformers do the fitting. Only the numbers that they find are kept, so that a saved
    preparation does not depend on their version.
    """

    def __init__(self, scale: str = "auto") -> None:
        self.scale = scale

    def fit(self, features: Any, y: object = None) -> Self:
        if self.scale not in SCALES:
            raise unknown_name("scale", self.scale, SCALES)
        self.categories_: dict[str, list[str]] = {}
        self.n_rare_: dict[str, int] = {}
        self.numeric_: list[str] | None = None
        self.used_: NDArray[np.int64] | None = None
        self.sparse_ = False
        if isinstance(features, pd.DataFrame):
            self.numeric_ = [name for name, dtype in features.dtypes.items() if dtype.kind in "biuf"]
            for name in features.columns.difference(self.numeric_, sort=False):
                self.categories_[name] = self._fit_categories(name, features[name])
        elif sparse.issparse(features):
            # Only indices that occur get a column, so that memory does not grow with the largest one.
            features = sparse.csr_matrix(features)
            self.used_ = np.unique(features.indices).astype(np.int64)
            self.sparse_ = features.nnz < _DENSE_FROM * features.shape[0] * len(self.used_)
        numbers = self._numbers(features)
        self.n_filled_ = np.zeros(0, int) if self.sparse_ else np.isnan(numbers).sum(axis=0)
        named = numbers if self.numeric_ else np.zeros((1, 0))
        self.range_ = np.array([np.fmin.reduce(named), np.fmax.reduce(named)])
        self.scaling_ = _fit_scaling(numbers, self.scale)
        return self

    def _fit_categories(self, name: str, column: Any) -> list[str]:
        """Among many categories, one that occurs once would only let the model memorise its row."""
        codes, values = _factorize(column)
        repeated = [value for value, count in zip(values, np.bincount(codes), strict=True) if count > 1]
        kept = repeated if repeated and len(values) > _ALL_KEPT_UP_TO else values
        self.n_rare_[name] = len(values) - len(kept)
        return sorted(kept, key=category_key)

    def transform(self, features: Any) -> Any:
        X, scaling = self._numbers(features), self.scaling_
        if X.shape[1] != len(scaling.divisor):
            raise InputError(
                f"the data has {X.shape[1]} features, and the training data had {len(scaling.divisor)}"
            )
        if self.sparse_:
            X.data /= scaling.divisor[X.indices]
            return X
        X = np.ascontiguousarray((np.where(np.isnan(X), scaling.fill, X) - scaling.offset) / scaling.divisor)
        if not self.categories_:
            return X
        codes = np.column_stack([self._codes(features, name) for name in self.categories_])
        sizes = [np.arange(len(known)) for known in self.categories_.values()]
        indicators = OneHotEncoder(categories=sizes, handle_unknown="ignore").fit_transform(codes)
        if indicators.shape[1] > _FEW_CATEGORIES:
            return sparse.hstack([sparse.csr_matrix(X), indicators], format="csr")
        return np.hstack([X, indicators.toarray()])

    def describe(self) -> list[str]:
        """What is done with each column, a line each."""
        method = self.scaling_.method
        if self.numeric_ is None:
            filled = f"; {self.n_filled_.sum()} empty cells get the median" if self.n_filled_.any() else ""
            return [
                f"{len(self.scaling_.divisor)} {'sparse ' * self.sparse_}features: numbers, {method}{filled}"
            ]
        lines = [
            f"{name}: numbers, {method}"
            + (f"; {count} empty, filled with the median, {fill:g}" if count else "")
            for name, count, fill in zip(self.numeric_, self.n_filled_, self.scaling_.fill, strict=True)
        ]
        for name, known in self.categories_.items():
            shown = listed([text[:30] + "…" * (len(text) > 30) or "(empty)" for text in known])
            shown += f"; {self.n_rare_[name]} more occur once, and get no column" * bool(self.n_rare_[name])
            lines.append(f"{name}: {len(known)} categor{'y' if len(known) == 1 else 'ies'}: {shown}")
        return lines

    def surprises(self, features: Any) -> list[tuple[str, NDArray[np.intp]]]:
        """What new data holds that training did not prepare for, each with the rows that hold it."""
        found = []
        for name in self.categories_:
            rows = np.flatnonzero(self._codes(features, name) < 0)
            new = [
                repr(value) if value else "an empty cell"
                for value in _factorize(features[name].iloc[rows])[1]
            ]
            found.append(
                (f"New or rare in {name!r}, and counted as none of its categories: {listed(new)}", rows)
            )
        for name, low, high in zip(self.numeric_ or (), *self.range_, strict=True):
            values = features[name].to_numpy(dtype=float)
            rows = np.flatnonzero(np.isnan(values))
            found.append((f"Empty in {name!r}, and filled with the training median", rows))
            rows = np.flatnonzero(np.maximum(low - values, values - high) > high - low)
            found.append((f"Warning: {name!r} is far outside its training range, {low:g} to {high:g}", rows))
        if self.used_ is not None:
            entries = sparse.coo_matrix(features)
            rows = np.unique(entries.row[~np.isin(entries.col, self.used_)])
            found.append(("Features that the training data never used were ignored", rows))
        elif self.numeric_ is None and not sparse.issparse(features):
            found.append(
                (
                    "Empty cells were filled with the training median",
                    np.flatnonzero(np.isnan(features).any(1)),
                )
            )
        return [(message, rows) for message, rows in found if rows.size]

    def _numbers(self, features: Any) -> Any:
        if self.numeric_ is not None:
            return features[self.numeric_].to_numpy(dtype=float, na_value=np.nan)
        if self.used_ is not None:
            X = select_columns(features, self.used_)
            return X if self.sparse_ else X.toarray()
        if sparse.issparse(features):
            return select_columns(features, np.arange(len(self.scaling_.divisor))).toarray()
        return np.asarray(features, dtype=float)

    def _codes(self, features: Any, name: str) -> NDArray[np.int64]:
        """Each row's position among the training categories, or −1."""
        known = {category_key(category): i for i, category in enumerate(self.categories_[name])}
        codes, values = _factorize(features[name])
        # A code such as "m" may stand for "M", unless training had both.
        folded = Counter(map(str.casefold, known))
        alike = {key.casefold(): i for key, i in known.items() if folded[key.casefold()] == 1}
        found = [known.get(key, alike.get(key.casefold(), -1)) for key in map(category_key, values)]
        return np.array(found, dtype=np.int64)[codes]


def select_columns(matrix: Any, wanted: NDArray[np.int64]) -> Any:
    """A CSR copy with the sorted columns ``wanted``, at a cost that does not depend on the matrix's width."""
    entries = sparse.coo_matrix(matrix, dtype=float)
    kept = np.isin(entries.col, wanted)
    position = np.searchsorted(wanted, entries.col[kept])
    return sparse.csr_matrix(
        (entries.data[kept], (entries.row[kept], position)), shape=(matrix.shape[0], len(wanted))
    )


def _factorize(column: Any) -> tuple[NDArray[np.intp], list[str]]:
    """Codes and distinct values. An empty cell is a category of its own, since that often tells."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, [_EMPTY if pd.isna(value) else str(value) for value in values]


def _fit_scaling(X: Any, scale: str) -> Scaling:
    zeros, ones = np.zeros(X.shape[1]), np.ones(X.shape[1])
    fill = zeros
    if X.shape[1] and not sparse.issparse(X):
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        X, fill = imputer.fit_transform(X), imputer.statistics_
    if scale == "none" or not X.shape[1]:
        return Scaling("not scaled", fill, zeros, ones)
    if sparse.issparse(X):
        if scale == "standard":
            return Scaling("scaled to variance 1", fill, zeros, StandardScaler(with_mean=False).fit(X).scale_)
        return Scaling("divided by their largest size", fill, zeros, MaxAbsScaler().fit(X).scale_)
    if scale == "minmax":
        scaler = MinMaxScaler().fit(X)
        return Scaling("scaled from 0 to 1", fill, scaler.data_min_, 1 / scaler.scale_)
    scaler = StandardScaler().fit(X)
    return Scaling("standardised", fill, scaler.mean_, scaler.scale_)
