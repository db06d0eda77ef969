"""LIBSVM's text format: a label and then ``index:value`` pairs on each line."""

import math
import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from svmopt.io.storage.text import read_utf8
from svmopt_solvers.runtime.errors import InputError

MAX_INDEX = 100_000_000
_QUERY = re.compile(rb"\bqid:(\S+)")


def read_libsvm(
    path: str | Path, n_features: int | None = None
) -> tuple[sparse.csr_matrix, NDArray[np.float64]]:
    """Read a LIBSVM file, plain or compressed, as (X, y). Index 1 is always X's first column.

    Pass the training file's width as ``n_features`` when reading its test file.
    """
    content, _ = read_utf8(Path(path))
    by_index, labels = parse_libsvm(content, str(path))
    if np.isnan(labels).any():
        line = line_numbers(content)[np.isnan(labels).argmax()]
        raise InputError(
            f"{path}, line {line}: the label is missing. Start the line with one; 0 will do if it is unknown"
        )
    lowest, highest = 1, n_features or MAX_INDEX
    outside = np.flatnonzero((by_index.indices < lowest) | (by_index.indices > highest))
    if outside.size:
        line = line_numbers(content)[np.searchsorted(by_index.indptr, outside[0], side="right") - 1]
        index = by_index.indices[outside[0]]
        raise InputError(f"{path}, line {line}: index {index} is not between {lowest} and {highest}")
    shape = (len(labels), n_features or max(by_index.shape[1] - 1, 1))
    return sparse.csr_matrix((by_index.data, by_index.indices - 1, by_index.indptr), shape=shape), labels


def parse_libsvm(
    content: bytes, source: str, first_line: int = 1
) -> tuple[sparse.csr_matrix, NDArray[np.float64]]:
    """Parse LIBSVM text into labels and a matrix whose column j holds index j, from 0. No label is NaN."""
    if b"\r" in content:  # to scikit-learn, a lone CR ends neither a line nor a comment
        content = b"\n".join(content.splitlines())
    try:
        X, labels = load_svmlight_file(BytesIO(content), zero_based=True)
        sound = X.shape[1] <= MAX_INDEX + 1 and np.isfinite(X.data).all() and np.isfinite(labels).all()
    except (ValueError, OverflowError):
        sound = False
    if not sound:
        # scikit-learn refuses unsorted indices, and never says on which line a fault lies.
        tidy = (_tidy(words, f"{source}, line {line}") for line, words in _rows(content, first_line))
        X, labels = load_svmlight_file(BytesIO(b"\n".join(tidy)), zero_based=True)
    if not len(labels):
        raise InputError(f"{source} has no rows")
    return X, labels


def line_numbers(content: bytes) -> NDArray[np.int64]:
    """The line of the file on which each row stands."""
    lines = content.splitlines()
    return 1 + np.flatnonzero([line.lstrip()[:1] not in (b"", b"#") for line in lines])


def query_ids(content: bytes) -> NDArray[np.object_] | None:
    """Each row's ``qid`` as it is written, if any row has one. The others get an empty one."""
    if b"qid:" not in content:
        return None
    rows = (line.partition(b"#")[0] for line in content.splitlines())
    ids = [match[1].decode() if (match := _QUERY.search(row)) else "" for row in rows if row.strip()]
    return np.array(ids, dtype=object) if any(ids) else None


def _rows(content: bytes, first_line: int) -> Iterator[tuple[int, list[bytes]]]:
    for number, line in enumerate(content.splitlines(), first_line):
        if words := line.partition(b"#")[0].split():
            yield number, words


def _tidy(words: list[bytes], place: str) -> bytes:
    """Check one row, and give it back with its indices in order."""
    label, *pairs = words
    if b":" in label:
        label, pairs = b"nan", words
    elif not _is_finite(label):
        raise InputError(f"{place}: the label {_shown(label)} is not a finite number")
    by_index: dict[int, bytes] = {}
    for pair in pairs:
        digits, _, value = pair.partition(b":")
        if digits == b"qid" or pair == b"0:?":  # LIBSVM's manual writes a new row of a kernel file so
            continue
        if not digits.isdigit() or not value:
            raise InputError(f"{place}: {_shown(pair)} is not index:value with a whole index from 0 up")
        if float(digits) > MAX_INDEX:
            raise InputError(f"{place}: index {_shown(digits)} is above the limit of {MAX_INDEX:,}")
        if not _is_finite(value):
            raise InputError(f"{place}: the value in {_shown(pair)} is not a finite number")
        index = int(float(digits))
        if index in by_index:
            raise InputError(f"{place}: index {index} is repeated")
        by_index[index] = value
    return b" ".join([label, *(b"%d:%b" % item for item in sorted(by_index.items()))])


def _is_finite(word: bytes) -> bool:
    try:
        return math.isfinite(float(word))
    except ValueError:
        return False


def _shown(word: bytes) -> str:
    return repr(word[:40].decode(errors="replace"))
