"""A place for compiled code when neither the installation nor the user's cache folder can be written."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def ensure_code_cache() -> None:
    """Point Numba at a private temporary folder if it has no other, since it would refuse to import us."""
    if sys.platform == "win32" or os.environ.get("NUMBA_CACHE_DIR"):
        return
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path.home() raises for a user without one.)
    user_cache = (
        home / "Library/Caches"
        if sys.platform == "darwin"
        else os.environ.get("XDG_CACHE_HOME") or home / ".cache"
    )
    if _is_writable(Path(__file__).parents[1] / "__pycache__") or _is_writable(Path(user_cache, "numba")):
        return
    with suppress(OSError):
        os.environ["NUMBA_CACHE_DIR"] = _private_folder()
    if config := sys.modules.get("numba.core.config"):
        config.reload_config()


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        if folder.is_absolute():
            folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)


def _private_folder() -> str:
    """Numba runs whatever is in its cache, so a folder that another user could write to is never used."""
    from tempfile import gettempdir, mkdtemp

    folder = Path(gettempdir(), f"svmopt-compiled-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return str(folder) if is_ours else mkdtemp(prefix="svmopt-compiled-")
