"""The formats that are zip archives: Excel workbooks and NumPy's NPZ."""

import csv
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from svmopt.io.compression import check_size
from svmopt.io.delimited import read_with_header
from svmopt.io.dialect import Text
from svmopt.io.table import ReadOptions, Table
from svmopt_solvers.errors import InputError, unknown_name

# What zipfile, NumPy, openpyxl and the JSON and XML parsers raise on content that they do not expect.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError, SyntaxError),
)
_FEATURE_NAMES = ("x", "data", "features")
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


def read_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    """Read one sheet. It goes through the CSV reader, so that titles and totals are treated alike."""
    from openpyxl import load_workbook

    with (
        opening_archive(path, "an xlsx workbook"),
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
    ):
        sheets = {
            sheet.title: sheet for sheet in load_workbook(file, read_only=True, data_only=True).worksheets
        }
        if options.sheet is not None and options.sheet not in sheets:
            raise InputError(f"{path}: {unknown_name('sheet', options.sheet, sheets)}")
        visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
        for title in [options.sheet] if options.sheet else visible:
            rows = _cells(sheets[title])
            if sum(len(row) > 0 for row in rows) > 1:
                break
        else:
            raise InputError(f"{path} has no sheet with a table on it")
    width = max(map(len, rows))
    text = StringIO()
    csv.writer(text, delimiter="\t").writerows(row and row + [""] * (width - len(row)) for row in rows)
    table = read_with_header(Text(text.getvalue().encode(), str(path), "\t"), options, expected)
    table.line_word = "row"
    if len(visible) > 1 and not options.sheet:
        table.notes.insert(0, f"Read the sheet {title!r}; --sheet picks another of {visible}.")
    return table


def _cells(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the size that a sheet claims is often wrong
    rows = []
    for values in sheet.iter_rows(values_only=True):
        row = [_as_text(value) for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    return rows


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else " ".join(str(value).split())


def read_npz(path: Path) -> Table:
    """Read the array ``X``, a row per example, and any arrays with one value per row, such as ``y``."""
    with opening_archive(path, "an NPZ file of plain arrays") as archive:
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }
    matrices = [name for name in arrays if name.lower() in _FEATURE_NAMES]
    matrices = matrices or [name for name, array in arrays.items() if array.ndim > 1]
    if len(matrices) != 1:
        raise InputError(f"{path} needs its features in one array called X. It holds: {', '.join(arrays)}")
    X = arrays.pop(matrices[0])
    if X.dtype.kind not in "biuf" or not X.ndim or not X.size:
        raise InputError(
            f"{path}: {matrices[0]} must hold rows of real numbers; it is {X.dtype} of shape {X.shape}"
        )
    columns = {}
    for name, array in arrays.items():
        if array.size == len(X) and array.dtype.kind in "biufUS":
            columns[name] = (
                array.ravel() if array.dtype.kind in "iuf" else array.ravel().astype(str).astype(object)
            )
        elif name.lower() in _TARGET_NAMES:
            raise InputError(
                f"{path}: {name} has shape {array.shape}, and needs one value for each of {len(X)} rows"
            )
    targets = [name for name in columns if name.lower() in _TARGET_NAMES or len(columns) == 1]
    return Table(
        str(path),
        columns,
        np.arange(1, len(X) + 1),
        default_target=targets[0] if targets else None,
        matrix=X.reshape(len(X), -1),
        line_word="row",
    )
