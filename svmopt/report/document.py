"""What a report says, in no format yet. All its strings are plain text, which each format escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite, isnan
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["", "good", "warn", "bad"]

NOTHING = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """The number behind the text, for sorting and for CSV."""
    tone: Tone = ""
    strong: bool = False
    link: str = ""
    remark: str = ""
    """What qualifies the number, such as "2 failed"."""

    @property
    def shown(self) -> str:
        return f"{self.text} ({self.remark})" if self.remark else self.text


@dataclass(frozen=True)
class ResultTable:
    name: str
    caption: str
    columns: list[str]
    rows: list[list[Cell]]
    caveats: Sequence[str] = ()
    """Sentences without which the numbers would mislead. Every format prints them with the table."""

    def numeric(self) -> list[bool]:
        return [any(row[k].value is not None for row in self.rows) for k in range(len(self.columns))]

    def without_empty_columns(self) -> "ResultTable":
        kept = [k for k in range(len(self.columns)) if any(row[k].text != NOTHING for row in self.rows)]
        rows = [[row[k] for k in kept] for row in self.rows]
        return replace(self, columns=[self.columns[k] for k in kept], rows=rows)


@dataclass(frozen=True)
class Chart:
    """A figure, and the numbers that it draws."""

    name: str
    caption: str
    draw: Callable[["Figure"], None]
    size: tuple[float, float]
    columns: Sequence[str]
    data: Sequence[Sequence[object]]
    caveats: Sequence[str] = ()
    """Sentences without which the figure would mislead. They are drawn into it."""


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    text: list[str] = field(default_factory=list)
    tables: list[ResultTable] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    headline: str
    tone: Tone
    points: list[tuple[str, str]]
    """Each is a short lead and its sentence."""


def number(value: float | None, form: str = ".3g", *, strong: bool = False, tone: Tone = "") -> Cell:
    if value is None or isnan(value):
        return Cell(NOTHING)
    text = f"{value:{form}}" if isfinite(value) else "∞" if value > 0 else "-∞"
    return Cell(text, value, tone, strong)


def small(value: float | None) -> Cell:
    """A gap or a residual."""
    return Cell("0", 0.0) if value == 0 else number(value, ".1e")


def seconds(value: float | None, *, strong: bool = False) -> Cell:
    return number(value, ".0f" if value and value >= 100 else "#.3g", strong=strong)


def gap_text(gap: float) -> str:
    """A tolerance as people write it: 1e-5."""
    mantissa, _, exponent = f"{gap:.1e}".partition("e")
    return f"{mantissa.removesuffix('.0')}e{int(exponent)}" if exponent else mantissa


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
