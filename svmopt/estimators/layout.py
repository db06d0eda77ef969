"""scikit-learn's layout of a fitted model, and evaluating it.

`dual_coef_` has a column for each support vector, and a row for each function. Class pairs are packed
as in LIBSVM: support vectors are grouped by class, and for the pair i < j, class i's coefficients are in
row j − 1 and class j's in row i. That takes k − 1 rows in place of k(k − 1)/2.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from svmopt.estimators.parts import Machine
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix, dense
from svmopt_solvers.gram.expansion import Expansion


def packed(machines: Sequence[Machine], class_of: IntArray, in_pairs: bool) -> tuple[IntArray, FloatArray]:
    """Return `support_` and `dual_coef_`. `class_of` gives each training row's class number."""
    is_support = np.zeros(len(class_of), dtype=bool)
    for machine in machines:
        is_support[machine.support] = True
    support = np.flatnonzero(is_support)
    support = support[np.argsort(class_of[support], kind="stable")]
    column_of = np.empty(len(class_of), dtype=np.intp)
    column_of[support] = np.arange(len(support))
    if machines[0].coefficients.ndim == 2:
        return support, np.ascontiguousarray(
            machines[0].coefficients[np.argsort(column_of[machines[0].support])].T
        )
    if not in_pairs:
        dual_coef = np.zeros((len(machines), len(support)))
        for row, machine in zip(dual_coef, machines, strict=True):
            row[column_of[machine.support]] = machine.coefficients
        return support, dual_coef
    k = int(class_of.max()) + 1
    dual_coef = np.zeros((k - 1, len(support)))
    for (i, j), machine in zip(combinations(range(k), 2), machines, strict=True):
        rows = np.where(class_of[machine.support] == i, j - 1, i)
        dual_coef[rows, column_of[machine.support]] = machine.coefficients
    return support, dual_coef


def unpacked(fitted: Any) -> list[Machine]:
    """Return the machine of each of a fitted estimator's problems."""
    support, dual_coef = np.asarray(fitted.support_, dtype=np.intp), dense(fitted.dual_coef_)
    coef, scheme = getattr(fitted, "_coef", None), getattr(fitted, "multiclass_", None)
    if scheme == "joint":
        return [Machine(support, dual_coef.T, 0.0, coef)]
    terms = [(support, row) for row in dual_coef]
    if is_in_pairs(fitted):
        spans = [slice(*ends) for ends in pairwise([0, *np.cumsum(fitted.n_support_).tolist()])]
        terms = [
            (
                np.r_[support[spans[i]], support[spans[j]]],
                np.r_[dual_coef[j - 1, spans[i]], dual_coef[i, spans[j]]],
            )
            for i, j in combinations(range(len(spans)), 2)
        ]
    return [
        Machine(
            rows[values != 0],
            values[values != 0],
            float(b),
            None if coef is None else coef[index : index + 1],
        )
        for index, ((rows, values), b) in enumerate(zip(terms, fitted.intercept_, strict=True))
    ]


def as_published(values: Matrix) -> Matrix:
    """Give a sparse attribute scikit-learn's type, on which the meaning of `*` depends."""
    is_array = not sparse.issparse(values) or get_config().get("sparse_interface") == "sparray"
    return values if is_array else sparse.csr_matrix(values)


def is_in_pairs(fitted: Any) -> bool:
    return getattr(fitted, "multiclass_", None) in ("ovo", "coupling")


def _pair_coefficients(fitted: Any) -> Matrix:
    """Unpack `dual_coef_` into a sparse matrix of support vectors by class pairs."""
    dual_coef, k = dense(fitted.dual_coef_), len(fitted.n_support_)
    rows, vectors = np.nonzero(dual_coef)
    own = np.repeat(np.arange(k), fitted.n_support_)[vectors]
    other = rows + (rows >= own)
    i, j = np.minimum(own, other), np.maximum(own, other)
    pairs = i * k - i * (i + 1) // 2 + j - i - 1
    shape = (dual_coef.shape[1], k * (k - 1) // 2)
    return sparse.csc_array((dual_coef[rows, vectors], (vectors, pairs)), shape=shape)


class Functions:
    """All of a fitted estimator's functions, from one pass over the kernel between X and the support."""

    def __init__(self, fitted: Any) -> None:
        self.source = fitted.dual_coef_
        if (coef := fitted._coef) is not None:
            weights = coef.T.tocsr() if sparse.issparse(coef) else coef.T
            self._evaluate: Callable[[Matrix], Matrix] = lambda X: dense(X @ weights)
            return
        if is_in_pairs(fitted):
            coefficients = _pair_coefficients(fitted)
        else:
            dual_coef = dense(fitted.dual_coef_)
            coefficients = dual_coef[0] if len(dual_coef) == 1 else np.ascontiguousarray(dual_coef.T)
        vectors = fitted.support_vectors_
        vectors = sparse.csr_array(vectors) if sparse.issparse(vectors) else vectors
        self._evaluate = Expansion(fitted.kernel_, fitted.support_, vectors, coefficients)

    def __call__(self, X: Matrix) -> FloatArray:
        """Return a column of values for each function, without its intercept."""
        return np.asarray(self._evaluate(X).reshape(X.shape[0], -1))
