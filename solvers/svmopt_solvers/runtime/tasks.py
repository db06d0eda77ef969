"""Running many independent tasks side by side."""

from collections.abc import Callable
from typing import TypeVar

from svmopt_solvers.runtime.machine import limit_threads, serial_blas, split_across_threads, thread_count

_Result = TypeVar("_Result")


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
