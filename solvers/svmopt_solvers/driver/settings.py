"""What the driver is given: the user's settings, and the task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from numbers import Integral, Real
from typing import Any, Literal

from svmopt_solvers.errors import InputError
from svmopt_solvers.forms.results import Point, Progress
from svmopt_solvers.forms.solver import Iterate, WarmStart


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
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number that is not negative, not {self.seed!r}")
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
    """Finds the exact optimum near a certified point."""
    size: int = 0
    """The number of variables."""
    finish_iterate: Callable[[Iterate], Iterate | None] | None = None
    """Does the same from an iterate, which saves one certificate."""
