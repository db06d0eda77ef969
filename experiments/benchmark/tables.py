"""The stored results as Markdown."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import psutil

from experiments.benchmark.suites import Suite
from experiments.benchmark.timing import Row
from svmopt_solvers.runtime.machine import core_count

_PACKAGES = (
    *("svmopt", "numpy", "numba", "scikit-learn", "scikit-learn-intelex", "clarabel", "piqp", "cvxopt"),
    *("liblinear-multicore", "rehline"),
)

INTRODUCTION = """# Benchmark

Both sides run in one process, on the same float64 data, with every core, after a warm-up. A time is the
median of as many runs as fit into 1.5 s, so a slow peer is timed once. svmopt's time is the whole `fit`,
certificate included. Brackets hold the relative gap by svmopt's certificate. A ratio above 1 means that
svmopt is faster. `NAME[N]` is N random rows of a data set.

To measure a table again: `python -m experiments.benchmark SUITE --data DIR --out reports/benchmark.md`.
"""


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = " with AVX-512" if "avx512f" in text else " with AVX2" if "avx2" in text else ""
    versions = {each.name: each.version for each in distributions()}
    return (
        f"{core_count()} cores of {model[1] if model else platform.processor()}{vectors}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; Python {platform.python_version()}, "
        + ", ".join(f"{name} {versions[name]}" for name in _PACKAGES if name in versions)
    )


def section(name: str, suite: Suite, stored: dict[str, Any]) -> str:
    """Return one suite's table. `stored` holds a row and its hardware for each case that was measured."""
    entries = {str(case): stored[str(case)] for case in suite.cases if str(case) in stored}
    if not entries:
        return ""
    rows = {case: entry["row"] for case, entry in entries.items()}
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["Case", *columns], ["---"] + ["--:"] * len(columns)]
    lines += [[case, *map(cell, map(row.get, columns))] for case, row in rows.items()]
    if len(rows) > 1 and any(column.startswith("×") for column in columns):
        for label, summary in (("Geometric mean", geometric_mean), ("Least", min)):
            lines.append([f"**{label}**", *(_summary(summary, column, rows) for column in columns)])
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    notes = [
        f"Measured on {machine}."
        for machine in dict.fromkeys(entry["hardware"] for entry in entries.values())
    ]
    if "†" in table:
        notes.append("† This measurement of the peer was reused from an earlier process.")
    if missing := [str(case) for case in suite.cases if str(case) not in rows]:
        notes.append(f"Not measured: {'; '.join(missing)}.")
    return f"## {suite.title} (`{name}`)\n\n{suite.method}\n\n{table}\n\n{' '.join(notes)}\n"


def cell(value: Any) -> str:
    if value is None:
        return "–"
    if not isinstance(value, dict):
        return value if isinstance(value, str) else f"{value:.2f}"
    seconds = value["seconds"]
    text = f"{seconds:.3g} s" if seconds >= 0.1 else f"{1e3 * seconds:.3g} ms"
    if "gap" in value:
        status = value.get("status", "optimal")
        text += f" ({value['gap']:.0e}{'' if status == 'optimal' else f', {status}'})"
    return text + " †" * value.get("reused", False)


def _summary(summary: Any, column: str, rows: dict[str, Row]) -> str:
    ratios = [row[column] for row in rows.values() if column.startswith("×") and row.get(column)]
    return f"**{summary(ratios):.2f}**" if ratios else ""
