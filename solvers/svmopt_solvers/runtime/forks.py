"""Locks and cached properties that survive `fork`.

A child inherits every lock as it stands, but only the forking thread. A lock that another thread held
would stay held for ever.
"""

import os
from collections.abc import Callable
from threading import RLock
from typing import TYPE_CHECKING, Any
from weakref import WeakSet


def at_fork(**hooks: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):  # Windows does not fork.
        os.register_at_fork(**hooks)


class ForkSafeLock:
    """A reentrant lock that is free again in a forked child."""

    def __init__(self) -> None:
        self.renew()
        _locks.add(self)

    def renew(self) -> None:
        self._lock = RLock()

    def __enter__(self) -> None:
        (lock := self._lock).acquire()
        self._held = lock

    def __exit__(self, *_: object) -> None:
        self._held.release()


_locks: WeakSet[ForkSafeLock] = WeakSet()


def _renew_locks() -> None:
    for lock in _locks:
        lock.renew()


at_fork(after_in_child=_renew_locks)

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.12's `functools.cached_property`. In 3.11 all instances of a class share one lock."""

        def __init__(self, method: Callable[[Any], Any]) -> None:
            self._method, self.__doc__ = method, method.__doc__
            self.__isabstractmethod__ = getattr(method, "__isabstractmethod__", False)

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._name, self._method(instance))
