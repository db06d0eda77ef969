"""What the driver keeps of a run, and the result that it makes of that."""

from copy import deepcopy
from dataclasses import replace
from math import inf

import numpy as np

from svmopt_solvers.driver.clock import Clock
from svmopt_solvers.driver.settings import Settings, Task
from svmopt_solvers.errors import InputError
from svmopt_solvers.forms.results import Point, Progress, Run, Status, TracePoint
from svmopt_solvers.forms.solver import Iterate

_TRACE_SPACING = 1.15


class Record:
    """What a run has seen: its last iterate, its best point and its trace."""

    def __init__(self, task: Task, settings: Settings, clock: Clock, solver: str) -> None:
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
        self._finish(self._best, shortfall)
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

    def _finish(self, best: Point, shortfall: Status) -> None:
        """Try the exact finish, unless the user's own budget cut the run short."""
        is_cut_short = shortfall == Status.TIME_LIMIT or self.iterations == self._settings.max_iter
        if self._is_finished or best.verdict or (is_cut_short and best.error > self._settings.tol):
            return
        if self._task.finish and (exact := self._task.finish(best)):
            self._keep_if_best(self._task.certify(exact))

    def _judge(self, best: Point, shortfall: Status) -> tuple[Status, str]:
        tol = self._settings.tol
        if best.error <= tol:
            return Status.OPTIMAL, f"certified to {best.error:.1e}, within tol {tol:g}"
        if shortfall == Status.ITERATION_LIMIT:
            cause = f"stopped after {self.iterations:,} iterations"
        elif shortfall == Status.TIME_LIMIT:
            cause = f"stopped after {self._settings.time_limit:g} s"
        elif self._broke_down:
            cause = "the solver's iterates became NaN or infinite"
        elif self._iterate.beta is None and self._iterate.w is None:
            cause = "the solver yielded no point, and ended"
        else:
            cause = "progress stopped"
        message = f"{cause} at a gap of {best.error:.1e}, above tol {tol:g}"
        certificate = best.certificate
        if certificate.primal - certificate.dual <= certificate.allowance:
            message += "; the rest is within float64's rounding on this problem"
        return shortfall, message
