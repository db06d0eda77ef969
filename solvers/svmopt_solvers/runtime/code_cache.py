"""Where compiled code is kept, and the digest of the source that it was compiled from."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]

SOURCE_DIGEST = sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))).hexdigest()[
    :12
]
"""Every cached file's name starts with this."""


def readable_folders() -> Iterator[Path]:
    """Yield the places for the cache, best first. One that cannot be written may still hold our code."""
    installation = sha256(bytes(_PACKAGE)).hexdigest()[:12]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, f"svmopt-{installation}")
    else:
        yield _PACKAGE / "__pycache__"
    if (user_cache := user_cache_path("svmopt")).is_absolute():
        yield user_cache / f"compiled-{installation}"
    if private := _private_folder():
        yield private / installation


@cache
def writable_folder() -> Path | None:
    """Return the first folder that can be written, cleared of code that was compiled from other source."""
    for folder in readable_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            for file in folder.glob("*.nb[ic]"):
                if not file.name.startswith(SOURCE_DIGEST):
                    file.unlink(missing_ok=True)
            return folder
    return None


def _private_folder() -> Path | None:
    """Whatever is in the cache gets run, so a temporary folder that others could write to is never used."""
    if sys.platform == "win32":
        return None
    with suppress(OSError):
        folder = Path(gettempdir(), f"svmopt-compiled-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    return None
