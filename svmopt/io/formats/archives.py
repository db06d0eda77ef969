"""Zip archives, and NumPy's NPZ format, which is one."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy import sparse

from svmopt.io.storage.compression import check_size
from svmopt.io.table import Table, by_index
from svmopt_solvers.runtime.errors import InputError

# What zipfile, NumPy, openpyxl and the JSON and XML parsers raise on content that they do not expect.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError, SyntaxError),
)
_FEATURE_NAMES = ("x", "data", "features")
_SPARSE_PARTS = (
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
)
_TARGET_NAMES = ("y", "target", "labels", "label")


@contextmanager
def opening_archive(path: Path, kind: str) -> Iterator[zipfile.ZipFile]:
    """Open a zip file within the size limit, and turn any sign of damage into one clear error."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_size(path, sum(member.file_size for member in archive.infolist()))
                yield archive
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not {kind}: {error}") from None


def read_npz(path: Path) -> Table:
    """Read the array ``X``, a row per example, and any arrays with one value per row, such as ``y``."""
    with opening_archive(path, "an NPZ file of plain arrays") as archive:
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }
        if {"format", "shape", "data"} <= arrays.keys():  # as scipy.sparse.save_npz writes
            X = sparse.load_npz(path).tocsr()
            X.check_format()
            arrays = {name: arrays[name] for name in arrays if name not in _SPARSE_PARTS} | {"X": X}
    matrices = [name for name in arrays if name.lower() in _FEATURE_NAMES]
    matrices = matrices or [name for name, array in arrays.items() if array.ndim > 1]
    if len(matrices) != 1:
        raise InputError(f"{path} needs its features in one array called X. It holds: {', '.join(arrays)}")
    X = arrays.pop(matrices[0])
    if X.dtype.kind not in "biuf" or not X.ndim or 0 in X.shape:
        raise InputError(
            f"{path}: {matrices[0]} must hold rows of real numbers; it is {X.dtype} of shape {X.shape}"
        )
    columns = {}
    for name, array in arrays.items():
        if array.size == X.shape[0] and array.dtype.kind in "biufUS":
            columns[name] = (
                array.ravel() if array.dtype.kind in "iuf" else array.ravel().astype(str).astype(object)
            )
        elif name.lower() in _TARGET_NAMES:
            raise InputError(
                f"{path}: {name} has shape {array.shape}, and needs one value for each of {X.shape[0]} rows"
            )
    targets = [name for name in columns if name.lower() in _TARGET_NAMES or len(columns) == 1]
    return Table(
        str(path),
        columns,
        np.arange(1, X.shape[0] + 1),
        default_target=targets[0] if targets else None,
        is_exact=True,
        matrix=by_index(X) if sparse.issparse(X) else X.reshape(len(X), -1),
        line_word="row",
    )
