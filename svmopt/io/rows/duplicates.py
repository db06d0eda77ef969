"""Which rows are copies of each other, and so must not be split between training and testing."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from svmopt_solvers.runtime.arrays import FloatArray, IntArray, dense

_FEW = 20  # distinct rows, or levels of a numeric column
_OFTEN = 10
_MOST_COMBINATIONS = 0.75
_CELLS = (1e-2, 1e-3, 1e-4, 1e-5)  # in spreads of the columns
_DIRECTIONS, _GRIDS = 6, 8
_ROWS_FOR_A_SPREAD = 2000
_EMPTY = 1000.0  # beyond the asinh of any number


def copy_groups(features: Any) -> IntArray:
    """Number the rows in order of appearance, giving equal and nearly equal rows one number.

    Where the columns allow so few different rows that new data will repeat them too, equal rows are
    separate observations and not copies. Then each row gets its own number. So does each occurrence of a
    row that fills a large share of the table, such as a row of zeros.
    """
    groups = np.asarray(pd.factorize(_hashes(features))[0])
    _, distinct, counts = np.unique(groups, return_index=True, return_counts=True)
    if len(distinct) < len(groups) and _covers_its_columns(features, distinct):
        return np.arange(len(groups))
    most = max(_FEW, len(groups) / _OFTEN)
    near = _near_groups(features.iloc[distinct] if hasattr(features, "iloc") else features[distinct])[groups]
    near = np.where(np.bincount(near)[near] > most, len(groups) + groups, near)
    return np.asarray(pd.factorize(np.where(counts[groups] > most, -1 - np.arange(len(groups)), near))[0])


def _near_groups(features: Any) -> IntArray:
    """Join the rows whose random projections share a cell in one of several shifted grids.

    Neighbours by chance grow at least tenfold in number with cells ten times as wide, and copies do not.
    The cells are the widest whose pairs are mostly copies by that test.
    """
    random, n = np.random.default_rng(0), features.shape[0]
    numbers, kinds = _comparable(features)
    points = numbers @ random.normal(size=(numbers.shape[1], _DIRECTIONS))

    def cells(width: float) -> IntArray:
        corners = pd.DataFrame(np.floor(points / width + random.random(_DIRECTIONS)))
        return np.asarray(pd.factorize(_hashes(corners.assign(kind=kinds)))[0])

    def pairs(width: float) -> int:
        return int((np.bincount(cells(width)) ** 2).sum() - n)

    wider = pairs(10 * _CELLS[0])
    for width in _CELLS:
        if not (found := pairs(width)):
            break
        if 2 * found > wider:
            nodes = np.concatenate([n * (1 + grid) + cells(width) for grid in range(_GRIDS)])
            links = (np.ones(len(nodes)), (np.tile(np.arange(n), _GRIDS), nodes))
            graph = sparse.coo_array(links, shape=(n * (1 + _GRIDS),) * 2)
            return np.asarray(connected_components(graph, directed=False)[1][:n])
        wider = found
    return np.arange(n)


def _comparable(features: Any) -> tuple[Any, Any]:
    """The numeric columns in units of their spreads, and a hash of each row's other columns.

    asinh keeps a wild value from rounding away the rest of its row.
    """
    if sparse.issparse(features):
        X = sparse.csr_matrix(features, dtype=float)
        columns, used = pd.factorize(X.indices)
        sizes = pd.Series(np.abs(X.data)).groupby(columns).transform("median").to_numpy()
        values = np.arcsinh(X.data / np.where(sizes > 0, sizes, 1))
        return sparse.csr_matrix((values, columns, X.indptr), (X.shape[0], len(used))), 0
    table = pd.DataFrame(features, copy=False)
    X = table.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan, copy=True)
    sample = X[:: 1 + len(X) // _ROWS_FOR_A_SPREAD]
    centres, spreads = np.reshape([_centre_and_spread(column) for column in sample.T], (-1, 2)).T
    X -= centres
    X /= spreads
    np.arcsinh(X, out=X)
    X[~np.isfinite(X)] = _EMPTY
    others = table.select_dtypes(exclude="number")
    return X, _hashes(others).to_numpy() if others.shape[1] else 0


def _centre_and_spread(column: FloatArray) -> tuple[float, float]:
    """The median and the interquartile range of the distinct values, of which a stand-in is only one."""
    values = np.unique(column[np.isfinite(column)])
    if len(values) < 2:
        return 0.0, 1.0
    # Codes with jitter form tight clusters, and a quartile range within one would measure only the jitter.
    gaps, whole = np.diff(values), values[-1] - values[0]
    is_within = gaps < _CELLS[0] * whole
    clusters = np.unique(np.cumsum(~is_within)[is_within])
    if len(clusters) > 1 and gaps[is_within].sum() < _CELLS[1] * whole:
        return values[0], whole
    low, centre, high = values[(len(values) - 1) * np.arange(1, 4) // 4]
    return centre, high - low or values[1] - values[0]


def _hashes(features: Any) -> Any:
    if not sparse.issparse(features):
        return pd.util.hash_pandas_object(pd.DataFrame(features, copy=False), index=False)
    X = sparse.csr_matrix(features, copy=True)
    X.eliminate_zeros()
    X.sort_indices()
    rows = [X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(X.indptr.tolist())]
    return np.array(rows, dtype=object)


def _covers_its_columns(features: Any, distinct: IntArray) -> bool:
    """Whether a few rows recur often, or the rows hold most combinations of their columns' levels."""
    if len(distinct) <= min(_FEW, features.shape[0] / _OFTEN):
        return True
    if features.shape[1] > _FEW:
        return False
    is_frame = isinstance(features, pd.DataFrame)
    table = features.iloc[distinct] if is_frame else pd.DataFrame(dense(features[distinct]))
    levels = table.nunique(dropna=False)
    are_discrete = (levels[table.select_dtypes("number").columns] <= _FEW).all()
    return bool(are_discrete and len(distinct) >= _MOST_COMBINATIONS * prod(map(float, levels)))
