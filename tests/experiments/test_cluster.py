"""A real Dask scheduler and two workers, on loopback."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from svmopt.experiment.runner import execute
from svmopt.experiment.store import Store

distributed = pytest.importorskip("distributed")

CONFIG = """
plugins = ["private/solvers.py"]
repeats = 1
solvers = ["smo", "gated"]
[[cases]]
data = "private/rows.csv"
target = "label"
test_size = 0.2
problem = "CSVC"
kernel = "rbf"
C = [1, 2, 3, 4]
"""
GATED = """
import os, time
from pathlib import Path
from beside import find_solver

def gated(form, hints):
    gate = Path({gate!r})
    if form.size == 80 and form.upper.max() == 3 and gate.exists():
        gate.with_name("worker.tmp").write_text(str(os.getppid()))
        gate.with_name("worker.tmp").replace(gate.with_name("worker"))
        while gate.exists():
            time.sleep(0.05)
    yield from find_solver("smo")(form, hints)
"""
TIMES = ("seconds", "seconds_min", "seconds_max")


@pytest.fixture
def cluster(tmp_path_factory):
    """The scheduler's address, and its worker processes by their ids."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": None}
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs=scheduler_options, **options) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += [
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
            "--no-dashboard",
            "--no-nanny",
        ]
        workers = [subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker")) for _ in range(2)]
        try:
            with distributed.Client(local, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=300)
            yield local.scheduler_address, {worker.pid: worker for worker in workers}
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def untimed(rows):
    return [{key: value for key, value in row.items() if key not in TIMES} for row in rows]


def test_a_cluster_gives_the_local_rows_with_no_shared_disk_and_a_worker_killed(lab, cluster):
    address, workers = cluster
    private, gate, victim = lab.folder / "private", lab.folder / "gate", lab.folder / "worker"
    private.mkdir()
    rows = (f"{k % 7 + k % 2},{k * 37 % 11},{'ab'[k % 2]}\n" for k in range(100))
    (private / "rows.csv").write_text("u,v,label\n" + "".join(rows))
    (private / "solvers.py").write_text(GATED.format(gate=str(gate)))
    (private / "beside.py").write_text("from svmopt.solving import find_solver\n")
    assert lab.write(CONFIG).run() == 0
    local = untimed(lab.rows())
    assert [row["status"] for row in local] == ["optimal"] * 8

    shutil.rmtree(lab.out)
    assert lab.run("--scheduler", address) == 0
    assert untimed(lab.rows()) == local

    plan = lab.plan()
    shutil.rmtree(lab.out)
    shutil.rmtree(private)
    gate.touch()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(execute, plan, Store(lab.out), set(plan.runs), scheduler=address)
        try:
            while not victim.exists() and not running.done():
                time.sleep(0.05)
            worker = workers[int(victim.read_text())]
            worker.kill()
            worker.wait()
        finally:
            gate.unlink()
        running.result()
    assert lab.command("report", lab.out, "--figures", 0) == 0
    assert untimed(lab.rows()) == local
