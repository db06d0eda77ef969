"""The folder that the site goes into. It may be a lecturer's own, so nothing of theirs is replaced."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path

from svmopt.io.storage.writing import write_atomically
from svmopt_solvers.runtime.errors import InputError

_RECORD = ".svmopt-lessons"
_FORMAT = "format-1"


class SiteFolder:
    """A folder with a record of what svmopt wrote there: a format line, then one digest a line."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and the lessons need a folder")
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        record = path / _RECORD
        self._ours = set(record.read_text(encoding="utf-8").split()[1:]) if record.exists() else set()

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of these files exists and is not exactly as svmopt wrote it."""
        for name in names:
            file = self.path / name
            if file.exists() and _digest(file.read_bytes()) not in self._ours:
                raise InputError(
                    f"{file} was edited, or was not written by svmopt, and the lessons would replace it: "
                    "move it, or choose another folder"
                )

    def write(self, files: Mapping[str, str]) -> None:
        """Write the files. The record goes first, so that an interrupted build can be run again."""
        self.check(files)
        contents = {name: text.encode() for name, text in files.items()}
        self._ours |= set(map(_digest, contents.values()))
        write_atomically(self.path / _RECORD, "\n".join([_FORMAT, *sorted(self._ours)]))
        for name, content in contents.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()
