"""What the runner adds to each run, over 1,000 small runs: python experiments/runner_overhead.py

The overhead is the whole command's time, with its start and its report, less the time spent solving.
"""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = f"""
repeats = 1
solvers = [{{ name = "smo", rule = ["second_order", "max_violation"] }}, "ipm", "libsvm", "auto"]
[[cases]]
data = "moons"
rows = 60
seed = {list(range(40))}
problem = "CSVC"
kernel = "rbf"
C = [0.1, 0.3, 1, 3, 10]
"""


def timed(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "svmopt", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        config, out = Path(scratch, "small.toml"), Path(scratch, "out")
        config.write_text(CONFIG)
        whole = timed("run", config, "--out", out)
        report = (out / "report.html").stat().st_mtime - (out / "results.csv").stat().st_mtime
        with (out / "results.csv").open(encoding="utf-8") as file:
            times = [float(row["seconds"]) for row in csv.DictReader(file)]
        page = (out / "report.html").stat().st_size
    overhead = 1000 * (whole - sum(times)) / len(times)
    print(f"{len(times)} runs took {whole:.1f} s, of which {sum(times):.1f} s solving.")
    print(f"Overhead: {overhead:.1f} ms a run, of which the report is {1000 * report / len(times):.1f} ms.")
    print(f"report.html: {page / 1e6:.1f} MB for 200 cases.")
