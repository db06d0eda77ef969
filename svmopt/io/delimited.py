"""CSV, TSV and their relatives. pandas parses; this file tells it the dialect, and keeps the line numbers."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svmopt.io.header import Row, find_layout
from svmopt.io.spelling import EMPTY_NUMBER, is_ambiguous, is_number, shown_decimal, tidy
from svmopt.io.table import Cells, ReadOptions, Table
from svmopt_solvers.errors import InputError

MAX_COLUMNS = 100_000
_SAMPLE_ROWS = 300
_SAMPLE_BYTES = 2**17
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotechar: str = '"'
    escapechar: str | None = None

    def rows(self, lines: Iterable[bytes], source: str) -> Iterator[tuple[int, Row]]:
        """Each row, with the line on which it starts."""
        reader = csv.reader(map(bytes.decode, lines), skipinitialspace=True, **vars(self))
        start = 1
        try:
            for row in reader:
                yield start, row
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{source}, line {start}: {error}. Is a quote left open?") from None


def read_delimited(
    content: bytes, source: str, options: ReadOptions, expected: Collection[str], delimiter: str | None = None
) -> Table:
    """Read UTF-8 text as a table. ``expected`` are column names that help to find the header."""
    content = _with_plain_lines(content, source)
    if announced := re.match(rb'"?sep=([,;\t|])"?[,;\t]*(?=\r?\n)', content):
        content, delimiter = content[announced.end() :], announced[1].decode()
    dialect = Dialect(delimiter or _find_delimiter(_top_lines(content), source))
    if dialect.delimiter == " ":
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    top = [(line, list(map(tidy, row))) for line, row in dialect.rows(_top_lines(content), source)]
    rows = [row for _, row in top]
    if not any(map(any, rows)):
        raise InputError(f"{source} is empty")
    layout = find_layout(rows, expected, options.header)
    if layout.first_data == len(rows):
        raise InputError(f"{source} has a header and no rows")
    if layout.header is None:
        header = [""] * _usual_width(rows[layout.first_data :])[0]
    else:
        header = rows[layout.header]

    table = read_rows(content, source, dialect, top[layout.first_data][0], header, options)
    table.named = layout.header is not None
    skipped = [
        line for i, (line, row) in enumerate(top[: layout.first_data]) if any(row) and i != layout.header
    ]
    if skipped:
        table.notes.insert(
            0, f"Skipped as titles or units, above the data: line {', '.join(map(str, skipped))}."
        )
    if not table.named:
        table.default_target = next(reversed(table.columns))
        table.notes.append(f"There is no header, so the columns are called 1 to {len(table.columns)}.")
    return table


def read_rows(
    content: bytes, source: str, dialect: Dialect, first_line: int, header: Row, options: ReadOptions
) -> Table:
    """Read the rows from ``first_line`` on. A column with no name in ``header`` is called by its number."""
    body = content[sum(map(len, islice(BytesIO(content), first_line - 1))) :]
    sample = [list(map(tidy, row)) for _, row in dialect.rows(_top_lines(body), source)]
    width = max([len(header), *map(len, sample)])
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns; the limit for a table is {MAX_COLUMNS:,}")
    decimal = options.decimal or _find_decimal(sample, dialect.delimiter)
    try:
        columns = _parse(body, dialect, width, sample, decimal)
    except pd.errors.ParserError as error:
        raise _explain(error, body, source, dialect, first_line, len(header)) from None

    table = Table(
        source, {}, first_line + _line_offsets(body, source, dialect, len(columns[0])), decimal=decimal
    )
    is_data = _data_rows(columns, table)
    if not is_data.any():
        raise InputError(f"{source} has a header and no rows")
    if not is_data.all():
        columns, table.lines = [cells[is_data] for cells in columns], table.lines[is_data]
    while not (len(columns) <= len(header) and header[len(columns) - 1]) and _blank(columns[-1]).all():
        columns.pop()
    _check_widths(columns, len(header), content, dialect, table)
    table.columns = dict(zip(_names(header[: len(columns)], table), columns, strict=True))
    return table


def _with_plain_lines(content: bytes, source: str) -> bytes:
    if b"\0" in content:
        if content.count(b"\0", 0, 4096) > content.count(b"\n", 0, 4096) * 50 + 2:
            raise InputError(
                f"{source} is not a text table. It can be CSV, TSV, xlsx, ARFF, NPZ or LIBSVM text"
            )
        content = content.replace(b"\0", b"")
    if b"\r" in content and re.search(rb"\r(?!\n)", content):
        content = b"\n".join(content.splitlines())
    return content


def _top_lines(content: bytes) -> list[bytes]:
    """Enough lines to judge a file by: a few hundred, or fewer if they are long."""
    lines: list[bytes] = []
    size = filled = 0
    for line in BytesIO(content):
        lines.append(line)
        size += len(line)
        filled += bool(line.strip(b" \t\r\n,;"))
        if filled >= _SAMPLE_ROWS or (size > _SAMPLE_BYTES and filled >= 20):
            break
    return lines


def _usual_width(rows: Iterable[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _find_delimiter(lines: list[bytes], source: str) -> str:
    """The delimiter that gives the most rows one width. A tie goes against the comma, which may be decimal."""
    agreeing = {}
    for delimiter in "\t;|,":
        try:
            width, count = _usual_width(row for _, row in Dialect(delimiter).rows(lines, source))
        except InputError:
            continue  # a long line is one overlong cell under the wrong delimiter
        if width > 1:
            agreeing[delimiter] = count
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    words = [line.decode().split() for line in lines]
    return (
        " " if _usual_width(words)[0] > 1 and any(map(is_number, words[-1] + words[len(words) // 2])) else ","
    )


def _find_decimal(sample: list[Row], delimiter: str) -> str | None:
    cells = {cell for row in sample for cell in row}
    if shown := shown_decimal(cells):
        return shown
    unclear = [cell for cell in cells if is_ambiguous(cell)]
    if delimiter == "," or (delimiter != ";" and unclear and not any("," in cell for cell in unclear)):
        return "."
    return None


def _parse(body: bytes, dialect: Dialect, width: int, sample: list[Row], decimal: str | None) -> list[Cells]:
    """Let pandas convert the columns of plain numbers. The others keep their text, for a closer look."""
    fraction = rf"([{decimal}]\d*)?" if decimal else ""
    # Leading zeros and very long whole numbers mark codes, whose spelling a float would lose.
    plain = re.compile(rf"[+-]?(0|[1-9]\d{{0,14}})?{fraction}([eE][+-]?\d+)?", re.ASCII)
    text = {
        j
        for row in sample
        for j, cell in enumerate(row)
        if not (cell in EMPTY_NUMBER or plain.fullmatch(cell))
    }
    text |= set(range(width)) - {
        j for row in sample for j, cell in enumerate(row) if cell not in EMPTY_NUMBER
    }

    def read() -> Any:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                BytesIO(body),
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(text, object),
                na_values={j: [""] if j in text else list(EMPTY_NUMBER) for j in range(width)},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal=decimal or ".",
                **vars(dialect),
            )

    frame = read()
    if surprises := {j for j, dtype in enumerate(frame.dtypes) if j not in text and dtype.kind not in "iuf"}:
        text |= surprises
        frame = read()
    return [frame[j].to_numpy() for j in range(width)]


def _explain(
    error: Exception, body: bytes, source: str, dialect: Dialect, first_line: int, width: int
) -> InputError:
    line = 1
    for line, row in dialect.rows(BytesIO(body), source):
        if len(row) > width and "EOF" not in str(error):
            return _wrong_width(f"{source}, line {first_line + line - 1}", len(row), width)
    return InputError(f"{source}, line {first_line + line - 1}: a quote is opened and never closed")


def _wrong_width(place: str, found: int, width: int) -> InputError:
    advice = "Put quotes around a cell that holds the delimiter" if found > width else "Is a cell missing?"
    return InputError(f"{place}: the row has {found} cells, and the table has {width} columns. {advice}")


def _line_offsets(body: bytes, source: str, dialect: Dialect, n_rows: int) -> NDArray[np.int64]:
    if dialect.quotechar.encode() in body and body.count(b"\n") + (not body.endswith(b"\n")) != n_rows:
        return np.array([line - 1 for line, _ in dialect.rows(BytesIO(body), source)])
    return np.arange(n_rows)


def _blank(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray(pd.isna(cells))


def _data_rows(columns: list[Cells], table: Table) -> NDArray[np.bool_]:
    """Mark the rows that are neither empty nor a total or a remark below the data."""
    empty = np.arange(len(table.lines))
    for cells in sorted(columns, key=lambda cells: cells.dtype == object):
        empty = empty[_blank(cells[empty])]
    is_data = np.ones(len(table.lines), bool)
    is_data[empty] = False
    for row in np.flatnonzero(is_data)[:0:-1][:20]:
        filled = [j for j, cells in enumerate(columns) if not pd.isna(cells[row])]
        cells = columns[filled[0]]
        first = cells[row]
        if not isinstance(first, str) or is_number(tidy(first)):
            break
        is_remark = filled == [0] and len(columns) > 2 and not is_data[row - 1]
        is_remark |= filled == [0] and len(columns) > 1 and first.startswith(("#", "```", "Source", "Note"))
        if not (is_remark or _SUMMARY.fullmatch(first.strip())) or (cells == first).sum() > 1:
            break
        is_data[row] = False
        table.notes.append(f"Skipped as a total or a remark, below the data: line {table.lines[row]}.")
    return is_data


def _check_widths(columns: list[Cells], width: int, content: bytes, dialect: Dialect, table: Table) -> None:
    """Refuse a row with too many or too few cells, because its values may stand in the wrong columns."""
    if len(columns) > width:
        row = int(np.argmin(_blank(columns[-1])))
        raise _wrong_width(table.place(row), len(columns), width)
    # pandas pads a short row in silence, so look again at those that end in an empty cell.
    suspects = np.flatnonzero(_blank(columns[-1]))
    lines = content.split(b"\n") if suspects.size else []
    delimiter, quote = dialect.delimiter.encode(), dialect.quotechar.encode()
    for row, line in zip(suspects.tolist(), table.lines[suspects].tolist(), strict=True):
        found = lines[line - 1].count(delimiter) + 1
        if quote in lines[line - 1]:
            following = (lines[i] for i in range(line - 1, len(lines)))
            found = len(next(dialect.rows(following, table.source))[1])
        if found < len(columns):
            raise _wrong_width(table.place(row), found, len(columns))


def _names(header: Row, table: Table) -> list[str]:
    names = [name or (f"column {j}" if any(header) else str(j)) for j, name in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{table.source}: {count} columns are called {name!r}. Columns are matched by name, so rename "
                "them; if the first row is data, pass --no-header"
            )
    return names
