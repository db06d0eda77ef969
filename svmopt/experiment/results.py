"""An experiment as it is read back: its cases, each with its runs."""

from dataclasses import dataclass
from functools import cached_property

from svmopt.experiment.records import Case, Entry, Manifest, Result
from svmopt.experiment.store import Store

_ANSWERED = ("optimal", "locally_optimal", "fitted")


@dataclass(frozen=True)
class Row:
    """One run of one case. A run that has not been made yet has the status "missing"."""

    case: Case
    entry: Entry
    result: Result

    @property
    def solver(self) -> str:
        return self.entry.solver

    @property
    def gap(self) -> float | None:
        return self.result.bounds.relative_gap if self.result.bounds else None

    @property
    def succeeded(self) -> bool:
        """Whether the run did what it was asked to."""
        if self.case.expect and self.entry.kind == "solver":
            return self.result.status == self.case.expect
        return self.result.status in _ANSWERED

    def time_to(self, gap: float) -> float | None:
        """The seconds until a certificate first showed this gap, or None if none did."""
        result = self.result
        if self.succeeded and self.entry.tol == gap:
            return result.seconds
        if self.case.convex and not self.case.expect and result.status != "not_convex":
            for point in result.trace:
                if point.bounds.relative_gap <= gap:
                    return point.seconds
        within = self.entry.tol <= gap or (self.gap is not None and self.gap <= gap)
        return result.seconds if self.succeeded and within else None


@dataclass(frozen=True)
class CaseResults:
    number: int
    case: Case
    rows: list[Row]

    @cached_property
    def solver_rows(self) -> list[Row]:
        return [row for row in self.rows if row.entry.kind == "solver"]

    @cached_property
    def target(self) -> float:
        """The gap at which solvers are compared: the case's, unless no solver was asked for so much."""
        tolerances = [row.entry.tol for row in self.solver_rows]
        return self.case.tol if self.case.tol in tolerances else min(tolerances, default=self.case.tol)

    @cached_property
    def fastest(self) -> Row | None:
        reached = [row for row in self.solver_rows if row.time_to(self.target) is not None]
        return min(reached, key=lambda row: row.time_to(self.target) or 0.0, default=None)

    def slowdown(self, row: Row) -> float | None:
        """A solver's time to the case's target, over the fastest solver's."""
        own, least = row.time_to(self.target), self.fastest and self.fastest.time_to(self.target)
        return own / least if own and least and row.entry.kind == "solver" else None

    @cached_property
    def best(self) -> Row | None:
        """The run with a model and the lowest objective, which the others are compared with."""
        modelled = [row for row in self.solver_rows if row.result.probe and row.result.bounds]
        return min(
            modelled, key=lambda row: (row.result.bounds and row.result.bounds.primal) or 0, default=None
        )


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    cases: list[CaseResults]

    @classmethod
    def read(cls, store: Store) -> "Results":
        manifest = store.read_manifest()
        cases = {case.name: CaseResults(number, case, []) for number, case in enumerate(manifest.cases, 1)}
        for entry in manifest.entries:
            result = store.load(entry.key) or Result(status="missing", message="not run yet")
            cases[entry.case].rows.append(Row(cases[entry.case].case, entry, result))
        return cls(manifest, list(cases.values()))

    @cached_property
    def rows(self) -> list[Row]:
        return [row for case in self.cases for row in case.rows]

    @cached_property
    def solver_rows(self) -> list[Row]:
        return [row for case in self.cases for row in case.solver_rows]

    @cached_property
    def solvers(self) -> list[str]:
        return list(dict.fromkeys(row.solver for row in self.solver_rows))
