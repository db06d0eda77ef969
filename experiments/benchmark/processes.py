"""What only a fresh process can show: peak memory, and the time to start."""

import os
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from experiments.benchmark.cases import Case
from experiments.benchmark.data import some_rows
from experiments.benchmark.kernel import ours
from experiments.benchmark.timing import Bench, Row, timed


def _peak_megabytes() -> float:
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1024


def _fit_here(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    ours(case).fit(*some_rows(X, y, 3000))
    start = perf_counter()
    fitted = ours(case).fit(X, y)
    seconds, peak = perf_counter() - start, _peak_megabytes()
    tracemalloc.start()  # The process's size hides what the allocator reuses. Tracing is slow, so fit again.
    ours(case).fit(X, y)
    allocated = tracemalloc.get_traced_memory()[1]
    return {
        "rows × features": f"{X.shape[0]:,} × {X.shape[1]:,}",
        "svmopt": {
            "seconds": seconds,
            "gap": fitted.certificate_.relative_gap,
            "status": str(fitted.status_),
        },
        "µs a row": f"{1e6 * seconds / len(y):.1f}",
        "process's peak": f"{peak:,.0f} MB",
        "allocated by the fit": f"{allocated / 2**20:,.0f} MB",
        "bytes a row": f"{allocated / len(y):,.0f}",
    }


def memory(case: Case, bench: Bench) -> Row:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_fit_here, case, bench).result()


def start(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    with TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), X=X, y=y)

        def run(package: str) -> None:
            script = (
                f"import numpy; from {package} import {case.estimator}; "
                f"{case.estimator}(**{case.parameters!r}).fit(**numpy.load('data.npz'))"
            )
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, check=True)

        began = perf_counter()
        run("svmopt")
        return {
            "first process, which compiles": {"seconds": perf_counter() - began},
            "later processes": {"seconds": timed(lambda: run("svmopt"), at_least=3)[0]},
            "scikit-learn": {"seconds": timed(lambda: run("sklearn.svm"), at_least=3)[0]},
        }
