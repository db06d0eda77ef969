"""Moving the data's origin, which keeps an offset from drowning the differences between rows."""

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import FloatArray, Matrix, dense

_SAMPLE = 127


def typical_row(X: Matrix) -> FloatArray:
    """Return each column's median over a sample of rows.

    Unlike the mean, it is 0 in a mostly empty column, so that sparse data stay sparse, and it is one of
    the column's values, so that subtracting it from nearby values is exact.
    """
    sample = X[:: -(-X.shape[0] // _SAMPLE)]
    middle = sample.shape[0] // 2
    if not sparse.issparse(X):
        return np.asarray(np.sort(sample, axis=0)[middle])
    shift = np.zeros(X.shape[1])
    filled = np.flatnonzero(np.bincount(sample.indices, minlength=X.shape[1]) >= max(middle, 1))
    shift[filled] = np.sort(dense(sample[:, filled]), axis=0)[middle]
    return shift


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


def stored_by_density(X: Matrix, dense_from: float) -> Matrix:
    """Return X as an array if at least the share `dense_from` is filled, and as CSR otherwise."""
    if density(X) >= dense_from:
        return dense(X)
    return X if sparse.issparse(X) else sparse.csr_array(X)
