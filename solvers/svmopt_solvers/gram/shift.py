"""Centre the data, so that a large offset costs no digits, and choose dense or sparse storage."""

import numpy as np
from scipy import sparse

from svmopt_solvers.runtime.arrays import FloatArray, Matrix, dense, dot

_SAMPLE = 127
_DENSE_FROM = 0.3
"""From this share of non-zeros on, dense rows are faster than sparse ones."""


def typical_row(X: Matrix) -> FloatArray:
    """Return each column's median over a sample of rows.

    Unlike the mean, it is 0 in a mostly empty column, so that sparse data stay sparse, and it is one of
    the column's values, so that subtracting it from nearby values is exact.
    """
    rows = np.arange(0, X.shape[0], -(-X.shape[0] // _SAMPLE))
    middle = len(rows) // 2
    if not sparse.issparse(X):
        return np.asarray(np.sort(X[rows], axis=0)[middle])
    lengths = X.indptr[rows + 1] - X.indptr[rows]
    entries = np.repeat(X.indptr[rows + 1] - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    columns, values = X.indices[entries], X.data[entries]
    is_common = np.bincount(columns, minlength=X.shape[1]) >= max(middle, 1)
    filled, kept = np.flatnonzero(is_common), is_common[columns]
    sample = np.zeros((len(rows), len(filled)))
    sample[np.repeat(np.arange(len(rows)), lengths)[kept], np.searchsorted(filled, columns[kept])] = values[
        kept
    ]
    shift = np.zeros(X.shape[1])
    shift[filled] = np.sort(sample, axis=0)[middle]
    # Common words in text are no offset, and subtracting them would only add non-zeros.
    return shift if len(rows) * dot(shift, shift) > 0.1 * dot(values, values) else np.zeros(X.shape[1])


def shifted(X: Matrix, shift: FloatArray) -> Matrix:
    """Return X with `shift` subtracted from every row, dense or sparse as it came."""
    columns = np.flatnonzero(shift).astype(np.int32)
    if len(columns) == 0:
        return X
    if not sparse.issparse(X):
        return X - shift
    n = X.shape[0]
    starts = np.arange(n + 1, dtype=np.int32 if n * len(columns) < 2**31 else np.int64) * len(columns)
    return X - sparse.csr_array((np.tile(shift[columns], n), np.tile(columns, n), starts), shape=X.shape)


def density(X: Matrix) -> float:
    """Estimate the share of entries that are not zero."""
    if sparse.issparse(X):
        return float(X.nnz / (X.shape[0] * X.shape[1]))
    sample = X[:: -(-X.shape[0] // _SAMPLE)]
    return float(np.count_nonzero(sample) / sample.size)


def is_filled(share: float) -> bool:
    """Test whether a matrix with this share of non-zeros is better stored as an array."""
    return share >= _DENSE_FROM


def stored_by_density(X: Matrix) -> Matrix:
    """Return X as an array if enough of it is filled, and as CSR otherwise."""
    if is_filled(density(X)):
        return dense(X)
    return X if sparse.issparse(X) else sparse.csr_array(X)
