"""What the networks share: checked input, labels as ±1 columns, and one decision rule."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError, check_whole, unknown_name

MAX_DENSE_CELLS = 250_000_000
"""The networks are dense, so sparse input is expanded, up to this many cells (2 GB)."""


class Network(BaseEstimator):
    """An estimator that works on dense float64 rows."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_rows(self, X: ArrayLike, y: ArrayLike, **checks: bool) -> tuple[FloatArray, NDArray[Any]]:
        with _as_input_error():
            rows, targets = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, **checks)
        return _dense(rows), targets

    def _new_rows(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        with _as_input_error():
            return _dense(validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False))


class NetworkClassifier(ClassifierMixin, Network):
    """A network with one output for two classes, and otherwise one for each class."""

    classes_: NDArray[Any]

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """The outputs. With two classes, a positive value means `classes_[1]`."""
        outputs = self._outputs(self._new_rows(X))
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row."""
        values = self.decision_function(X)
        index: NDArray[np.intp] = (values > 0).astype(np.intp) if values.ndim == 1 else values.argmax(axis=1)
        return self.classes_[index]

    def _outputs(self, X: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _labelled_rows(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, *, reset: bool = True
    ) -> tuple[FloatArray, NDArray[np.intp]]:
        """The rows, and each one's place in `classes_`."""
        rows, labels = self._training_rows(X, y, reset=reset)
        with _as_input_error():
            check_classification_targets(labels)
        known = np.unique(labels if classes is None else np.asarray(classes)) if reset else self.classes_
        if len(known) < 2:
            raise InputError(f"a classifier needs two classes, but y has one class: {known.tolist()}")
        if not np.isin(labels, known).all():
            raise InputError(f"y has labels that are not among the classes {known.tolist()}")
        self.classes_ = known
        return rows, np.searchsorted(known, labels)

    def _signs(self, index: NDArray[np.intp]) -> FloatArray:
        """The wanted sign of each output: one class against the rest."""
        signs = np.where(index[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        return np.ascontiguousarray(signs[:, 1:] if len(self.classes_) == 2 else signs)


def with_bias(X: FloatArray) -> FloatArray:
    """Append the constant input 1, whose weight is a unit's bias."""
    return np.column_stack([X, np.ones(len(X))])


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        raise unknown_name(name, value, choices)


def check_counts(**values: object) -> None:
    """Refuse a value that is not a whole number of at least 1."""
    for name, value in values.items():
        check_whole(name, value)


def _dense(X: Any) -> FloatArray:
    if not sparse.issparse(X):
        return np.asarray(X)
    if X.shape[0] * X.shape[1] > MAX_DENSE_CELLS:
        raise InputError(
            f"the neural baselines are dense, and {X.shape[0]:,} × {X.shape[1]:,} is more than "
            f"their limit of {MAX_DENSE_CELLS:,} cells"
        )
    return np.asarray(X.toarray())


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
