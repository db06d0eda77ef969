"""Delimited text, and telling its delimiter and decimal mark from the top of it."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice
from pathlib import Path

from svmopt.io.spelling import is_ambiguous, is_number, shown_decimal, tidy
from svmopt_solvers.errors import InputError

Row = list[str]

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 2**17


@dataclass(frozen=True)
class Text:
    content: bytes
    source: str
    delimiter: str = ","
    quotechar: str = '"'
    escapechar: str | None = None
    path: Path | None = None
    """A file that holds exactly ``content``. pandas reads a file with several threads, and bytes with one."""

    def lines(self, first_line: int = 1) -> BytesIO:
        stream = BytesIO(self.content)
        for _ in islice(stream, first_line - 1):
            pass
        return stream

    def split(
        self, lines: Iterable[bytes], first_line: int = 1, strict: bool = False
    ) -> Iterator[tuple[int, Row]]:
        """Each row of these lines, with the line on which it starts."""
        reader = csv.reader(
            map(bytes.decode, lines),
            delimiter=self.delimiter,
            quotechar=self.quotechar,
            escapechar=self.escapechar,
            skipinitialspace=True,
            strict=strict,
        )
        start = first_line
        try:
            for row in reader:
                yield start, row
                start = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.source}, line {start}: {error}. Is a quote left open?") from None

    def rows(self, first_line: int = 1) -> Iterator[tuple[int, Row]]:
        return self.split(self.lines(first_line), first_line)

    def top_lines(self, first_line: int = 1) -> Iterator[bytes]:
        """Enough lines to judge a file by: a few hundred, or fewer if they are long."""
        size = filled = 0
        for line in self.lines(first_line):
            yield line
            size += len(line)
            filled += bool(line.strip(b" \t\r\n,;"))
            if filled >= _SAMPLE_ROWS or (size > _SAMPLE_BYTES and filled >= 20):
                return

    def top_rows(self, first_line: int = 1) -> list[tuple[int, Row]]:
        return [
            (line, list(map(tidy, row))) for line, row in self.split(self.top_lines(first_line), first_line)
        ]


def usual_width(rows: Iterable[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def find_delimiter(text: Text) -> str:
    """The delimiter that gives the most rows one width. The comma, which may be decimal, loses a tie."""
    lines = list(text.top_lines())
    agreeing = {}
    for delimiter in "\t;|,":
        try:
            width, count = usual_width(row for _, row in replace(text, delimiter=delimiter).split(lines))
        except InputError:
            continue  # under the wrong delimiter, a long line is one overlong cell
        if width > 1:
            agreeing[delimiter] = count
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    words = [line.decode().split() for line in lines]
    is_aligned = usual_width(words)[0] > 1 and any(is_number(word) for row in words for word in row)
    return " " if is_aligned else ","


def find_decimal(sample: list[Row], delimiter: str) -> str | None:
    """The decimal mark that the cells show, or else the one that goes without saying, or else None."""
    cells = {cell for row in sample for cell in row}
    if shown := shown_decimal(cells):
        return shown
    unclear = [cell for cell in cells if is_ambiguous(cell)]
    if delimiter == "," or (delimiter != ";" and unclear and not any("," in cell for cell in unclear)):
        return "."
    return None
