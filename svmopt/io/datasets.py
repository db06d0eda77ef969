"""Data sets by name: scikit-learn's bundled ones, seeded toy sets, and the LIBSVM collection."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmopt_solvers.errors import InputError, unknown_name

Arrays = tuple[NDArray[np.float64], NDArray[Any]]

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
DEFAULT_ROWS = 200
COLLECTION_URL = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/"
_SUFFIXES = ("", ".xz", ".bz2", ".gz", ".npz")

# The files of Chang and Lin's collection, by folder. A set's name is its file's name without ".bz2".
_COLLECTION_FILES = {
    "binary": " ".join(f"a{k}a a{k}a.t" for k in range(1, 10))
    + "".join(f" w{k}a w{k}a.t" for k in range(1, 9))
    + """ australian australian_scale breast-cancer breast-cancer_scale cod-rna cod-rna.t colon-cancer.bz2
        covtype.libsvm.binary.bz2 diabetes_scale duke.bz2 fourclass fourclass_scale german.numer
        german.numer_scale gisette_scale.bz2 heart heart_scale ijcnn1.bz2 ijcnn1.t.bz2 ionosphere_scale
        leu.bz2 leu.t.bz2 liver-disorders liver-disorders.t liver-disorders_scale madelon madelon.t
        news20.binary.bz2 phishing rcv1_test.binary.bz2 rcv1_train.binary.bz2 real-sim.bz2 skin_nonskin
        sonar_scale splice splice.t splice_scale svmguide1 svmguide1.t""",
    "multiclass": """aloi.bz2 connect-4 covtype.bz2 dna.scale glass.scale iris.scale letter.scale mnist.bz2
        news20.bz2 pendigits pendigits.t usps.bz2 usps.t.bz2""",
    "multiclass/sector": "sector.bz2 sector.scale.bz2 sector.t.bz2 sector.t.scale.bz2",
    "regression": "abalone abalone_scale bodyfat cadata cpusmall eunite2001 housing",
}
COLLECTION = {
    file.removesuffix(".bz2"): f"{folder}/{file}"
    for folder, files in _COLLECTION_FILES.items()
    for file in files.split()
}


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


def download(name: str) -> Path:
    """Fetch a set of the LIBSVM collection into $SVMOPT_CACHE, unless it is there already.

    $SVMOPT_MIRROR replaces the collection's address. The collection publishes no checksums, so an
    experiment records the hash of the rows that it used.
    """
    import pooch

    file = COLLECTION[name]
    url = f"{os.environ.get('SVMOPT_MIRROR', COLLECTION_URL).rstrip('/')}/{file}"
    cache = Path(os.environ.get("SVMOPT_CACHE") or pooch.os_cache("svmopt")).expanduser()
    try:
        return Path(pooch.retrieve(url, None, fname=Path(file).name, path=(cache / file).parent))
    except OSError as error:
        raise InputError(
            f"could not download {name} from {url} ({error}). Put the file into a folder, "
            "and name that folder in SVMOPT_DATA"
        ) from None
