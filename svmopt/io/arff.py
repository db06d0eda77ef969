"""Weka's ARFF: declarations of the columns, and then rows of comma-separated values."""

import re

from svmopt.io.dialect import Text
from svmopt.io.rows import read_rows
from svmopt.io.spelling import tidy
from svmopt.io.table import ReadOptions, Table
from svmopt_solvers.errors import InputError

_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|([^\s{]+))\s*(\S.*)""", re.IGNORECASE
)


def read_arff(content: bytes, source: str, options: ReadOptions) -> Table:
    # Comments become empty lines, so that the others keep their numbers.
    lines = [b"" if line.lstrip().startswith(b"%") else line.strip() for line in content.splitlines()]
    start = next((i + 1 for i, line in enumerate(lines) if line.lower().startswith(b"@data")), None)
    if start is None:
        raise InputError(f"{source} has no @data line, so it is not a whole ARFF file")
    names, nominal = [], set()
    for number, line in enumerate(lines[: start - 1], 1):
        if not line or line.lower().startswith(b"@relation"):
            continue
        match = _ATTRIBUTE.fullmatch(line.decode())
        if not match or match[4].lower().startswith("relational"):
            raise InputError(f"{source}, line {number}: expected '@attribute NAME TYPE', with a plain type")
        names.append(tidy(match[1] or match[2] or match[3] or ""))
        if match[4].startswith("{"):
            nominal.add(names[-1])
    if not names or not any(lines[start:]):
        raise InputError(f"{source} has no {'rows' if names else 'attributes'}")
    if any(line.startswith(b"{") for line in lines[start:]):
        raise InputError(f"{source} is sparse ARFF, which svmopt does not read. Save it as LIBSVM text")

    first_quote = re.search(rb"""(?:^|,)\s*(['"])""", b",".join(lines[start:]))
    text = Text(b"\n".join(lines), source, ",", first_quote[1].decode() if first_quote else "'", "\\")
    table = read_rows(text, start + 1, names, options)
    table.default_target = table.find("class") or names[-1]
    table.declared_text = frozenset(nominal)
    return table
