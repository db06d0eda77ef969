"""The problems behind one fit, and solving many of them side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from svmopt.problems.sample import Sample
from svmopt.problems.solution import Solution
from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.forms.results import Certificate, Status
from svmopt_solvers.gram.convexity import Convexity
from svmopt_solvers.runtime.machine import limit_threads, serial_blas, split_across_threads, thread_count

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Part:
    """The data of one problem: a pair of classes, one class against the rest, or everything."""

    rows: IntArray
    """Its rows among the caller's. None of them has weight zero."""
    sample: Sample
    y: Any
    weights: FloatArray
    name: str = ""

    def take(self, chosen: IntArray) -> "Part":
        y = None if self.y is None else self.y[chosen]
        return Part(self.rows[chosen], self.sample.take(chosen), y, self.weights[chosen], self.name)

    @contextmanager
    def named_in(self, kind: type[Exception]) -> Iterator[None]:
        """Say in an error of this kind which of several problems it is about."""
        try:
            yield
        except kind as error:
            if self.name:
                error.args = (f"{error} (for {self.name})",)
            raise


@dataclass(frozen=True)
class Machine:
    """One function Σ coefficients · K(x_support, x) + b, or one for each column of `coefficients`."""

    support: IntArray
    """Among the caller's rows."""
    coefficients: FloatArray
    b: float
    w: Any = None
    """With a linear kernel, the weights as one row for each function, dense or CSR."""


@dataclass(frozen=True)
class Outcome:
    """What is kept of a solution. Thousands of class pairs could not keep their problems."""

    status: Status
    message: str
    certificate: Certificate
    iterations: int
    solver: str

    @classmethod
    def of(cls, solution: Solution) -> "Outcome":
        return cls(
            solution.status, solution.message, solution.certificate, solution.iterations, solution.solver
        )


def combined_certificate(certificates: Sequence[Certificate]) -> Certificate:
    """Certify the sum of independent problems: the bounds add up, and the worst gap and residuals count."""
    if len(certificates) == 1:
        return certificates[0]
    columns = {name: [getattr(each, name) for each in certificates] for name in vars(certificates[0])}
    rules: dict[str, Any] = {"primal": sum, "dual": sum, "allowance": sum, "convexity": Convexity.weakest}
    return Certificate(**{name: rules.get(name, max)(values) for name, values in columns.items()})


class _Abandoned(BaseException):
    """Another task has failed, or the user has pressed Ctrl-C."""


def side_by_side(
    task: Callable[[int, Callable[[], None]], _Result], count: int, worth_threads: bool
) -> list[_Result]:
    """Return `task(index, check)` for each index. A long task calls `check()` so that it can be stopped.

    With enough tasks, each gets one thread, which also overlaps their serial steps. Otherwise they
    run in turn, and each may use every thread.
    """
    threads = thread_count()
    if not worth_threads or threads == 1 or count < 4:
        return [task(index, lambda: None) for index in range(count)]
    results: dict[int, _Result] = {}
    failures: list[BaseException] = []

    def check() -> None:
        if failures:
            raise _Abandoned

    def run(start: int, stop: int) -> None:
        try:
            with limit_threads(max(1, threads // count)):
                for index in range(count - stop, count - start):  # Pieces are handed out from the end.
                    check()
                    results[index] = task(index, check)
        except BaseException as error:
            failures.append(error)

    with serial_blas:
        try:
            split_across_threads(run, count, seconds=count)
        except BaseException as error:
            failures.insert(0, error)
    if failures:
        raise failures[0]
    return [results[index] for index in range(count)]
