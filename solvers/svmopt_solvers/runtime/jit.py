"""Compiling with Numba, and keeping the result on disk. All that we use of Numba's private API is here.

Numba's own cache is keyed on a function's file alone, though the code holds whatever that function inlines
from other files. Ours is keyed on all the source, and a cache that fails only costs a compilation.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import cgutils as cgutils
from numba.core import event as event
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

from svmopt_solvers.runtime.code_cache import SOURCE_DIGEST, readable_folders, writable_folder
from svmopt_solvers.runtime.forks import at_fork


def jit(*, reference_counts: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `njit(**options)`, whose code is cached and releases the GIL.

    A loop that allocates nothing can do without reference counts, which cost as much as a short row.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, _nrt=reference_counts, **options)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_lazily


compiled = jit(reference_counts=False, fastmath={"reassoc", "contract"}, error_model="numpy")
"""For loops over rows. Reordering sums lets them be vectorised, and infinite bounds keep their meaning."""

inlined = njit(inline="always")
"""For a primitive that compiled code calls, at no cost."""


class _Cache(NullCache):
    """One pair of files for each signature, so that processes that compile at once never mix their code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        self._own_source = _digest_of(function.__code__.co_filename), function.__code__.co_firstlineno

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in readable_folders():
            with suppress(Exception):  # A damaged pickle may raise anything.
                if stored := self._file(folder, signature, context.codegen()).load(signature):
                    return CompileResult._rebuild(context, *stored)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if (folder := writable_folder()) and not result.library.has_dynamic_globals:
            with suppress(OSError):
                file = self._file(folder, signature, result.codegen)
                file.flush()
                file.save(signature, result._reduce())

    def _file(self, folder: Path, signature: Any, codegen: Any) -> Any:
        key = repr((self._own_source, str(signature), codegen.magic_tuple(), sys.implementation.cache_tag))
        name = f"{SOURCE_DIGEST}-{self._name}-{sha256(key.encode()).hexdigest()[:16]}"
        return IndexDataCacheFile(str(folder), name, SOURCE_DIGEST)


@cache
def _digest_of(file: str) -> str:
    """A function may lie outside the package that `SOURCE_DIGEST` covers."""
    return sha256(Path(file).read_bytes()).hexdigest()


# A child that is forked in the middle of another thread's compilation could never compile or load code.
at_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock.release,
)
