"""How the cost grows along a grid: with the number of rows, and with parameters such as C and γ."""

from dataclasses import dataclass
from math import isfinite
from statistics import geometric_mean

from matplotlib.figure import Figure

from svmopt.experiment.results import Results, Row
from svmopt.report.document import Cell, Chart, Section, Table, number
from svmopt.report.drawing import Styles, legend, logarithmic, title
from svmopt.report.statistics import log_log_slope

_NOT_SWEPT = ("seed", "target", "tol", "time_limit", "max_iter")
_LEAST_VALUES = 3
_TICK = 1e-9


@dataclass(frozen=True)
class Step:
    """One solver at one value, as the geometric mean over the grid's other axes."""

    value: float
    seconds: float
    iterations: float
    solved: bool


@dataclass(frozen=True)
class Sweep:
    subject: str
    key: str
    steps: dict[str, list[Step]]

    def slope(self, solver: str, measure: str) -> float | None:
        solved = [step for step in self.steps[solver] if step.solved]
        return log_log_slope([step.value for step in solved], [getattr(step, measure) for step in solved])


def sweep_section(results: Results, styles: Styles, most_charts: int) -> Section:
    sweeps = _find_sweeps(results)
    if not sweeps:
        return Section("sweeps", "Scaling")
    rows = [
        [
            Cell(sweep.subject),
            Cell(sweep.key),
            Cell(solver),
            number(sum(step.solved for step in steps), "d"),
            number(sweep.slope(solver, "seconds"), ".2f"),
            number(sweep.slope(solver, "iterations"), ".2f"),
        ]
        for sweep in sweeps
        for solver, steps in sweep.steps.items()
    ]
    table = Table(
        "slopes",
        "Slopes of least-squares lines on logarithmic axes: time grows as the parameter to this power. "
        "Only points where every run reached its goal are fitted.",
        ["problem", "against", "solver", "points", "slope of time", "slope of iterations"],
        rows,
    )
    charts = [_chart(k, sweep, styles) for k, sweep in enumerate(sweeps[:most_charts], 1)]
    return Section("sweeps", "Scaling", tables=[table], charts=charts)


def _find_sweeps(results: Results) -> list[Sweep]:
    found: dict[tuple[int, str, str], dict[str, dict[float, list[Row]]]] = {}
    for row in results.solver_rows:
        case, settings = row.case, row.case.settings
        subject = f"{settings['data']} {settings['problem']} {settings['kernel']}"
        for key in case.varied:
            value = case.rows if key == "rows" and "folds" not in settings else settings.get(key)
            swept = key not in _NOT_SWEPT and type(value) in (int, float) and row.result.seconds is not None
            if swept and value and value > 0 and isfinite(value):
                by_solver = found.setdefault((case.table, subject, key), {})
                by_solver.setdefault(row.solver, {}).setdefault(value, []).append(row)
    return [
        Sweep(subject, key, {s: [_step(*at) for at in sorted(runs.items())] for s, runs in by_solver.items()})
        for (_, subject, key), by_solver in found.items()
        if max(map(len, by_solver.values())) >= (2 if key == "rows" else _LEAST_VALUES)
    ]


def _step(value: float, rows: list[Row]) -> Step:
    return Step(
        value,
        geometric_mean(row.result.seconds or _TICK for row in rows),
        geometric_mean(row.result.iterations or 1 for row in rows),
        all(row.succeeded for row in rows),
    )


def _chart(number: int, sweep: Sweep, styles: Styles) -> Chart:
    def draw(figure: Figure) -> None:
        for ax, measure in zip(figure.subplots(1, 2), ("seconds", "iterations"), strict=True):
            for solver, steps in sweep.steps.items():
                style = styles[solver]
                values, heights = [step.value for step in steps], [getattr(step, measure) for step in steps]
                ax.plot(values, heights, **style.line())
                for step in steps:
                    if not step.solved:
                        ring = {"markersize": 11, "fillstyle": "none", "color": style.color}
                        ax.plot(step.value, getattr(step, measure), "o", **ring)
            ax.set(xlabel="training rows, n" if sweep.key == "rows" else sweep.key, ylabel=measure)
            logarithmic(ax, "xy")
        figure.suptitle(title(sweep.subject, 8))
        slopes = {solver: sweep.slope(solver, "seconds") for solver in sweep.steps}
        labels = {
            s: s if k is None or sweep.key != "rows" else f"{s}, slope {k:.2f}" for s, k in slopes.items()
        }
        legend(figure, labels.values(), {label: styles[solver] for solver, label in labels.items()})

    data = [
        (solver, step.value, step.seconds, step.iterations, step.solved)
        for solver, steps in sweep.steps.items()
        for step in steps
    ]
    caption = (
        f"{sweep.subject}: cost against {sweep.key}, as the geometric mean over the grid's other axes. "
        "A ring marks a point where a run fell short."
    )
    columns = ("solver", sweep.key, "seconds", "iterations", "solved")
    return Chart(f"sweep-{number}", caption, draw, (8, 3.3), columns, data)
