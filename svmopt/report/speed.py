"""Sections on speed across cases: the solver × formulation matrix, means, and performance profiles."""

from matplotlib.figure import Figure

from svmopt.experiment.results import CaseResults, Results, Row
from svmopt.report.document import NOTHING, Cell, Chart, Section, Table, Tone, gap_text, number, seconds
from svmopt.report.drawing import Styles, legend, logarithmic
from svmopt.report.statistics import (
    Attempt,
    accuracy_levels,
    attempts,
    performance_profile,
    shifted_geometric_mean,
    suitable_shift,
)


def matrix_section(results: Results) -> Section:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in results.solver_rows:
        groups.setdefault((row.solver, row.case.settings["problem"]), []).append(row)
    problems = list(dict.fromkeys(problem for _, problem in groups))
    table = Table(
        "matrix",
        "Cases solved to the gap that the solver was asked for, of cases tried.",
        ["solver", *problems],
        [
            [Cell(solver), *(_share(groups.get((solver, p), [])) for p in problems)]
            for solver in results.solvers
        ],
    )
    return Section("matrix", "Solvers and formulations", tables=[table] if groups else [])


def _share(rows: list[Row]) -> Cell:
    if not rows:
        return Cell(NOTHING)
    if all(row.result.status == "unsupported" for row in rows):
        return Cell("unsupported", -1)
    solved = sum(row.succeeded for row in rows)
    tone: Tone = "good" if solved == len(rows) else "warn" if solved else "bad"
    return Cell(f"{solved}/{len(rows)}", solved / len(rows), tone)


def speed_section(results: Results, styles: Styles) -> Section:
    if not attempts(results, None):
        return Section("speed", "Speed")
    shift = suitable_shift(results)
    targets = {case.target for case in results.cases if case.solver_rows}
    goal = f"a gap of {gap_text(min(targets))}" if len(targets) == 1 else "each case's gap"
    tolerances = [row.entry.tol for row in results.solver_rows]
    charts = [_profile("profile", goal, attempts(results, None), styles)]
    if (loosest := max(tolerances)) > max(targets):
        charts.append(
            _profile("profile-loose", f"a gap of {gap_text(loosest)}", attempts(results, loosest), styles)
        )
    text = (
        f"Means are geometric, with a shift of {shift:g} s, which suits these times. A run that fails, or a "
        "problem that a solver cannot take, costs the whole time limit. A solver is left out of every gap "
        "tighter than the one it was asked for."
    )
    if len({len(made) for made in attempts(results, None).values()}) > 1:
        text += " Not every solver was given every case: means over different cases cannot be compared."
    tables = [_means(results, goal, shift), _time_to_accuracy(results, accuracy_levels(tolerances), shift)]
    tables.append(_times(results, goal))
    comparable = len(results.solvers) > 1 and len(results.cases) > 1
    return Section("speed", "Speed", [text], tables, charts if comparable else [])


def _means(results: Results, goal: str, shift: float) -> Table:
    made = attempts(results, None)
    means = {solver: shifted_geometric_mean(tries, shift) for solver, tries in made.items()}
    most = max(map(len, made.values()))
    best = min(mean for solver, mean in means.items() if len(made[solver]) == most)
    rows = [
        [
            Cell(solver),
            number(len(made[solver]), "d"),
            number(sum(attempt.seconds is None for attempt in made[solver]), "d"),
            number(sum(attempt.ratio == 1 for attempt in made[solver]), "d"),
            seconds(means[solver], strong=means[solver] == best),
            number(means[solver] / best if best and len(made[solver]) == most else None),
        ]
        for solver in sorted(means, key=lambda solver: (-len(made[solver]), means[solver]))
    ]
    columns = ["solver", "cases", "failures", "fastest on", "mean seconds", "× best"]
    return Table("means", f"Shifted geometric mean of the time to {goal}.", columns, rows)


def _times(results: Results, goal: str) -> Table:
    rows = []
    for case in results.cases:
        runs = {row.solver: row for row in case.solver_rows}
        rows.append([Cell(case.case.name), *(_time(runs.get(solver), case) for solver in results.solvers)])
    caption = f"Seconds to {goal}, with the best in bold. A run that did not get there shows its status."
    return Table("times", caption, ["case", *results.solvers], rows).without_empty_columns()


def _time(row: Row | None, case: CaseResults) -> Cell:
    if row is None or row.entry.tol > case.target:
        return Cell(NOTHING)
    time = row.time_to(case.target)
    return Cell(row.result.status, tone="warn") if time is None else seconds(time, strong=row is case.fastest)


def _time_to_accuracy(results: Results, levels: list[float], shift: float) -> Table:
    rows = {solver: [Cell(solver)] for solver in results.solvers}
    for level in levels:
        made = attempts(results, level)
        means = {solver: shifted_geometric_mean(tries, shift) for solver, tries in made.items()}
        most = max(map(len, made.values()), default=0)
        best = min((mean for solver, mean in means.items() if len(made[solver]) == most), default=0)
        for solver, cells in rows.items():
            cell = seconds(means.get(solver), strong=means.get(solver) == best)
            failures = sum(attempt.seconds is None for attempt in made.get(solver, []))
            cells.append(Cell(f"{cell.text} ({failures} failed)", cell.value, "warn") if failures else cell)
    caption = "Shifted geometric mean of the seconds to each certified gap."
    return Table("time-to-accuracy", caption, ["solver", *map(gap_text, levels)], list(rows.values()))


def _profile(name: str, goal: str, made: dict[str, list[Attempt]], styles: Styles) -> Chart:
    profiles = {solver: performance_profile(tries) for solver, tries in made.items()}
    right = 2 * max(corners[-1][0] for corners in profiles.values())

    def draw(figure: Figure) -> None:
        ax = figure.add_subplot()
        for solver, corners in profiles.items():
            ratios, shares = zip(*corners, (right, corners[-1][1]), strict=True)
            every = max(1, len(corners) // 8)
            ax.plot(ratios, shares, drawstyle="steps-post", markevery=every, **styles[solver].line())
        ax.set(xscale="log", xlim=(0.95, right), ylim=(-0.03, 1.03), title=f"Time to {goal}")
        ax.set(xlabel="τ: time over the best solver's time", ylabel="share of cases solved within τ")
        logarithmic(ax, "x")
        legend(figure, profiles, styles)

    data = [(solver, *corner) for solver, corners in profiles.items() for corner in corners]
    caption = (
        f"Dolan–Moré performance profile for {goal}. Higher is better; a failure never counts as solved."
    )
    return Chart(name, caption, draw, (5.2, 3.4), ("solver", "ratio", "share"), data)
