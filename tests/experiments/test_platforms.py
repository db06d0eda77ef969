"""What the supervisor does for macOS and Windows, as far as it can be shown on another system."""

import os
import shlex
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from svmopt.experiment.running import supervisor

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the launcher is a shell script")

CONFIG = """
plugins = ["solvers.py"]
memory_limit = 0.7
time_limit = 20
solvers = ["hoards"]
[[cases]]
data = "moons"
rows = 80
problem = "CSVC"
"""
PLUGIN = """
import os, subprocess, time
from pathlib import Path
import numpy as np
from svmopt import Iterate

def hoards(form, hints):
    if form.size == 80:
        helper = subprocess.Popen(["sleep", "60"])
        seen = [os.environ["VECLIB_MAXIMUM_THREADS"], os.getpid(), helper.pid]
        Path(__file__).with_name("seen").write_text(" ".join(map(str, seen)))
        kept = np.ones(100_000_000)
        time.sleep(60)
    yield Iterate(beta=form.p * 0)
"""
NEW_PROCESS_GROUP = 0x200


@pytest.fixture
def windows(monkeypatch, tmp_path):
    """A virtual environment's launcher, and no process groups. Gives the options of each `Popen`."""
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    calls = []

    def popen(command, **options):
        calls.append(options)
        return subprocess.Popen(command, **options | {"creationflags": 0})

    theirs = {"Popen": popen, "CREATE_NEW_PROCESS_GROUP": NEW_PROCESS_GROUP}
    monkeypatch.setattr(supervisor, "subprocess", SimpleNamespace(**vars(subprocess) | theirs))
    monkeypatch.setattr(
        supervisor, "sys", SimpleNamespace(platform="win32", executable=launcher, path=sys.path)
    )
    monkeypatch.delattr(os, "killpg")
    return calls


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_worker_behind_a_launcher_is_limited_watched_and_ended_with_its_helpers(lab, windows):
    assert lab.write(CONFIG, PLUGIN).run() == 0
    assert lab.rows()[0]["message"].startswith("out of memory")
    accelerate_threads, *started = map(int, (lab.folder / "seen").read_text().split())
    assert accelerate_threads == 1
    assert not any(map(is_running, started))
    assert [(call["creationflags"], "process_group" in call) for call in windows] == [
        (NEW_PROCESS_GROUP, False)
    ]
