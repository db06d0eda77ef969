"""From features as they were read to the matrix that a model sees: filled, scaled and encoded."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

from svmopt.io.columns.robust import tail_compression, wild_limits
from svmopt.io.spelling import category_key, matches
from svmopt.io.table import listed
from svmopt_solvers.runtime.errors import InputError, unknown_name

SCALES = ("auto", "standard", "minmax", "none")
_DENSE_FROM = 0.25  # the share of non-zeros from which a dense matrix is the better one
# A word may be counted a hundred times in one text, so sparse data needs wider gaps, in largest usual sizes.
_FAR_IF_SPARSE, _FAR_IF_SPARSE_AND_ALONE = 50.0, 500.0
_FEW_CATEGORIES = 200
_ALL_KEPT_UP_TO = 20
_MOST_REMARKS = 10
_EMPTY = ""


@dataclass(frozen=True)
class Scaling:
    """The numeric features: x ↦ (x − offset) / divisor, after empty cells get ``fill``, their median."""

    method: str
    fill: NDArray[np.float64]
    offset: NDArray[np.float64]
    divisor: NDArray[np.float64]
    limits: NDArray[np.float64] | None = None
    """Each feature's low and high limit, in two rows. A value beyond them is wild, and counts as empty."""
    marks: NDArray[np.float64] | None = None
    """Each feature with a finite limit gains a column, which holds this number where it is wild, or 0."""
    tails: NDArray[np.float64] | None = None
    """An origin and a width, in two rows. Where it is not 0, x becomes asinh((x − origin) / width)."""

    @property
    def is_affine(self) -> bool:
        return self.limits is None and self.tails is None

    def __call__(self, X: Any) -> Any:
        X, wild = _without_wild(X, self.limits)
        if sparse.issparse(X):
            X.data /= self.divisor[X.indices]
            return X if wild is None else sparse.hstack([X, wild.multiply(self.marks)], format="csr")
        X = (_filled_and_compressed(X, self.fill, self.tails) - self.offset) / self.divisor
        return np.ascontiguousarray(X if wild is None else np.hstack([X, wild * self.marks]))


class Preparation(TransformerMixin, BaseEstimator):
    """Fill empty numbers with the median, scale them, and give each category a column of 0 and 1.

    ``scale`` is "standard" (mean 0, variance 1), "minmax" (0 to 1), "none" or "auto". Sparse data is never
    shifted, so that it stays sparse. "auto" is "standard" after two steps that keep a few values from
    setting a column's scale: wild values count as empty and are marked in a column of their own, and heavy
    tails are compressed. It divides sparse data by its largest values that are not wild, because a variance
    would blow up its rare features.

    ``task`` and ``linear`` describe the model, for "auto". A linear regression keeps its tails, because
    compressing them would bend its line. For one class the marks are scaled to variance 1, so that a rare
    wild value stays an outlier.

    scikit-learn's transformers do the fitting. Only the numbers that they find are kept, so that a saved
    preparation does not depend on their version.
    """

    def __init__(self, scale: str = "auto", task: str | None = None, linear: bool = False) -> None:
        self.scale, self.task, self.linear = scale, task, linear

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
        self.scaling_ = self._fit_scaling(numbers)
        return self

    def _fit_scaling(self, X: Any) -> Scaling:
        if self.scale != "auto" or not X.shape[1]:
            return _plain_scaling(X, self.scale)
        limits = _wild_limits(X)
        X, wild = _without_wild(X, limits)
        marks = None if wild is None else np.ones(wild.shape[1])
        if wild is not None and self.task == "one-class":
            marks = 1 / StandardScaler(with_mean=False).fit(wild).scale_
        scaling = replace(_plain_scaling(X, "auto"), limits=limits, marks=marks)
        if sparse.issparse(X) or (self.linear and self.task == "regression"):
            return scaling
        filled = _filled_and_compressed(X, scaling.fill, None)
        tails = np.column_stack([tail_compression(column) for column in filled.T])
        if not tails.any():
            return scaling
        scaler = StandardScaler().fit(_filled_and_compressed(X, scaling.fill, tails))
        return replace(scaling, offset=scaler.mean_, divisor=scaler.scale_, tails=tails)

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
        X = scaling(X)
        if not self.categories_:
            return X
        codes = np.column_stack([self._codes(features, name) for name in self.categories_])
        sizes = [np.arange(len(known)) for known in self.categories_.values()]
        indicators = OneHotEncoder(categories=sizes, handle_unknown="ignore").fit_transform(codes)
        if indicators.shape[1] > _FEW_CATEGORIES:
            return sparse.hstack([sparse.csr_matrix(X), indicators], format="csr")
        return np.hstack([X, indicators.toarray()])

    def describe(self, features: Any) -> list[str]:
        """What is done with each column of the training features, a line each."""
        scaling, remarks = self.scaling_, self._remarks(features)
        if self.numeric_ is None:
            filled = f"; {self.n_filled_.sum()} empty cells get the median" if self.n_filled_.any() else ""
            numbers = 1 + (np.arange(len(scaling.divisor)) if self.used_ is None else self.used_)
            lines = [f"feature {numbers[j]}{remark}" for j, remark in remarks.items()]
            if len(lines) > _MOST_REMARKS:
                lines[_MOST_REMARKS:] = [f"and so for {len(lines) - _MOST_REMARKS:,} more features"]
            kind = "sparse features" if self.sparse_ else "features"
            return [f"{len(numbers)} {kind}: numbers, {scaling.method}{filled}", *lines]
        lines = [
            f"{name}: numbers, {scaling.method}{remarks.get(j, '')}"
            + (f"; {count} empty, filled with the median, {scaling.fill[j]:g}" if count else "")
            for j, (name, count) in enumerate(zip(self.numeric_, self.n_filled_, strict=True))
        ]
        for name, known in self.categories_.items():
            shown = listed([text[:30] + "…" * (len(text) > 30) or "(empty)" for text in known])
            shown += f"; {self.n_rare_[name]} more occur once, and get no column" * bool(self.n_rare_[name])
            lines.append(f"{name}: {len(known)} categor{'y' if len(known) == 1 else 'ies'}: {shown}")
        return lines

    def _remarks(self, features: Any) -> dict[int, str]:
        """What "auto" does with a numeric feature besides scaling it, by its position."""
        scaling = self.scaling_
        heavy = [] if scaling.tails is None else np.flatnonzero(scaling.tails[1]).tolist()
        remarks = dict.fromkeys(heavy, "; its heavy tails are compressed")
        if scaling.limits is not None:
            X = self._numbers(features)
            X = X.tocsc() if self.sparse_ else X
            for j in np.flatnonzero(np.isfinite(scaling.limits).any(axis=0)).tolist():
                values, (low, high) = X[:, j].data if self.sparse_ else X[:, j], scaling.limits[:, j]
                wild = named_values(values[(values < low) | (values > high)])
                remarks[j] = f"; far from the rest, so taken as empty and marked: {wild}{remarks.get(j, '')}"
        return dict(sorted(remarks.items()))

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
        codes, values = _factorize(features[name])
        return np.array(matches(values, self.categories_[name]), dtype=np.int64)[codes]


def select_columns(matrix: Any, wanted: NDArray[np.int64]) -> Any:
    """A CSR copy with the sorted columns ``wanted``, at a cost that does not depend on the matrix's width."""
    entries = sparse.coo_matrix(matrix, dtype=float)
    kept = np.isin(entries.col, wanted)
    position = np.searchsorted(wanted, entries.col[kept])
    return sparse.csr_matrix(
        (entries.data[kept], (entries.row[kept], position)), shape=(matrix.shape[0], len(wanted))
    )


def named_values(wild: NDArray[Any]) -> str:
    """List the distinct values, the commonest first."""
    values, counts = np.unique(wild, return_counts=True)
    return listed([f"{value:.10g}" for value in values[np.argsort(-counts, kind="stable")][:3]], len(values))


def _factorize(column: Any) -> tuple[NDArray[np.intp], list[str]]:
    """Codes and distinct values. An empty cell is a category of its own, since that often tells."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, [_EMPTY if pd.isna(value) else str(value) for value in values]


def _wild_limits(X: Any) -> NDArray[np.float64] | None:
    limits = np.repeat([[-np.inf], [np.inf]], X.shape[1], axis=1)
    if sparse.issparse(X):
        X = X.tocsc()
        sizes = np.abs(X.data)
        largest, smallest = (
            np.maximum.reduceat(sizes, X.indptr[:-1]),
            np.minimum.reduceat(sizes, X.indptr[:-1]),
        )
        for j in np.flatnonzero(largest > _FAR_IF_SPARSE * smallest):
            stored = X.data[X.indptr[j] : X.indptr[j + 1]]
            is_alone = np.count_nonzero(np.abs(stored) == largest[j]) == 1
            far = _FAR_IF_SPARSE_AND_ALONE if is_alone else _FAR_IF_SPARSE
            # Zero is never wild, so the column is judged together with its mirror image.
            limits[:, j] = wild_limits(np.r_[stored, -stored], far / 2)
    else:
        limits[:] = np.transpose([wild_limits(column) for column in X.T])
    return limits if np.isfinite(limits).any() else None


def _without_wild(X: Any, limits: NDArray[np.float64] | None) -> tuple[Any, Any]:
    """Return X with its wild cells empty, and where they were among the columns that have a limit."""
    if limits is None:
        return X, None
    (low, high), limited = limits, np.isfinite(limits).any(axis=0)
    if sparse.issparse(X):
        X, wild = X.copy(), X.copy()
        wild.data = 1.0 * ((X.data < low[X.indices]) | (X.data > high[X.indices]))
        X.data[wild.data > 0] = 0
        wild.eliminate_zeros()
        return X, wild[:, limited]
    wild = (low > X) | (high < X)
    return np.where(wild, np.nan, X), 1.0 * wild[:, limited]


def _filled_and_compressed(
    X: NDArray[np.float64], median: NDArray[np.float64], tails: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    X = np.where(np.isnan(X), median, X)
    if tails is not None:
        heavy = tails[1] > 0
        X[:, heavy] = np.arcsinh((X[:, heavy] - tails[0, heavy]) / tails[1, heavy])
    return X


def _plain_scaling(X: Any, scale: str) -> Scaling:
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
