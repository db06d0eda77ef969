"""Each case's own tables and convergence curves, and the index of all cases."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from svmopt import plot
from svmopt.experiment.config.grid import describe
from svmopt.experiment.results.crosscheck import Fault, optimum_interval
from svmopt.experiment.results.reading import CaseResults, Results, Row
from svmopt.experiment.results.records import RESIDUALS, Point
from svmopt.report import caveats
from svmopt.report.document import (
    NOTHING,
    Cell,
    Chart,
    ResultTable,
    Tone,
    count,
    gap_text,
    number,
    seconds,
    small,
)
from svmopt.report.drawing import Styles, legend, logarithmic, title
from svmopt.report.statistics import accuracy_levels
from svmopt.report.trust import agreement

Coordinates = dict[str, list[float]]

_CURVE_POINTS = 60
_DEPTH_BELOW_TOL = 1e-4
_NAMED_ELSEWHERE = ("data", "problem", "kernel")


@dataclass(frozen=True)
class CasePage:
    anchor: str
    name: str
    tally: Cell
    facts: str
    notes: list[tuple[str, str]]
    """Sentences on runs that fell short, each with its traceback if it has one."""
    tables: list[ResultTable]
    curves: dict[str, Coordinates]
    curves_caption: str
    chart: Chart | None


def case_pages(results: Results, faults: list[Fault], styles: Styles, most_charts: int) -> list[CasePage]:
    """Drawing takes far longer than solving a small case, so only some get a figure of their own."""
    by_case: dict[str, list[Fault]] = {}
    for fault in faults:
        by_case.setdefault(fault.case, []).append(fault)
    total = len(results.cases)
    drawn = set(np.linspace(1, total, min(most_charts, total)).round().tolist())
    return [
        _page(case, by_case.get(case.case.name, []), styles, case.number in drawn) for case in results.cases
    ]


def case_index(results: Results, pages: list[CasePage]) -> ResultTable:
    rows = []
    for case, page in zip(results.cases, pages, strict=True):
        interval, fastest = optimum_interval(case), case.fastest
        rows.append(
            [
                Cell(page.name, link=page.anchor),
                number(case.case.rows, ",d"),
                number(case.case.features, ",d"),
                page.tally,
                number(interval[1] if interval else None, "#.8g"),
                Cell(fastest.solver if fastest else NOTHING),
                seconds(fastest.time_to(case.target) if fastest else None),
            ]
        )
    columns = ["case", "rows", "features", "outcome", "best objective", "fastest", "seconds"]
    return ResultTable("case-index", "Every case at a glance.", columns, rows).without_empty_columns()


def status(row: Row) -> Cell:
    tone: Tone = "good" if row.succeeded else "bad" if row.result.status == "error" else "warn"
    return Cell(row.result.status, tone=tone)


def _page(results: CaseResults, faults: list[Fault], styles: Styles, drawn: bool) -> CasePage:
    case, anchor = results.case, f"case-{results.number}"
    solved = sum(row.succeeded for row in results.rows)
    tally = Cell(
        f"{solved}/{len(results.rows)} solved", tone="good" if solved == len(results.rows) else "warn"
    )
    settings = {key: value for key, value in case.settings.items() if key not in _NAMED_ELSEWHERE}
    facts = (
        f"{case.settings['problem']} with the {case.settings['kernel']} kernel on {case.settings['data']}: "
        f"{count(case.rows, 'row')}, {count(case.features, 'feature')}; {describe(settings)}."
    )
    if case.parts > 1:
        facts += f" It has {case.parts} two-class parts: objectives and times are sums, and gaps the largest."
    notes = [(f"Cross-check failed: {fault.message}.", "") for fault in faults] + [
        (f"{row.solver}: {row.result.message}", row.result.detail)
        for row in results.rows
        if row.result.message and not (row.succeeded and row.result.probe)
    ]
    curves = {row.solver: curve for row in results.solver_rows if (curve := _curve(row))}
    # One exact answer would otherwise squeeze every other curve into the top of the figure.
    floor = max(_DEPTH_BELOW_TOL * min(row.entry.tol for row in results.rows), plot.curves.FLOOR)
    drawn_curves = {solver: _coordinates(curve, floor) for solver, curve in curves.items()}
    remarks = [f"Values under {gap_text(floor)} are drawn there."]
    if not case.convex:
        remarks.append("Each point is one refit at fixed labels, so the curves need not fall.")
    chart = _convergence(anchor, case.name, remarks, curves, drawn_curves, styles)
    return CasePage(
        anchor,
        case.name,
        Cell("cross-check failed", tone="bad") if faults else tally,
        facts,
        notes,
        [_certificates(results, anchor), _models(results, anchor)],
        drawn_curves,
        " ".join([chart.caption, *remarks]),
        chart if drawn and curves else None,
    )


def _certificates(case: CaseResults, anchor: str) -> ResultTable:
    rows = []
    for row in case.rows:
        result, bounds = row.result, row.result.bounds
        spread = (max(result.times) - min(result.times)) / result.seconds if result.seconds else None
        rows.append(
            [
                Cell(row.solver),
                status(row),
                seconds(result.seconds, strong=row is case.fastest),
                number(case.slowdown(row), ",.1f"),
                number(spread if len(result.times) > 1 else None, ".0%"),
                number(result.iterations, ",d"),
                number(bounds.primal if bounds else None, "#.9g"),
                number(bounds.dual if bounds else None, "#.9g"),
                *(small(getattr(bounds, name, None)) for name in ("relative_gap", *RESIDUALS)),
            ]
        )
    columns = ["solver", "status", "seconds", "× fastest", "spread", "iterations", "primal", "dual", "gap"]
    columns += ["stationarity", "primal feas.", "dual feas.", "complem."]
    caption = "Objectives, relative gaps and KKT residuals."
    if any(len(row.result.times) > 1 for row in case.rows):
        caption += " The spread is the range of the repeats' times over their median."
    notes = caveats.tolerances(case.solver_rows) + caveats.conditions(case.rows)
    return ResultTable(f"{anchor}-certificates", caption, columns, rows, notes).without_empty_columns()


def _models(case: CaseResults, anchor: str) -> ResultTable:
    levels = accuracy_levels([row.entry.tol for row in case.solver_rows])
    metric = next((row.result.metric for row in case.rows if row.result.metric), "score")
    rows = []
    for row in case.rows:
        difference, same = agreement(row, case)
        rows.append(
            [
                Cell(row.solver),
                *(seconds(row.time_to(level) if row.entry.kind == "solver" else None) for level in levels),
                number(row.result.support_vectors, ",d"),
                small(difference),
                number(same, ".1%"),
                number(row.result.train_score, ".4f"),
                number(row.result.test_score, ".4f"),
                number(row.result.unlabelled_error, ".1%"),
            ]
        )
    columns = ["solver", *(f"to {gap_text(level)}" for level in levels), "support vectors", "difference"]
    columns += ["equal predictions", f"training {metric}", f"test {metric}", "unlabelled error"]
    caption = (
        "Seconds to each certified gap, and each model against the one of lowest objective. "
        f"{caveats.WHOLE_TIME} "
        "Every row with a non-zero coefficient, however small, counts as a support vector."
    )
    return ResultTable(f"{anchor}-models", caption, columns, rows).without_empty_columns()


def _curve(row: Row) -> list[Point]:
    """The run's curve, thinned."""
    trace = row.curve
    if len(trace) <= _CURVE_POINTS:
        return trace
    # Half are spread evenly and half geometrically, for both ends of a logarithmic axis.
    half, last = _CURVE_POINTS // 2, len(trace)
    picks = np.concatenate([np.geomspace(1, last, half), np.linspace(1, last, half)]).round().astype(int)
    return [trace[k - 1] for k in np.unique(picks)]


def _coordinates(curve: list[Point], floor: float) -> Coordinates:
    """What the curves draw. A logarithmic axis has no zero, so a start is drawn as iteration 1."""
    return {
        "seconds": [max(point.seconds, 1e-6) for point in curve],
        "iterations": [max(point.iterations, 1) for point in curve],
        "relative gap": [max(point.bounds.relative_gap, floor) for point in curve],
        "largest KKT residual": [max(point.bounds.residual, floor) for point in curve],
    }


def _convergence(
    anchor: str,
    name: str,
    remarks: list[str],
    curves: dict[str, list[Point]],
    drawn: dict[str, Coordinates],
    styles: Styles,
) -> Chart:
    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, 2, sharex="col", sharey="row")
        for row, y in zip(panels, ("relative gap", "largest KKT residual"), strict=True):
            for ax, x in zip(row, ("seconds", "iterations"), strict=True):
                ax.set_xscale("log")
                for solver, values in drawn.items():
                    plot.convergence(values[x], values[y], style=styles[solver], xlabel=x, ylabel=y, ax=ax)
        for ax in panels.flat:
            logarithmic(ax, "xy")
            ax.label_outer()
        figure.suptitle(title(name, 7))
        legend(figure, curves, styles)

    measures = ("primal", "dual", "relative_gap", *RESIDUALS)
    data = [
        (solver, point.seconds, point.iterations, *(getattr(point.bounds, name) for name in measures))
        for solver, curve in curves.items()
        for point in curve
    ]
    caption = "The certified gap and the largest KKT residual, against time and iterations."
    return Chart(
        anchor, caption, draw, (8, 5.4), ("solver", "seconds", "iterations", *measures), data, remarks
    )
