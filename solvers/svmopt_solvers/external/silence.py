"""Keeping libraries from printing."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO

from svmopt_solvers.runtime.forks import ForkSafeLock

_turn = ForkSafeLock()


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what is printed. Threads take turns, or one would restore another's stand-in for good."""
    with _turn, redirect_stdout(StringIO()):
        yield
