"""The results folder.

    store/manifest.json    the format version and the current plan
    store/runs/KEY.json    one finished run, named by the hash of all that it depends on
    store/written.json     the report's files, which alone may be replaced or removed

Every file is written whole or not at all, and one process at a time stores runs, or writes the report.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from svmopt.experiment.results.records import FORMAT, Manifest, Result
from svmopt.io.storage.writing import write_atomically
from svmopt_solvers.runtime.errors import InputError

_OUR_NAMES = ("report.html", "report.md", "results.csv", "figures", "tables", "store")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = folder / "store" / "svmopt.lock"
        self._manifest = folder / "store" / "manifest.json"
        self._written = folder / "store" / "written.json"
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; give the name of a folder")

    def check_writable(self) -> None:
        """Refuse a folder of a later format, and one where a report would overwrite someone's own files."""
        if self._manifest.exists():
            self._read_manifest_fields()
            return
        if self._lock.exists():
            return
        # An empty folder loses nothing, and another run may have just made store/.
        places = [self.folder / name for name in _OUR_NAMES]
        taken = [place.name for place in places if place.is_file() or any(place.glob("*"))]
        if taken and not self._lock.exists():
            raise InputError(
                f"{self.folder} holds {', '.join(taken)}, but no svmopt results, and a report would "
                "overwrite what is there. Choose another folder"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only one to store runs. The system frees the lock when a process dies."""
        self.check_writable()
        self._lock.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"another svmopt is writing to {self.folder}. Wait for it to end") from None
        try:
            yield
        finally:
            lock.release()

    def reporting(self) -> AbstractContextManager[object]:
        """Wait for the turn to write the report, which may be done while runs are still being stored."""
        return FileLock(self._lock.with_name("report.lock"))

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self._manifest, manifest.model_dump_json())

    def read_manifest(self) -> Manifest:
        if not self._manifest.is_file():
            raise InputError(f"{self.folder} holds no results. Make some with: svmopt run CONFIG --out DIR")
        try:
            return Manifest.model_validate(self._read_manifest_fields())
        except InputError:
            raise
        except ValueError:
            raise InputError(f"{self._manifest} is damaged. Run the config again to write it anew") from None

    def _read_manifest_fields(self) -> object:
        try:
            fields = json.loads(self._manifest.read_bytes())
            version = int(fields["format"])
        except (ValueError, KeyError, TypeError):
            return None
        if version > FORMAT:
            raise InputError(
                f"{self.folder} has format {version}, and this svmopt reads up to {FORMAT}. Upgrade svmopt"
            )
        return fields

    def save(self, key: str, result: Result) -> None:
        write_atomically(self._run(key), result.model_dump_json())

    def load(self, key: str) -> Result | None:
        """A finished run, or None if it is missing. A damaged file counts as missing, so it is run again."""
        try:
            return Result.model_validate_json(self._run(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def _run(self, key: str) -> Path:
        return self.folder / "store" / "runs" / f"{key}.json"

    def replace_outputs(self, written: list[Path]) -> None:
        """Remove the figures and tables of the last report that this one did not write again."""
        current = sorted(path.relative_to(self.folder).as_posix() for path in written)
        try:
            stale = set(json.loads(self._written.read_bytes())) - set(current)
        except (FileNotFoundError, ValueError, TypeError):
            stale = set()
        for path in [*self.folder.glob("figures/*"), *self.folder.glob("tables/*")]:
            if path.relative_to(self.folder).as_posix() in stale:
                path.unlink()
        write_atomically(self._written, json.dumps(current))
