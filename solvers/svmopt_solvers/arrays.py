"""Array types, and small operations that treat dense and sparse rows alike."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
Precision: TypeAlias = type[np.floating[Any]]
Matrix: TypeAlias = Any
"""A C-ordered float64 array, or a `scipy.sparse.csr_array` with sorted, distinct indices."""

EPSILON = float(np.finfo(np.float64).eps)


def dot(a: FloatArray, b: FloatArray) -> float:
    """Return ⟨a, b⟩ without waking BLAS's threads, which would then spin against ours."""
    return float(a @ b if len(a) < 8192 else np.einsum("i,i", a, b))


def largest(a: FloatArray) -> float:
    """Return ‖a‖∞, which is 0 for an empty array."""
    return float(np.abs(a).max(initial=0.0))


def dense(X: Matrix) -> FloatArray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def squared_norms(X: Matrix) -> FloatArray:
    """Return ‖x‖² for each row."""
    if sparse.issparse(X):
        squares = sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
        return np.asarray(squares @ np.ones(X.shape[1]))
    return np.asarray(np.einsum("ij,ij->i", X, X))


def column_magnitudes(X: Matrix) -> FloatArray:
    """Return the largest absolute entry of each column."""
    if sparse.issparse(X):
        magnitudes = np.zeros(X.shape[1])
        np.maximum.at(magnitudes, X.indices, np.abs(X.data))
        return magnitudes
    return np.asarray(np.maximum(X.max(axis=0), -X.min(axis=0)))
