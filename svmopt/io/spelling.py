"""How people write one cell: numbers in either convention, dates, and words for "nothing here"."""

import re
import unicodedata
from collections.abc import Iterable

EMPTY = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
# In a column of text these can be real values.
EMPTY_NUMBER = EMPTY | {"-", "--", "–", "—", ".", "None", "na", "N/a", "n.a.", "NAN", "Null"}
TWO_CAPITALS = re.compile("[A-Z]{2}")


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return re.compile(
        rf"[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII
    )


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_WITH_UNIT = re.compile(
    r"([+-]?)([$€£¥₹]?) ?([+-]?[\d.,](?:[\d.,' ]{0,40}\d)?) ?([^\d\s.,:/+-][^\d\s]{0,11}[23]?)?"
)
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(\d\d)?"  # 2024-01-31, 31.01.2024
    r"|\d\d?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4}"  # 31 Jan 2024, January 31, 2024
)
_DATE = re.compile(rf"(?:{_DAY})([ T]\d\d?:\d\d.*)?")


def tidy(cell: str) -> str:
    """The cell without stray spaces and invisible characters, and with its accents composed."""
    if cell.isascii() and cell.isprintable() and " " not in cell:
        return cell
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", cell)).split())


def _plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")


def to_number(cell: str, decimal: str) -> float | None:
    cell = _plain(cell)
    if not _NUMBER[decimal].fullmatch(cell):
        return None
    return float(re.sub(rf"[^\deE+\-{decimal}]", "", cell).replace(",", "."))


def decimal_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number: none, one, or both."""
    cell = _plain(cell)
    return "".join(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def is_ambiguous(cell: str) -> bool:
    """Whether the cell, like 1,234 or 1.234, is a different number under each decimal mark."""
    return ("," in cell or "." in cell) and len(decimal_marks(cell)) == 2


def shown_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the unambiguous cells show, if any do."""
    marks = [decimal_marks(cell) for cell in cells if "," in cell or "." in cell]
    points, commas = marks.count("."), marks.count(",")
    return None if not points + commas else "." if points >= commas else ","


def split_unit(cell: str) -> tuple[str, str]:
    """Split "$5", "12 %" or "3.5 kg" into number and unit. Any other cell has no unit."""
    match = None if is_number(cell) else _WITH_UNIT.fullmatch(cell)
    if match and is_number(number := match[1] + match[3]):
        return number, match[2] + (match[4] or "")
    return cell, ""


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def category_key(cell: str) -> str:
    """What spellings of one category share: "Yes", "yes" and "yes." are one, and so are "07" and "7.0".

    One or two letters keep their case, because codes such as AA, Aa and aa differ only by it.
    """
    if re.fullmatch(r"\d{1,15}(\.0*)?", cell, re.ASCII):
        return str(int(float(cell)))
    key = unicodedata.normalize("NFKC", cell)
    key = key.removesuffix(".") or key
    return key.casefold() if len(key) > 2 or key.casefold() in ("no", "ok") else key
