"""Which rows are copies of each other, and so must not be split between training and testing."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmopt_solvers.runtime.arrays import IntArray, dense

_FEW = 20  # distinct rows, or levels of a numeric column
_OFTEN = 10
_MOST_COMBINATIONS = 0.75


def copy_groups(features: Any) -> IntArray:
    """Number the rows in order of appearance, giving equal rows one number.

    Where the columns allow so few different rows that new data will repeat them too, equal rows are
    separate observations and not copies. Then each row gets its own number. So does each occurrence of a
    row that fills a large share of the table, such as a row of zeros.
    """
    groups = np.asarray(pd.factorize(_hashes(features))[0])
    _, distinct, counts = np.unique(groups, return_index=True, return_counts=True)
    if len(distinct) < len(groups) and _covers_its_columns(features, distinct):
        return np.arange(len(groups))
    is_common = counts[groups] > max(_FEW, len(groups) / _OFTEN)
    return np.asarray(pd.factorize(np.where(is_common, -1 - np.arange(len(groups)), groups))[0])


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
