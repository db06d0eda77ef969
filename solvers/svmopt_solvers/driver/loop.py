"""The one loop around every solver: stop rule, budgets, stalls, traces and progress."""

from contextlib import closing
from math import inf

from svmopt_solvers.driver.clock import Clock
from svmopt_solvers.driver.record import Record
from svmopt_solvers.driver.settings import Settings, Task
from svmopt_solvers.driver.stall import Stalled, StallWatch
from svmopt_solvers.forms.results import Point, Run, Status
from svmopt_solvers.forms.solver import Hints, Iterate, Solver


def drive(task: Task, solver: Solver, settings: Settings) -> Run:
    """Pull iterates until one is certified to `tol`, or a budget or the solver's progress runs out."""
    clock = Clock(settings.time_limit or inf)
    budget = settings.max_iter or max(solver.max_iter, solver.max_iter_per_variable * task.size)
    hints = Hints(settings.tol, budget, settings.seed, task.start, settings.trace == "steps", clock.time_left)
    record = Record(task, settings, clock, solver.name)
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


def _spent_budget(iterations: int, budget: int, clock: Clock) -> Status | None:
    if iterations >= budget:
        return Status.ITERATION_LIMIT
    return Status.TIME_LIMIT if clock.time_left() <= 0 else None
