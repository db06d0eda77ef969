import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import svmopt_solvers
from svmopt_solvers.runtime.code_cache import _private_folder

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows always has a user's cache folder")


def python(script, **options):
    return subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True, **options
    ).stdout


def test_an_estimator_imports_nothing_that_it_does_not_need():
    loaded = python("import sys; from svmopt import SVC; print(*sys.modules)").split()
    assert "sklearn.base" in loaded
    assert not {"cvxpy", "matplotlib", "rich", "pydantic", "sklearn.model_selection"} & set(loaded)


@posix_only
def test_a_read_only_install_without_a_home_caches_its_code(tmp_path):
    package = tmp_path / "svmopt_solvers"
    shutil.copytree(
        Path(svmopt_solvers.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "__pycache__").touch()  # A file in the folder's place stops even root, as permissions do not.
    environment = {
        key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    environment |= {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
    script = (
        "import numba, numpy as np; from svmopt_solvers.forms.projection import project_group as f; "
        "f(np.ones(2), np.zeros(2), np.ones(2), np.arange(2), 1.0); print(len(f.stats.cache_hits))"
    )
    assert [python(script, cwd=tmp_path, env=environment).strip() for _ in range(2)] == ["0", "1"]
    assert list(tmp_path.glob("svmopt-compiled-*/*/*.nbi"))


@posix_only
def test_compiled_code_is_not_kept_where_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    usual = Path(_private_folder())
    assert Path(_private_folder()) == usual
    usual.chmod(0o777)
    assert Path(_private_folder()) != usual
