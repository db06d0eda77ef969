"""What `solve` returns, and what `steps` yields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from svmopt_solvers.forms.results import Point, Run, Status, TracePoint, html_table, text_table
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import NoModelError
from svmopt_solvers.runtime.forks import cached_property


@dataclass(frozen=True, kw_only=True)
class Step(TracePoint):
    """One certified iterate of a run, as `svmopt.steps` yields it."""

    point: Point = field(repr=False)
    build_model: Callable[[Point], Any] = field(repr=False)

    @property
    def beta(self) -> FloatArray:
        return self.point.beta

    @cached_property
    def model(self) -> Any:
        return self.build_model(self.point)


@dataclass(frozen=True, repr=False)
class Solution(Run):
    """A run's status, certificate, iterations, seconds and trace, and the model that it found."""

    problem: Any
    build_model: Callable[[Point], Any]
    parts: tuple["Solution", ...] = ()
    """The convex solves inside a composite problem."""

    @cached_property
    def model(self) -> Any:
        if self.point.verdict:
            raise NoModelError(f"there is no model, because {self.message}")
        try:
            return self.build_model(self.point)
        except NoModelError:
            if self.status not in (Status.ITERATION_LIMIT, Status.TIME_LIMIT):
                raise
            # What the formulation concludes from an optimum need not hold for a point on the way to it.
            raise NoModelError(f"there is no model yet, because the solver {self.message}") from None

    @property
    def x(self) -> FloatArray:
        """The variables of a general QP, or β."""
        return self.beta

    def _rows(self) -> list[tuple[str, str]]:
        return [
            ("status", f"{self.status}: {self.message}"),
            ("solver", f"{self.solver}, {self.iterations:,} iterations in {self.seconds:.3g} s"),
            *self.certificate.rows(),
        ]

    def __repr__(self) -> str:
        return text_table(self._rows())

    def _repr_html_(self) -> str:
        return html_table(self._rows())
