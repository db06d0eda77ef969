"""Finding the header, and the first row of data, among the top rows of a table."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, zip_longest
from statistics import median

import numpy as np

from svmopt.io.delimited.dialect import Row
from svmopt.io.spelling import EMPTY_NUMBER, is_number, shown_decimal, to_number
from svmopt.io.table import name_key

SEARCHED_ROWS = 100
_UNIT = re.compile(r"[(\[].*[)\]]|[-–%$€£¥₹]|°.?|[kcmµ]?(m[23²³]?|g|s|l|L|Wh?|V|A|Pa|N|J|Hz)(/\w+)?|units?")


@dataclass(frozen=True)
class Layout:
    header: int | None
    first_data: int


def find_layout(rows: list[Row], expected: Collection[str], has_header: bool | None) -> Layout:
    """Tell titles, names, units and data apart. ``expected`` are names that the user has asked for."""
    top = _Top(rows)
    header = None if has_header is False else top.row_naming(expected)
    if header is None and has_header is not False:
        header = top.row_of_words_over_numbers()
    if header is None:
        first = next(i for i, row in enumerate(rows) if top.is_full(row) or top.is_data(row))
        if not (top.stands_out(first) if has_header is None else has_header):
            return Layout(None, first)
        header = first
    return Layout(header, header + 1 + top.holds_units(header + 1))


def name_keys(expected: Collection[str]) -> set[str]:
    """The keys of those that are names, and not positions."""
    return {name_key(name) for name in expected if not is_number(name)} - {"", "first", "last"}


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_word(cell: str) -> bool:
    return cell not in EMPTY_NUMBER and not is_number(cell)


class _Top:
    """The top rows, with what the rest of them say about each column."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        used = [row for row in rows if any(row)]
        body = used[len(used) // 2 :][-SEARCHED_ROWS:]
        self.usual_filled = median(map(_filled, body))
        votes: Counter[int] = Counter()
        for row in body:
            votes.update(
                {j: -1 if _is_word(cell) else 1 for j, cell in enumerate(row) if cell not in EMPTY_NUMBER}
            )
        self.numeric = {j for j, vote in votes.items() if vote > 0}

    def in_numeric_columns(self, row: Row) -> Row:
        return [cell for j, cell in enumerate(row) if j in self.numeric]

    def is_full(self, row: Row) -> bool:
        # A pandas index column has no name, so ",y" can head two columns.
        return _filled(row) + (row[:1] == [""] and any(row)) > self.usual_filled / 2

    def is_data(self, row: Row) -> bool:
        cells = self.in_numeric_columns(row)
        return any(map(is_number, cells)) and not any(map(_is_word, cells))

    def row_naming(self, expected: Collection[str]) -> int | None:
        keys = name_keys(expected)
        hits = {
            i: (len(keys.intersection(map(name_key, row))), len(set(row) - {""}))
            for i, row in enumerate(self.rows[:SEARCHED_ROWS])
            if keys and self.is_full(row)
        }
        best = max(hits, key=hits.__getitem__, default=None)
        return best if best is not None and hits[best][0] else None

    def row_of_words_over_numbers(self) -> int | None:
        """The row above the data with the most distinct names; group names and titles have fewer."""
        scores: dict[int, tuple[int, bool, bool]] = {}
        for i, row in enumerate(self.rows[:SEARCHED_ROWS]):
            cells = self.in_numeric_columns(row)
            if 2 * sum(map(is_number, cells)) > len(cells) and _filled(row) >= self.usual_filled and scores:
                break
            if self.is_data(row) and _filled(row) >= self.usual_filled:
                break
            if self.is_full(row) and any(map(_is_word, cells)):
                is_remark = row[0].startswith("#") or row[0].endswith(":")
                above_a_gap = i + 1 < len(self.rows) and not any(self.rows[i + 1])
                scores[i] = (len(set(row) - {""}), not is_remark, not above_a_gap)
        return max(scores, key=scores.__getitem__, default=None)

    def recurs(self, i: int) -> list[bool]:
        """For each word of row i, in a column whose values repeat, whether it comes again below."""
        found = []
        for j, cell in enumerate(self.rows[i]):
            below = [row[j] for row in self.rows[i + 1 :] if j < len(row) and row[j]]
            if _is_word(cell) and j not in self.numeric and len(set(below)) < len(below):
                found.append(cell in below)
        return found

    def stands_out(self, i: int) -> bool:
        """Whether a row with no word above a number is a header all the same."""
        numbers = [cell for cell in self.rows[i] if is_number(cell)]
        if len(numbers) >= 3 and numbers == [str(j) for j in range(len(numbers))]:
            return True  # how pandas names the columns of an array
        return (not numbers or self.is_an_axis(i)) and not any(self.recurs(i))

    def is_an_axis(self, i: int) -> bool:
        """Whether row i is like wavelengths or years: in order, and far from the rest or evenly spaced."""
        used = [j for j, cell in enumerate(self.rows[i]) if is_number(cell)]
        rows = [row for row in self.rows[i:] if len(row) == len(self.rows[i]) and any(row)]
        if len(used) < 3 or len(rows) < 5:
            return False
        mark = shown_decimal(chain(*rows)) or "."
        values = np.array([[to_number(row[j], mark) for j in used] for row in rows], dtype=float)
        first, steps = values[0], np.diff(values)
        low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
        is_even = np.asarray(np.isclose(steps, steps[:, :1], rtol=1e-3, atol=0).all(axis=1))
        is_far = np.maximum(low - first, first - high) > high - low
        is_in_order = (steps[0] > 0).all() or (steps[0] < 0).all()
        return bool(
            is_in_order and (is_far.mean() > 0.9 or (len(used) >= 6 and is_even[0] and is_even.sum() == 1))
        )

    def holds_units(self, i: int) -> bool:
        if i + 1 >= len(self.rows) or any(map(is_number, self.rows[i])) or any(self.recurs(i)):
            return False
        # A name that is merged down over the row of units stands in both.
        filled = [cell for cell, name in zip_longest(self.rows[i], self.rows[i - 1]) if cell and cell != name]
        # One word among numbers may be a stray value, which has to be reported rather than skipped.
        words = set(filter(_is_word, self.in_numeric_columns(self.rows[i])))
        return len(words) > 1 or (bool(filled) and all(map(_UNIT.fullmatch, filled)))
