"""Measure svmopt against its peers, and print the tables of ratios."""

import json
import os
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from experiments.benchmark.suites import SUITES
from experiments.benchmark.tables import INTRODUCTION, cell, hardware, section
from experiments.benchmark.timing import Bench
from svmopt.io.storage.writing import write_atomically
from svmopt_solvers.runtime.errors import InputError, unknown_name


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser("python -m experiments.benchmark", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--only", action="append", metavar="TEXT", help="measure only the cases whose name holds this text")
    add(
        "--data",
        type=Path,
        default=os.environ.get("SVMOPT_DATA"),
        help="the data sets (default: $SVMOPT_DATA)",
    )
    add("--results", type=Path, default="reports/benchmark", help="where measurements are kept, as JSON")
    add("--reuse-peers", action="store_true", help="take a peer's time from the results where it is there")
    add("--no-run", action="store_true", help="measure nothing, and show what is in the results")
    add("--out", type=Path, help="write the tables of every suite in the results to this Markdown file")
    options = parser.parse_args(arguments)
    names = options.suites or list(SUITES)
    try:
        for name in set(names) - SUITES.keys():
            raise unknown_name("suite", name, SUITES)
        if not options.no_run:
            if options.data is None:
                raise InputError("give the folder of data sets with --data")
            _measure(names, options.only or [""], Bench(options.data, options.results, options.reuse_peers))
        sections = {name: section(name, SUITES[name], _stored(options.results, name)) for name in SUITES}
        print("\n".join(filter(None, (sections[name] for name in names))))
        if options.out:
            write_atomically(options.out, "\n".join([INTRODUCTION, *filter(None, sections.values())]))
    except (InputError, OSError) as error:
        parser.exit(2, f"{error}\n")


def _measure(names: list[str], wanted: list[str], bench: Bench) -> None:
    """Store each case as soon as it is measured, so that an interrupted run loses only one."""
    chosen = [
        (name, case)
        for name in names
        for case in SUITES[name].cases
        if any(text in str(case) for text in wanted)
    ]
    if not chosen:
        raise InputError(f"no case matches in {', '.join(names)}")
    bench.results.mkdir(parents=True, exist_ok=True)
    machine = hardware()
    for name, case in chosen:
        row = SUITES[name].measure(case, bench)
        stored = _stored(bench.results, name) | {str(case): {"row": row, "hardware": machine}}
        write_atomically(bench.results / f"{name}.json", json.dumps(stored, indent=1, ensure_ascii=False))
        print(f"{case}: " + ", ".join(f"{key} {cell(value)}" for key, value in row.items()), file=sys.stderr)


def _stored(results: Path, suite: str) -> dict[str, Any]:
    path = results / f"{suite}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


if __name__ == "__main__":
    main()
