"""Excel workbooks. A sheet goes through the CSV reader, so that titles and totals are treated alike."""

import csv
import warnings
from collections.abc import Collection
from datetime import datetime, timedelta
from io import StringIO
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from svmopt.io.delimited.dialect import Row, Text
from svmopt.io.delimited.header import SEARCHED_ROWS, name_keys
from svmopt.io.delimited.reading import read_with_header
from svmopt.io.formats.archives import opening_archive
from svmopt.io.spelling import is_ambiguous, is_number
from svmopt.io.table import UNSAVED, ReadOptions, Table, name_key
from svmopt_solvers.runtime.errors import InputError, unknown_name

_BEST_FITNESS = 4


def read_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    from openpyxl.reader.excel import ExcelReader

    with (
        opening_archive(path, "an xlsx workbook") as archive,
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
    ):
        book = ExcelReader(file, read_only=True, data_only=True)
        book.read()
        sheets = {sheet.title: sheet for sheet in book.wb.worksheets}
        if options.sheet is not None and options.sheet not in sheets:
            raise InputError(f"{path}: {unknown_name('sheet', options.sheet, sheets)}")
        parts = {sheet.name: relation.target for sheet, relation in book.parser.find_sheets()}
        is_uncalculated = b'fullCalcOnLoad="1"' in archive.read(book.parser.workbook_part_name)
        visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
        best: tuple[int, str, list[Row]] = (0, "", [])
        for title in [options.sheet] if options.sheet else visible:
            rows = _rows(sheets[title], archive.open(parts[title]), is_uncalculated)
            best = max(best, (_fitness(rows, expected), title, rows), key=itemgetter(0))
            if best[0] == _BEST_FITNESS:
                break
    fitness, title, rows = best
    if not fitness:
        raise InputError(f"{path} has no sheet with a table on it")
    width = max(map(len, rows))
    text = StringIO()
    csv.writer(text, delimiter="\t").writerows(row and row + [""] * (width - len(row)) for row in rows)
    table = read_with_header(Text(text.getvalue().encode(), str(path), "\t"), options, expected)
    table.line_word, table.has_unsaved = "row", UNSAVED in text.getvalue()
    if UNSAVED in table.columns:
        raise table.unsaved_error(f"{path}: a name in the header")
    if len(visible) > 1 and not options.sheet:
        table.notes.insert(0, f"Read the sheet {title!r}; --sheet picks another of {visible}.")
    return table


def _fitness(rows: list[Row], expected: Collection[str]) -> int:
    """0 for a sheet with no table. A cover sheet may have rows, but lacks columns or the expected names."""
    if sum(map(any, rows)) < 2:
        return 0
    keys = name_keys(expected)
    has_a_name = not keys or any(keys.intersection(map(name_key, row)) for row in rows[:SEARCHED_ROWS])
    return 1 + (sum(len(row) > 1 for row in rows) > 1) + 2 * has_a_name


def _rows(sheet: Any, xml: IO[bytes], is_uncalculated: bool) -> list[Row]:
    sheet.reset_dimensions()  # the size that a sheet claims is often wrong
    rows = []
    for values in sheet.iter_rows(values_only=True):
        row = [_as_text(value) for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    merged, unsaved = _merged_and_unsaved(xml, is_uncalculated)
    for i, j in unsaved:
        _put(rows[i], j, UNSAVED)
    _fill_merged(rows, merged)
    return rows


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and is_ambiguous(str(value)):
        return f"{value}0"  # so that 1.234 is never taken for thousands
    if isinstance(value, datetime) and value < datetime(1900, 2, 1):
        # Formatted as a time of day, a duration of a day or more comes as a date in Excel's first month.
        value = value - datetime(1900, 1, 1) + timedelta(days=1)
    return "" if value is None else " ".join(str(value).split())


def _merged_and_unsaved(xml: IO[bytes], is_uncalculated: bool) -> tuple[list[str], list[tuple[int, int]]]:
    """A sheet's merged ranges, and its formulas with no saved value. Streaming, openpyxl shows neither.

    Some programs save every formula as 0, and mark the workbook as uncalculated.
    """
    from openpyxl.utils import coordinate_to_tuple

    merged, saved, i = [], {}, 0
    for _, element in iterparse(xml):
        if element.tag.endswith("}mergeCell"):
            merged.append(element.attrib["ref"])
        elif element.tag.endswith("}row"):
            namespace, i = element.tag.removesuffix("row"), int(float(element.get("r", i + 1)))
            for j, cell in enumerate(element, 1):
                if cell.find(f"{namespace}f") is not None:
                    column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else j
                    value = cell.findtext(f"{namespace}v")
                    saved[i - 1, column - 1] = value if cell.get("t") == "str" else value or None
            element.clear()
    are_stand_ins = is_uncalculated and set(saved.values()) == {"0"}
    return merged, [place for place, value in saved.items() if value is None or are_stand_ins]


def _fill_merged(rows: list[Row], merged: list[str]) -> None:
    """Give each cell of a merged range its value. A title or a remark stays one cell, to stand out."""
    from openpyxl.utils import range_boundaries

    width = max(map(len, rows), default=0)
    for left, top, right, bottom in map(range_boundaries, merged):
        covered = rows[top - 1 : bottom]
        value = covered[0][left - 1] if covered and len(covered[0]) >= left else ""
        for row in filter(any, covered if value else ()):
            is_data = any(map(is_number, chain(islice(row, left - 1), islice(row, right, None))))
            for j in range(left - 1, min(right, width) if is_data else left):
                _put(row, j, value)


def _put(row: Row, j: int, value: str) -> None:
    row += [""] * (j + 1 - len(row))
    row[j] = value
