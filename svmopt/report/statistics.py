"""Summaries of times across cases, which count failures."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, inf, log10

import numpy as np

from svmopt.experiment.results import Results

_TICK = 1e-9


@dataclass(frozen=True)
class Attempt:
    """One solver on one case: its time to a gap, the best solver's, and the limit that a failure costs."""

    seconds: float | None
    best: float | None
    limit: float

    @property
    def ratio(self) -> float:
        return max(self.seconds, _TICK) / max(self.best or 0, _TICK) if self.seconds is not None else inf


def attempts(results: Results, gap: float | None) -> dict[str, list[Attempt]]:
    """Each solver's attempts at `gap`, or at each case's own target when that is None.

    A run that was asked for less is left out, since stopping early is no failure of its own. So is a
    solver that could take no case at all, such as one that is not installed.
    """
    found: dict[str, list[Attempt]] = {solver: [] for solver in results.solvers}
    for case in results.cases:
        level = gap or case.target
        asked = [row for row in case.solver_rows if row.entry.tol <= level and row.result.status != "missing"]
        times = [row.time_to(level) for row in asked]
        best = min((time for time in times if time is not None), default=None)
        for row, time in zip(asked, times, strict=True):
            found[row.solver].append(Attempt(time, best, row.entry.time_limit))
    ran = {row.solver for row in results.solver_rows if row.result.status != "unsupported"}
    return {solver: made for solver, made in found.items() if made and solver in ran}


def suitable_shift(results: Results) -> float:
    """The power of ten at or below the median of the cases' best times.

    The customary shift of 10 s would make all solvers of millisecond problems look alike.
    """
    best = [time for case in results.cases if case.fastest and (time := case.fastest.time_to(case.target))]
    return float(10.0 ** floor(log10(np.median(best)))) if best else 1.0


def shifted_geometric_mean(made: Sequence[Attempt], shift: float) -> float:
    """exp(mean log(t + shift)) − shift, where a failure takes its whole time limit."""
    times = np.array([attempt.limit if attempt.seconds is None else attempt.seconds for attempt in made])
    return float(shift * np.expm1(np.mean(np.log1p(times / shift))))


def performance_profile(made: Sequence[Attempt]) -> list[tuple[float, float]]:
    """The corners (τ, share of cases solved within τ × the best time) of a Dolan–Moré profile.

    Dolan and Moré, "Benchmarking optimization software with performance profiles", 2002.
    """
    ratios = np.array([attempt.ratio for attempt in made])
    corners = np.unique(np.append(ratios[np.isfinite(ratios)], 1.0))
    shares = np.searchsorted(np.sort(ratios), corners, side="right") / len(ratios)
    return list(zip(corners.tolist(), shares.tolist(), strict=True))


def log_log_slope(x: Sequence[float], y: Sequence[float]) -> float | None:
    """The exponent k of the least-squares fit y ≈ c·xᵏ."""
    return float(np.polyfit(np.log(x), np.log(np.maximum(y, _TICK)), 1)[0]) if len(set(x)) > 1 else None


def accuracy_levels(tolerances: Sequence[float]) -> list[float]:
    """Every other power of ten down to the tightest tolerance, and the tolerances themselves."""
    tightest = min(tolerances, default=1.0)
    powers = [level for k in range(2, 17, 2) if (level := float(f"1e-{k}")) >= tightest]
    return sorted({*powers, *tolerances}, reverse=True)
