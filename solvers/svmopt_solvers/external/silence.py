"""Keeping libraries from printing."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from threading import RLock

_turn = RLock()


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what is printed. Threads take turns, or one would restore another's stand-in for good."""
    with _turn, redirect_stdout(StringIO()):
        yield
