"""The benchmark's data. `NAME` is a file in the data folder, `NAME[N]` is N random rows of it,
and further words derive the task: `halves` and `parity` make two classes, `first` takes the first feature
as the target, and `scaled` standardises.
"""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import minmax_scale

from experiments.benchmark.cases import Case
from svmopt.io.formats.libsvm_text import read_libsvm
from svmopt_solvers.runtime.arrays import dense
from svmopt_solvers.runtime.errors import InputError, unknown_name


def load(case: Case, folder: Path) -> tuple[Any, Any]:
    """Return float64 rows and targets. Only sparse data with a linear kernel is CSR, as suits the peers."""
    name, size, words = re.fullmatch(r"([^ \[]+)(?:\[(\d+)\])? ?(.*)", case.data).groups()
    if name == "gaussians":
        return _gaussians(int(size))
    X, y = _read(name, folder)
    if size:
        X, y = some_rows(X, y, int(size))
    is_linear = case.parameters.get("kernel") == "linear" or case.estimator == "LinearSVC"
    is_sparse = is_linear and sparse.issparse(X) and X.nnz < 0.3 * np.prod(X.shape)
    X = sparse.csr_matrix(X) if is_sparse else np.ascontiguousarray(dense(X))
    for word in words.split():
        classes, number = np.unique(y, return_inverse=True)
        if word == "halves":
            y = np.where(number < len(classes) // 2, 1, -1)
        elif word == "parity":
            y = np.where(number % 2, 1, -1)
        elif word == "first":
            X, y = X[:, 1:], dense(X[:, :1]).ravel()
        elif word == "scaled":
            X = dense(X)
            X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
            y = (y - y.mean()) / y.std() if case.estimator.endswith("SVR") else y
        else:
            raise unknown_name("task", word, ("halves", "parity", "first", "scaled"))
    return X, y


def some_rows(X: Any, y: Any, size: int) -> tuple[Any, Any]:
    rows = np.random.default_rng(0).permutation(len(y))[:size]
    return X[rows], y[rows]


def letor_fold(case: Case, folder: Path) -> tuple[Any, Any]:
    """Return X, y and the queries for training and for testing. `NAME K` is LETOR's fold K, from 1 to 5."""
    name, fold = case.data.split()
    with np.load(folder / f"{name}.npz") as arrays:
        columns = arrays["X"].astype(np.float64), arrays["y"], arrays["qid"]
        place = (arrays["part"].astype(int) - int(arrays["part"].min()) - (int(fold) - 1)) % 5
    return tuple(tuple(column[rows] for column in columns) for rows in (place < 3, place == 4))


@lru_cache(maxsize=2)
def _read(name: str, folder: Path) -> tuple[Any, Any]:
    if (path := folder / f"{name}.npz").exists():
        with np.load(path) as arrays:
            if "X" not in arrays:  # Word counts.
                return TfidfTransformer().fit_transform(sparse.load_npz(path)), arrays["y"]
            X, y = arrays["X"].astype(np.float64), arrays["y"]
        if name == "covtype":  # Class 2 against the rest. The file is in the order of the survey.
            return some_rows(minmax_scale(X, copy=False), np.where(y == 2, 1, -1), len(y))
        return X / 255, y  # Pixels.
    for suffix in ("", ".xz", ".bz2", ".gz"):
        if (path := folder / f"{name}{suffix}").exists():
            return read_libsvm(path)
    raise InputError(f"{folder} has no data set named {name}")


def _gaussians(rows: int) -> tuple[Any, Any]:
    """Two unit Gaussians in 50 dimensions, whose centres are about 2.8 apart."""
    rng = np.random.default_rng(0)
    y = rng.choice([-1.0, 1.0], rows)
    X = rng.standard_normal((rows, 50))
    X += 0.2 * y[:, None]
    return X, y
