"""Summaries of times across cases, which count failures."""

from collections.abc import Callable, Iterable, Sequence
from math import floor, log10

import numpy as np

from svmopt.experiment.results.reading import Results, Row
from svmopt_solvers.runtime.forks import cached_property

_TICK = 1e-9


class Timings:
    """The solvers' times to one gap, or to each case's own target when `gap` is None.

    A run that was asked for less is left out, since stopping early is no failure of its own. So is a
    solver that could take no case at all, such as one that is not installed.
    """

    def __init__(
        self, results: Results, gap: float | None = None, label: Callable[[Row], str] = lambda row: row.solver
    ) -> None:
        able = {row.solver for row in results.solver_rows if row.result.status != "unsupported"}
        self.runs: dict[str, list[Row]] = {}
        self.solved: dict[str, dict[int, float]] = {}
        """Each solver's seconds, by the numbers of the cases that it solved."""
        self.best: dict[int, float | None] = {}
        """The least time of each case that was run."""
        self.asked_for_more: set[str] = set()
        """The solvers that went on beyond the gap."""
        for case in results.cases:
            level = gap or case.target
            times = {row: row.time_to(level) for row in case.asked_for(level) if row.solver in able}
            for row, time in times.items():
                self.runs.setdefault(label(row), []).append(row)
                solved = self.solved.setdefault(label(row), {})
                if time is not None:
                    solved[case.number] = time
                if row.entry.tol < level:
                    self.asked_for_more.add(label(row))
            if times:
                self.best[case.number] = min((t for t in times.values() if t is not None), default=None)
        self.shift = _suitable_shift(results)
        self.penalty = max(
            (max(row.entry.time_limit, row.result.seconds or 0) for row in results.solver_rows), default=0.0
        )
        """The seconds that a failure counts as: the same for every solver, and no less than any success."""

    def unsolved(self, solver: str) -> int:
        return len(self.runs[solver]) - len(self.solved[solver])

    def unsupported(self, solver: str) -> int:
        return sum(row.result.status == "unsupported" for row in self.runs[solver])

    def wins(self, solver: str) -> int:
        return sum(time == self.best[case] for case, time in self.solved[solver].items())

    def ran_all(self, solver: str) -> bool:
        return len(self.runs[solver]) == len(self.best)

    def penalised_mean(self, solver: str) -> float:
        times = [*self.solved[solver].values(), *[self.penalty] * self.unsolved(solver)]
        return shifted_geometric_mean(times, self.shift)

    def mean_on(self, cases: set[int], solver: str) -> float | None:
        """The mean over some cases, if the solver solved them all."""
        solved = self.solved[solver]
        if not cases or not cases <= solved.keys():
            return None
        return shifted_geometric_mean([solved[case] for case in sorted(cases)], self.shift)

    def solved_by_all(self, solvers: Iterable[str]) -> set[int]:
        """The cases that these solvers all solved, apart from any solver that solved none."""
        solved = [set(self.solved[solver]) for solver in solvers if self.solved[solver]]
        return set.intersection(*solved) if solved else set()

    @cached_property
    def ranking(self) -> list[str]:
        """The solvers by cases run, then by cases solved, and only then by mean time."""
        return sorted(self.runs, key=lambda s: (-len(self.runs[s]), self.unsolved(s), self.penalised_mean(s)))

    @cached_property
    def leader(self) -> str | None:
        """The first of the ranking, if it ran every case and solved any."""
        return next((s for s in self.ranking[:1] if self.ran_all(s) and self.solved[s]), None)

    def profile(self, solver: str) -> list[tuple[float, float]]:
        """The corners (τ, share of all cases solved within τ × the best time) of a performance profile.

        Dolan and Moré, "Benchmarking optimization software with performance profiles", 2002.
        """
        ratios = [max(t, _TICK) / max(self.best[case] or 0, _TICK) for case, t in self.solved[solver].items()]
        corners = np.unique([1.0, *ratios])
        shares = np.searchsorted(np.sort(ratios), corners, side="right") / len(self.best)
        return list(zip(corners.tolist(), shares.tolist(), strict=True))


def _suitable_shift(results: Results) -> float:
    """The power of ten at or below the median of the cases' best times.

    The customary shift of 10 s would make all solvers of millisecond problems look alike.
    """
    best = [time for case in results.cases if case.fastest and (time := case.fastest.time_to(case.target))]
    return float(10.0 ** floor(log10(np.median(best)))) if best else 1.0


def shifted_geometric_mean(times: Sequence[float], shift: float) -> float:
    """exp(mean log(t + shift)) − shift."""
    return float(shift * np.expm1(np.mean(np.log1p(np.divide(times, shift)))))


def log_log_slope(x: Sequence[float], y: Sequence[float]) -> float | None:
    """The exponent k of the least-squares fit y ≈ c·xᵏ."""
    return float(np.polyfit(np.log(x), np.log(np.maximum(y, _TICK)), 1)[0]) if len(set(x)) > 1 else None


def accuracy_levels(tolerances: Sequence[float]) -> list[float]:
    """Every other power of ten down to the tightest tolerance, and the tolerances themselves."""
    tightest = min(tolerances, default=1.0)
    powers = [level for k in range(2, 17, 2) if (level := float(f"1e-{k}")) >= tightest]
    return sorted({*powers, *tolerances}, reverse=True)
