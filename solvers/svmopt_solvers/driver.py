"""The one loop around every solver: stop rule, budgets, stalls, traces and progress."""

from collections.abc import Callable, Mapping
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field, replace
from math import inf
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Literal

import numpy as np

from svmopt_solvers.errors import InputError
from svmopt_solvers.results import Point, Progress, Run, Status, TracePoint
from svmopt_solvers.solver import Hints, Iterate, Solver, WarmStart
from svmopt_solvers.stall import Stalled, StallWatch

_TRACE_SPACING = 1.15


@dataclass(frozen=True)
class Settings:
    """What the user asked of one solve. `svmopt.solve` explains each field."""

    tol: float = 1e-5
    max_iter: int | None = None
    time_limit: float | None = None
    trace: bool | Literal["steps"] = False
    seed: int = 0
    start: Any = None
    finish: bool | None = None
    progress: Callable[[Progress], object] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.tol, Real) and 0 < self.tol < inf):
            raise InputError(f"tol must be a positive number, not {self.tol!r}")
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and self.max_iter > 0):
            raise InputError(f"max_iter must be a positive whole number or None, not {self.max_iter!r}")
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit > 0):
            raise InputError(f"time_limit must be a positive number or None, not {self.time_limit!r}")
        if self.trace not in (False, True, "steps"):
            raise InputError(f"trace must be False, True or 'steps', not {self.trace!r}")


@dataclass(frozen=True)
class Task:
    """A problem as the driver sees it."""

    subject: Any
    """What the solver is handed."""
    certify: Callable[[Iterate], Point]
    start: WarmStart | None = None
    finish: Callable[[Point], Iterate | None] | None = None
    size: int = 0
    """The number of variables."""
    finish_iterate: Callable[[Iterate], Iterate | None] | None = None


def drive(task: Task, solver: Solver, settings: Settings) -> Run:
    """Pull iterates until one is certified to `tol`, or a budget or the solver's progress runs out."""
    clock = _Clock(settings.time_limit or inf)
    budget = settings.max_iter or max(solver.max_iter, solver.max_iter_per_variable * task.size)
    hints = Hints(settings.tol, budget, settings.seed, task.start, settings.trace == "steps", clock.time_left)
    record = _Record(task, settings, clock, solver.name)
    stall = StallWatch(solver.patience)
    status: Status | None = None
    point: Point | None = None
    has_stalled = False
    with closing(solver(task.subject, hints, **settings.options)) as iterates:
        while status is None:
            clock.mark_resumption()
            try:
                iterate = iterates.throw(Stalled()) if has_stalled else iterates.send(point)
            except (StopIteration, Stalled):
                break
            if not record.accept(iterate):
                break
            status = _spent_budget(record.iterations, budget, clock)
            if status is None and record.finishes_at_once():
                break
            checkpoint = stall.is_checkpoint(iterate)
            point = record.certify() if status or checkpoint or _is_promising(iterate, settings.tol) else None
            if point and (point.verdict or point.error <= settings.tol):
                break
            has_stalled = point is not None and stall.has_stalled(point, checkpoint)
            if status is None:
                record.report(point)
    return record.close(status or _spent_budget(record.iterations, budget, clock) or Status.STALLED)


def _is_promising(iterate: Iterate, tol: float) -> bool:
    has_ray = iterate.ray is not None or iterate.dual_ray is not None
    return iterate.estimate is None or iterate.estimate <= tol or iterate.claim or has_ray


def _spent_budget(iterations: int, budget: int, clock: "_Clock") -> Status | None:
    if iterations >= budget:
        return Status.ITERATION_LIMIT
    return Status.TIME_LIMIT if clock.time_left() <= 0 else None


class _Clock:
    """Time since the start, less the time spent on traces and progress bars."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._start = perf_counter()
        self._resumed = self._charged_from = 0.0

    def _elapsed(self) -> float:
        return perf_counter() - self._start

    def time_left(self) -> float:
        return self._limit - self._elapsed()

    def charged(self) -> float:
        return self._elapsed() - self._charged_from

    def mark_resumption(self) -> None:
        self._resumed = self._elapsed()

    def charge_only_last_run(self) -> None:
        self._charged_from = self._resumed

    def set_back_to(self, charged: float) -> None:
        self._start += self.charged() - charged


class _Record:
    """What a run has seen: its last iterate, its best point and its trace."""

    def __init__(self, task: Task, settings: Settings, clock: _Clock, solver: str) -> None:
        self._task, self._settings, self._clock, self._solver = task, settings, clock, solver
        self._iterate = Iterate()
        self._is_certified = self._broke_down = self._claimed = False
        self._has_tried_finish = self._is_finished = False
        self._latest: Point | None = None
        self._best: Point | None = None
        self._methods: list[str] = []
        self._trace: list[TracePoint] = []
        self._yields = self._next_traced = self.iterations = 0

    def accept(self, iterate: Iterate) -> bool:
        """Take the next iterate. Return False if it holds NaN or infinity."""
        if not isinstance(iterate, Iterate):
            raise InputError(f"a solver must yield Iterate(beta=...), not {type(iterate).__name__}")
        self._claimed = iterate.claim
        if not all(part is None or np.isfinite(part).all() for part in (iterate.beta, iterate.w)):
            self._iterate, self._is_certified, self._broke_down = Iterate(), False, True
            return False
        self._iterate, self._is_certified = iterate, False
        self._yields += 1
        self.iterations = self._yields if iterate.iterations is None else int(iterate.iterations)
        if iterate.restart:
            self._clock.charge_only_last_run()
        if iterate.solver and iterate.solver not in self._methods[-1:]:
            self._methods.append(iterate.solver)
        return True

    def certify(self) -> Point:
        iterate, latest = self._iterate, self._latest
        if latest and latest.certificate.primal == inf and iterate.ray is None and iterate.beta is not None:
            # Iterates that run off to infinity show their direction much sooner in their differences.
            iterate = replace(iterate, ray=iterate.beta - latest.beta)
        self._is_certified = True
        self._latest = self._keep_if_best(self._task.certify(iterate))
        return self._latest

    def finishes_at_once(self) -> bool:
        """Try the exact finish on the first iterate that looks good enough, and certify only its result."""
        finish, estimate, tol = self._task.finish_iterate, self._iterate.estimate, self._settings.tol
        if finish is None or self._has_tried_finish or estimate is None or estimate > tol:
            return False
        self._has_tried_finish = True
        exact = finish(self._iterate)
        self._is_finished = exact is not None and self._keep_if_best(self._task.certify(exact)).error <= tol
        return self._is_finished

    def _keep_if_best(self, point: Point) -> Point:
        if self._best is None or point.verdict or point.error <= self._best.error:
            self._best = point
        return point

    def report(self, point: Point | None) -> None:
        """Add to the trace and tell the listener, with the clock stopped."""
        trace, progress = self._settings.trace, self._settings.progress
        seconds = self._clock.charged()
        traced = None
        if trace == "steps" or (trace and self._yields >= self._next_traced):
            self._next_traced = int(self._yields * _TRACE_SPACING) + 1
            traced = self._add_to_trace(point or self._task.certify(self._iterate), seconds)
        if progress:
            gap = point.error if point else self._iterate.estimate
            progress(Progress(self.iterations, seconds, inf if gap is None else gap, traced))
        self._clock.set_back_to(seconds)

    def _add_to_trace(self, point: Point, seconds: float) -> TracePoint:
        kept = point if self._settings.trace == "steps" else None
        info = deepcopy(self._iterate.info)
        self._trace.append(TracePoint(self.iterations, seconds, point.certificate, kept, info))
        return self._trace[-1]

    def close(self, shortfall: Status) -> Run:
        """Make the result. `shortfall` is the status if the best point proves nothing."""
        if not (self._is_certified or self._is_finished):
            self.certify()
        assert self._best is not None
        stopped_by_user = shortfall == Status.TIME_LIMIT or self.iterations == self._settings.max_iter
        may_finish = not self._best.verdict and (
            self._best.error <= self._settings.tol or not stopped_by_user
        )
        if (
            may_finish
            and not self._is_finished
            and self._task.finish
            and (exact := self._task.finish(self._best))
        ):
            self._keep_if_best(self._task.certify(exact))
        best, seconds = self._best, self._clock.charged()
        status, message = best.verdict or self._judge(best, shortfall)
        traced = None
        if self._settings.trace:
            if self._trace and self._trace[-1].certificate == best.certificate:
                self._trace.pop()
            traced = self._add_to_trace(best, seconds)
        if self._settings.progress:
            self._settings.progress(Progress(self.iterations, seconds, best.error, traced))
        # After a budget ran out, an earlier claim was about a looser tolerance than the one asked for.
        claimed = self._claimed and status not in (Status.TIME_LIMIT, Status.ITERATION_LIMIT)
        solver = "+".join(self._methods) or self._solver
        return Run(status, message, best, self.iterations, seconds, tuple(self._trace), solver, claimed)

    def _judge(self, best: Point, shortfall: Status) -> tuple[Status, str]:
        tol = self._settings.tol
        if best.error <= tol:
            return Status.OPTIMAL, f"certified to {best.error:.1e}, within tol {tol:g}"
        if shortfall == Status.ITERATION_LIMIT:
            cause = f"stopped after {self.iterations:,} iterations"
        elif shortfall == Status.TIME_LIMIT:
            cause = f"stopped after {self._settings.time_limit:g} s"
        else:
            cause = "the solver's iterates became NaN or infinite" if self._broke_down else "progress stopped"
        message = f"{cause} at a gap of {best.error:.1e}, above tol {tol:g}"
        certificate = best.certificate
        if certificate.primal - certificate.dual <= certificate.allowance:
            message += "; the rest is within float64's rounding on this problem"
        return shortfall, message
