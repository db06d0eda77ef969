"""A user's text file as UTF-8, whatever it was saved as."""

from pathlib import Path

from charset_normalizer import from_bytes

from svmopt.io.compression import read_bytes
from svmopt_solvers.errors import InputError

# A few accents cannot tell the one-byte code pages apart, so any other has to be named.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_utf8(path: Path, encoding: str | None = None) -> tuple[bytes, str]:
    """Return the file's text as UTF-8 with no byte-order mark, and the encoding that it had."""
    choices = [encoding] if encoding else _ENCODINGS
    match = from_bytes(read_bytes(path), cp_isolation=choices, threshold=float("inf")).best()
    if match is None:
        raise InputError(f"{path} is not text in {' or '.join(choices)}. Name its encoding with --encoding")
    return str(match).encode(), match.encoding
