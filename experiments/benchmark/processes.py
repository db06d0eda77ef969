"""What only a fresh process can show: peak memory, and the time to start."""

import os
import re
import subprocess
import sys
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


def _megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1024


def _fit_here(case: Case, bench: Bench) -> Row:
    X, y = bench.load(case)
    ours(case).fit(*some_rows(X, y, 3000))
    Path("/proc/self/clear_refs").write_text("5")  # Linux then measures the peak from here.
    before, start = _megabytes("VmRSS"), perf_counter()
    fitted = ours(case).fit(X, y)
    seconds, peak = perf_counter() - start, _megabytes("VmHWM")
    return {
        "rows × features": f"{X.shape[0]:,} × {X.shape[1]:,}",
        "svmopt": {
            "seconds": seconds,
            "gap": fitted.certificate_.relative_gap,
            "status": str(fitted.status_),
        },
        "µs a row": f"{1e6 * seconds / len(y):.1f}",
        "process's peak": f"{peak:,.0f} MB",
        "added by the fit": f"{peak - before:,.0f} MB",
        "bytes a row": f"{(peak - before) * 2**20 / len(y):,.0f}",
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
