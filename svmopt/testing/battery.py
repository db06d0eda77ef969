"""Run every check on one solver, and say how it fared."""

from dataclasses import dataclass
from traceback import extract_tb
from typing import Any, Literal
from unittest import SkipTest

from svmopt.solving import SolverLike, find_solver
from svmopt.testing.checks import CHECKS, DEFAULT_TOL, Check
from svmopt_solvers.forms.results import html_table, text_table


@dataclass(frozen=True)
class Outcome:
    check: str
    result: Literal["passed", "failed", "skipped"]
    reason: str = ""


@dataclass(frozen=True, repr=False)
class BatteryReport:
    solver: str
    outcomes: tuple[Outcome, ...]

    @property
    def failures(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.result == "failed")

    @property
    def passed(self) -> bool:
        """Whether no check failed, and the solver did not decline them all."""
        return not self.failures and any(outcome.result == "passed" for outcome in self.outcomes)

    def __bool__(self) -> bool:
        return self.passed

    def _rows(self) -> list[tuple[str, str]]:
        results = [outcome.result for outcome in self.outcomes]
        summary = ", ".join(f"{results.count(result)} {result}" for result in ("passed", "failed", "skipped"))
        rows = [(o.check, f"{o.result}: {o.reason}" if o.reason else o.result) for o in self.outcomes]
        return [*rows, (self.solver, summary)]

    def __repr__(self) -> str:
        return text_table(self._rows())

    def _repr_html_(self) -> str:
        return html_table(self._rows())


def check_solver(solver: SolverLike, tol: float = DEFAULT_TOL, **options: Any) -> BatteryReport:
    """Run the whole battery.

    Args:
        solver: A generator function, a `Solver`, or the name of one of ours.
        tol: The certified gap that it must reach.
        options: The solver's own options, and other keywords of `solve` such as `max_iter`.
    """
    name = find_solver(solver).name
    return BatteryReport(name, tuple(_outcome(check, solver, tol, options) for check in CHECKS))


def _outcome(check: Check, solver: SolverLike, tol: float, options: dict[str, Any]) -> Outcome:
    try:
        check(solver, tol, **options)
    except SkipTest as refusal:
        return Outcome(check.name, "skipped", str(refusal).partition(". These can")[0])
    except AssertionError as complaint:
        return Outcome(check.name, "failed", str(complaint) or "an assertion in the solver failed")
    except Exception as error:  # A crash in one check must not hide the results of the others.
        place = extract_tb(error.__traceback__)[-1]
        return Outcome(check.name, "failed", f"{error!r} at {place.filename}, line {place.lineno}")
    return Outcome(check.name, "passed")
