"""The status of a finished run, and the words for it."""

from enum import Enum
from math import inf

from svmopt_solvers.driver.settings import Settings
from svmopt_solvers.forms.results import Point, Status


class Ending(Enum):
    """Why a stage ended. The first three end the whole run."""

    ANSWERED = "answered"
    ITERATION_LIMIT = "stopped after {iterations:,} iterations"
    TIME_LIMIT = "stopped after {time_limit:g} s"
    STALLED = "progress stopped"
    BROKE_DOWN = "the solver's iterates became NaN or infinite"
    NO_POINT = "the solver yielded no point, and ended"

    @property
    def is_final(self) -> bool:
        return self in (Ending.ANSWERED, Ending.ITERATION_LIMIT, Ending.TIME_LIMIT)


_BUDGETS = {Ending.ITERATION_LIMIT: Status.ITERATION_LIMIT, Ending.TIME_LIMIT: Status.TIME_LIMIT}


def status_of(best: Point, ending: Ending, iterations: int, settings: Settings) -> tuple[Status, str]:
    """The best certified point decides. The ending only explains a gap that is above `tol`."""
    if best.verdict:
        return best.verdict
    if best.error <= settings.tol:
        return Status.OPTIMAL, f"certified to {best.error:.1e}, within tol {settings.tol:g}"
    cause = ending.value.format(iterations=iterations, time_limit=settings.time_limit)
    message = f"{cause} at a gap of {best.error:.1e}, above tol {settings.tol:g}"
    if best.error < inf and best.distance <= best.resolution:
        message += "; the rest is within float64's rounding on this problem"
    return _BUDGETS.get(ending, Status.STALLED), message
