"""Data sets by name: scikit-learn's bundled ones, seeded toy sets, and the LIBSVM collection."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmopt.io.collection import COLLECTION, download
from svmopt_solvers.runtime.errors import InputError, unknown_name

Arrays = tuple[NDArray[np.float64], NDArray[Any]]

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
DEFAULT_ROWS = 200
_SUFFIXES = ("", ".xz", ".bz2", ".gz", ".npz")


def load_bundled(name: str) -> Arrays:
    """One of the real data sets that scikit-learn ships."""
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X, y


def _moons(rows: int, seed: int, noise: float = 0.2) -> Arrays:
    from sklearn.datasets import make_moons

    X, y = make_moons(rows, noise=noise, random_state=seed)
    return X, y


def _circles(rows: int, seed: int, noise: float = 0.1) -> Arrays:
    from sklearn.datasets import make_circles

    X, y = make_circles(rows, noise=noise, factor=0.5, random_state=seed)
    return X, y


def _around(centres: list[tuple[int, int]], classes: list[int], rows: int, seed: int, noise: float) -> Arrays:
    which = np.arange(rows) % len(centres)
    scatter = np.random.default_rng(seed).normal(scale=noise, size=(rows, 2))
    return np.array(centres)[which] + scatter, np.array(classes)[which]


def _blobs(rows: int, seed: int, noise: float = 1.0) -> Arrays:
    return _around([(-1, -1), (1, 1)], [0, 1], rows, seed, noise)


def _xor(rows: int, seed: int, noise: float = 0.3) -> Arrays:
    return _around([(-1, -1), (-1, 1), (1, 1), (1, -1)], [0, 1, 0, 1], rows, seed, noise)


GENERATED: dict[str, Callable[..., Arrays]] = {
    "moons": _moons,
    "circles": _circles,
    "blobs": _blobs,
    "xor": _xor,
}
"""Two classes in the plane. Each takes (rows, seed) and, optionally, the noise's standard deviation."""


def locate(name: str, folder: Path) -> Path:
    """Find a file: relative to `folder`, then in $SVMOPT_DATA, and last in the LIBSVM collection."""
    beside = folder / Path(name).expanduser()
    if beside.is_file():
        return beside
    store = Path(os.environ["SVMOPT_DATA"]).expanduser() if os.environ.get("SVMOPT_DATA") else None
    if store:
        for suffix in _SUFFIXES:
            if (store / (name + suffix)).is_file():
                return store / (name + suffix)
    if name in COLLECTION:
        return download(name)
    places = [place for place in (beside.parent, store) if place and place.is_dir()]
    files = sorted(file.name for place in places for file in place.iterdir() if file.is_file())
    hint = unknown_name("data", Path(name).name, [*BUNDLED, *GENERATED, *files, *COLLECTION])
    raise InputError(
        f"{str(hint).partition(' Choose from')[0]} There is no file {beside}, none of that name in "
        f"{store or 'the folder that SVMOPT_DATA names (it is not set)'}, and no such set in the LIBSVM "
        f"collection. The built-in sets are {', '.join([*BUNDLED, *GENERATED])}"
    )
