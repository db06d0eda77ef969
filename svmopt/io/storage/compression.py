"""The bytes of a file that may be compressed."""

import bz2
import gzip
import lzma
import zlib
from pathlib import Path

from svmopt_solvers.runtime.errors import InputError

MAX_BYTES = 4 * 2**30
_CHUNK = 2**26
_OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def inner_suffix(path: Path) -> str:
    """The suffix that names the format: ``.csv`` for both ``a.csv`` and ``a.CSV.gz``."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in _OPENERS else suffix


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES / 2**30:g} GiB, once unpacked")


def read_bytes(path: Path) -> bytes:
    """Read a whole file, unpacked if its name ends in .gz, .bz2 or .xz."""
    check_size(path, path.stat().st_size)
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        return path.read_bytes()
    chunks: list[bytes] = []
    with path.open("rb") as packed, opener(packed) as file:  # type: ignore[operator]
        try:
            while chunk := file.read(_CHUNK):
                chunks.append(chunk)
                check_size(path, sum(map(len, chunks)))
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise InputError(f"{path} is cut short, or is not a {path.suffix} file: {error}") from None
    return b"".join(chunks)
