"""A user's text file as UTF-8, whatever it was saved as."""

import codecs
from pathlib import Path

from bs4.dammit import UnicodeDammit

from svmopt.io.storage.compression import read_bytes
from svmopt_solvers.runtime.errors import InputError


def read_utf8(path: Path, encoding: str | None = None) -> tuple[bytes, str]:
    """Return the file's text as UTF-8 with no byte-order mark, and the encoding that it had.

    A few accents cannot tell the one-byte code pages apart, so any but the Western one has to be named.
    """
    saved = read_bytes(path)
    if not saved:
        raise InputError(f"{path} is empty")
    named = [_codec(encoding)] if encoding else []
    text = UnicodeDammit(saved, known_definite_encodings=named, user_encodings=["utf-8", "cp1252"])
    found = _codec(text.original_encoding or "ascii")
    if text.contains_replacement_characters:
        raise InputError(f"{path} is not text in a known encoding. If it is text, name that with --encoding")
    if named and not found.startswith(named[0].removesuffix("-sig")):
        raise InputError(f"{path} is not text in {encoding}")
    return text.markup if found == "utf-8" else (text.unicode_markup or "").encode(), found


def _codec(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise InputError(
            f"unknown encoding {name!r}. Examples: utf-8, cp1250, cp1251, gbk, shift_jis"
        ) from None
