"""How the report's figures look, and how they are saved."""

import io
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import floor, log10
from textwrap import wrap
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Bbox

from svmopt.experiment.results.records import Entry
from svmopt.plot import SolverStyle, plain, solver_styles
from svmopt.report.document import Chart

Styles = dict[str, SolverStyle]

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LETTERS_PER_INCH = 13
_SMALL_LETTERS_PER_INCH = 17
_SMALL_LINE_INCHES = 0.135
_BASELINE_MARKERS = "DP^vX<>hpd"
_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "text.usetex": False,
    # Text stays text, in fonts that journals accept, and equal results give equal files.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "svmopt",
}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None}}


def choose_styles(entries: list[Entry]) -> Styles:
    """One style for each label. A solver keeps its own colour and marker under any label."""
    named = {e.solver: f"{e.method} {e.solver}".strip() if e.kind == "solver" else e.solver for e in entries}
    by_name = solver_styles(named.values())
    styles = {label: by_name[name] for label, name in named.items()}
    # Baselines are drawn as single points, where line styles tell nothing apart.
    baselines = dict.fromkeys(entry.solver for entry in entries if entry.kind == "baseline")
    taken = {style.marker for label, style in styles.items() if label not in baselines}
    free = [marker for marker in _BASELINE_MARKERS if marker not in taken] + list("x+1234")
    for k, label in enumerate(baselines):
        styles[label] = replace(styles[label], marker=free[k % len(free)], linestyle="-")
    return styles


def render(chart: Chart) -> dict[str, bytes]:
    """The chart as SVG and as PDF."""
    files = {}
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # A browser has the glyphs that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=chart.size, layout="constrained")
        chart.draw(figure)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        page = _add_caveats(figure, chart.caveats)
        for kind, metadata in _UNDATED.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, metadata=metadata, bbox_inches=page)
            files[kind] = buffer.getvalue()
    return files


def _add_caveats(figure: Figure, caveats: Sequence[str]) -> Bbox | None:
    """Write them under the figure, and return the page that holds both."""
    if not caveats:
        return None
    for key in figure.legends:  # They would move to the foot of the longer page.
        key.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    width, height = figure.get_size_inches()
    lines = wrap(" ".join(caveats), int(width * _SMALL_LETTERS_PER_INCH))
    figure.text(0.01, 0, "\n".join(map(plain, lines)), va="top", fontsize=7.5)
    return Bbox.from_extents(0, -_SMALL_LINE_INCHES * len(lines) - 0.05, width, height)


def title(text: str, inches: float) -> str:
    """A user's text, wrapped to a width."""
    return "\n".join(map(plain, wrap(text, int(inches * _LETTERS_PER_INCH), max_lines=3, placeholder=" …")))


def legend(figure: Figure, labels: Iterable[str], styles: Styles) -> None:
    """One legend under the whole figure, which grows to hold it."""
    names = list(dict.fromkeys(labels))
    width, height = figure.get_size_inches()
    shown = [name if len(name) <= 60 else name[:59] + "…" for name in names]
    columns = max(1, min(len(names), int(width * _LETTERS_PER_INCH / (max(map(len, shown)) + 9))))
    lines = -(-len(names) // columns)
    handles = [Line2D([], [], **styles[name].line()) for name in names]
    figure.legend(handles, list(map(plain, shown)), loc="outside lower center", ncols=-(-len(names) // lines))
    figure.set_size_inches(width, height + 0.2 * lines)


def logarithmic(ax: Axes, which: str) -> None:
    """Call after drawing. Plain labels and no minor ticks draw several times faster than the default."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        low, high = axis.get_view_interval()
        decades = log10(high / low)
        steps = (1,) if decades > 2.2 else (1, 2, 5) if decades > 0.7 else (1, 1.5, 2, 3, 4, 5, 6, 8)
        axis.set_major_locator(LogLocator(subs=steps, numticks=7))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(
            FuncFormatter(_decimal if low > 1e-4 and high < 1e5 and decades < 5 else _power)
        )
    ax.grid(True)


def _decimal(value: float, _: object) -> str:
    return f"{value:g}"


def _power(value: float, _: object) -> str:
    exponent = floor(log10(value) + 1e-9)
    mantissa = f"{value / 10.0**exponent:.2g}×".removeprefix("1×")
    return f"{mantissa}10{str(exponent).translate(_SUPERSCRIPTS)}"
