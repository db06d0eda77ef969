"""CSV, TSV and their relatives: from the text to its dialect, its header and its rows."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, pairwise

from svmopt.io.delimited.dialect import Row, Text, find_delimiter, usual_width
from svmopt.io.delimited.header import find_layout
from svmopt.io.delimited.rows import read_rows
from svmopt.io.spelling import is_number, shown_decimal
from svmopt.io.table import ReadOptions, Table, listed
from svmopt_solvers.runtime.errors import InputError


def read_delimited(text: Text, options: ReadOptions, expected: Collection[str]) -> Table:
    """Read text of any delimiter. ``expected`` are column names that help to find the header."""
    text = _with_plain_lines(text)
    if announced := re.match(rb'"?sep=([,;\t|])"?[,;\t]*(?=\r?\n)', text.content):
        text = replace(
            text, content=text.content[announced.end() :], delimiter=announced[1].decode(), path=None
        )
    else:
        text = replace(text, delimiter=find_delimiter(text))
    if text.delimiter == " ":
        single_spaced = b"\n".join(b" ".join(line.split()) for line in text.content.splitlines())
        text = replace(text, content=single_spaced, path=None)
    return read_with_header(text, options, expected)


def read_with_header(text: Text, options: ReadOptions, expected: Collection[str]) -> Table:
    """Read text whose delimiter is known."""
    top = text.top_rows()
    rows = [row for _, row in top]
    if not any(map(any, rows)):
        raise InputError(f"{text.source} is empty")
    layout = find_layout(rows, expected, options.header)
    if layout.first_data == len(rows):
        raise InputError(f"{text.source} has a header and no rows")
    header = (
        [""] * usual_width(rows[layout.first_data :])[0] if layout.header is None else rows[layout.header]
    )

    first_line = top[layout.first_data][0]
    lacks_a_name = _has_row_names(text, first_line, len(header), rows[layout.first_data :])
    table = read_rows(text, first_line, [""] * lacks_a_name + header, options)
    if lacks_a_name:
        table.notes.insert(
            0, "The header is one name short. As in R, the first column is the one without: 'column 1'."
        )
    above = top[: layout.first_data]
    if skipped := [str(line) for i, (line, row) in enumerate(above) if any(row) and i != layout.header]:
        table.notes.insert(0, f"Skipped as titles or units, above the data: line {listed(skipped)}.")
    if layout.header is not None and options.header is None and sum(map(is_number, header)) > len(header) / 2:
        table.notes.append(f"Read line {top[layout.header][0]} as names. If it is data, pass --no-header.")
    if layout.header is None:
        table.named, table.default_target = False, next(reversed(table.columns))
        table.notes.append(f"There is no header, so the columns are called 1 to {len(table.columns)}.")
    return table


def _has_row_names(text: Text, first_line: int, n_names: int, rows: list[Row]) -> bool:
    """Whether every row starts with a cell that the header does not name, as R writes its tables."""
    rows = [row for row in rows if any(row)]
    if any(len(row) != n_names + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    columns = list(zip(*rows, strict=True))
    are_digits = [all(cell.lstrip("-").isdecimal() for cell in cells) for cells in columns]
    is_quoted = text.lines(first_line).read(1) == b'"'
    if (
        not is_quoted
        and columns[0] != tuple(map(str, range(1, len(rows) + 1)))
        and any(map(is_number, columns[0]))
    ):
        return False
    # Two columns of digits may be one number, which its decimal comma has split.
    may_be_split = any(map(all, pairwise(are_digits[1:]))) and not shown_decimal(chain(*rows))
    return text.delimiter != "," or is_quoted or not may_be_split


def _with_plain_lines(text: Text) -> Text:
    """Remove the NULs that pad some exports, and end every line with LF or CRLF."""
    content = text.content
    if b"\0" in content:
        if re.search(rb"[\x01-\x08]", content[:4096]):
            raise InputError(f"{text.source} is not text. It can be CSV, TSV, xlsx, ARFF, NPZ or LIBSVM text")
        content = content.replace(b"\0", b"")
    if re.search(rb"\r[^\n]", content[: 2**20]):
        content = b"\n".join(content.splitlines())
    return text if content is text.content else replace(text, content=content, path=None)
