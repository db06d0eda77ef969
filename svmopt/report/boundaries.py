"""Decision boundaries for data of two features, drawn from the grids of values that the runs stored."""

from dataclasses import replace
from math import isqrt

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svmopt import plot
from svmopt.experiment.cases.split import surface_axes
from svmopt.experiment.results.reading import CaseResults, Results, Row
from svmopt.experiment.results.records import Plane
from svmopt.plot.style import GREY, class_style
from svmopt.report.document import Chart, Section
from svmopt.report.drawing import Styles, legend, title

_SAME_PICTURE = ("seed", "rows")


def boundary_section(results: Results, styles: Styles, most_charts: int) -> Section:
    drawable: dict[str, CaseResults] = {}
    for case in results.cases:
        if case.case.data_hash in results.manifest.planes and any(row.result.surface for row in case.rows):
            varied = [case.case.settings.get(key) for key in case.case.varied if key not in _SAME_PICTURE]
            drawable.setdefault(repr((case.case.table, varied)), case)
    charts = [
        _chart(case, results.manifest.planes[case.case.data_hash], styles)
        for case in list(drawable.values())[:most_charts]
    ]
    return Section("boundaries", "Decision boundaries", charts=charts)


def _chart(case: CaseResults, plane: Plane, styles: Styles) -> Chart:
    rows = [row for row in case.rows if row.result.surface]
    best = case.best if case.best and case.best.result.surface else rows[0]
    xs, ys = surface_axes(plane.extent, isqrt(len(best.result.surface)))
    classes = plane.classes

    def surface(row: Row) -> np.ndarray:
        return np.reshape(row.result.surface, (len(ys), len(xs)))

    def draw(figure: Figure) -> None:
        ax = figure.add_subplot()
        if plane.unlabelled:
            ax.plot(*np.transpose(plane.unlabelled), ".", color=GREY, markersize=3)
        if len(classes) > 2:
            for k in range(len(classes)):
                ax.contourf(xs, ys, surface(best) == k, [0.5, 1.5], colors=[class_style(k)[0]], alpha=0.2)
            plot.points(plane.points, plane.labels, legend=False, ax=ax)
        else:
            plot.contours(xs, ys, surface(best), plane.points, plane.labels, legend=False, ax=ax)
            for row in rows:
                _zero_line(ax, xs, ys, surface(row), styles[row.solver])
            # Markers would be mistaken for the rows' own.
            legend(figure, (row.solver for row in rows), {s: replace(styles[s], marker="") for s in styles})
        ax.set(title=title(case.case.name, 4), xlim=plane.extent[:2], ylim=plane.extent[2:])

    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    data = np.column_stack([grid, *(row.result.surface for row in rows)]).tolist()
    columns = ("x1", "x2", *(row.solver for row in rows))
    if len(classes) > 2:
        notes = [f"The tint shows the model of {best.solver}."]
    else:
        notes = [f"The tint and the dashed margins show the model of {best.solver}."]
        notes += ["Boundaries that agree hide one another."] if rows[1:] else []
    if short := [row.solver for row in rows if not row.succeeded]:
        notes.append(f"Fell short: {', '.join(short)}.")
    return Chart(f"boundary-{case.number}", f"{case.case.name}.", draw, (4.6, 3.7), columns, data, notes)


def _zero_line(ax: Axes, xs: np.ndarray, ys: np.ndarray, values: np.ndarray, style: plot.SolverStyle) -> None:
    if values.min() < 0 < values.max():
        ax.contour(xs, ys, values, [0], colors=[style.color], linestyles=[style.linestyle], linewidths=1.6)
