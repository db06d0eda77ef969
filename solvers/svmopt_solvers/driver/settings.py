"""What the driver is given: the user's settings, and the task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from numbers import Real
from typing import Any, Literal

from svmopt_solvers.forms.results import Point, Progress
from svmopt_solvers.forms.solver import Iterate, WarmStart
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError, check_whole


@dataclass(frozen=True)
class Settings:
    """What the user asked of one solve. `svmopt.solve` explains each field."""

    tol: float = 1e-5
    max_iter: int | None = None
    time_limit: float | None = None
    trace: bool | Literal["steps", "iterates"] = False
    """Both words keep the point of each iterate. "steps" also asks for an iterate after every step."""
    seed: int = 0
    start: Any = None
    finish: bool | None = None
    progress: Callable[[Progress], object] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.tol, Real) and 0 < self.tol < inf):
            raise InputError(f"tol must be a positive number, not {self.tol!r}")
        if self.max_iter is not None:
            check_whole("max_iter", self.max_iter, otherwise="None")
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit > 0):
            raise InputError(f"time_limit must be a positive number or None, not {self.time_limit!r}")
        check_whole("seed", self.seed, least=0)
        if self.trace not in (False, True, "steps", "iterates"):
            raise InputError(f"trace must be False, True, 'iterates' or 'steps', not {self.trace!r}")

    @property
    def keeps_points(self) -> bool:
        return isinstance(self.trace, str)


@dataclass(frozen=True)
class Task:
    """A problem as the driver sees it."""

    subject: Any
    """What the solver is handed."""
    size: int
    """The number of variables."""
    certify: Callable[[Iterate], Point]
    polish: Callable[[FloatArray, FloatArray | None], Iterate | None]
    """Finds the exact optimum near β, given the gradient there if it is known."""
    gain: Callable[[Point], float]
    """How much of the objective a point's model accounts for."""
    start: WarmStart | None = None
