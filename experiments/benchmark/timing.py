"""Timing, and the peers' measurements that may be reused."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

from experiments.benchmark.cases import Case
from experiments.benchmark.data import load
from svmopt.io.storage.writing import write_atomically

Row = dict[str, Any]

_CHEAP_SECONDS = 1.5


def timed(
    run: Callable[[], Any], at_least: int = 1, clock: Callable[[Any], float] | None = None
) -> tuple[float, Any]:
    """Return the median time, and the last result. It is repeated while that is cheap.

    `clock` reads the time from a result, where the call does more than the work to be timed.
    """
    sleep(0.15)  # The other side's threads spin for a while after its last call.
    times: list[float] = []
    began = perf_counter()
    while len(times) < at_least or (perf_counter() - began < _CHEAP_SECONDS and len(times) < 301):
        start = perf_counter()
        result = run()
        times.append(perf_counter() - start if clock is None else clock(result))
    return median(times), result


@dataclass(frozen=True)
class Bench:
    data: Path
    results: Path
    reuse_peers: bool

    def load(self, case: Case) -> tuple[Any, Any]:
        return load(case, self.data)

    def peer(self, name: str, case: Case, measure: Callable[[], Row]) -> Row:
        """Measure a peer and store that, or recall it if reuse was asked for."""
        path = self.results / "peers.json"
        stored = json.loads(path.read_text()) if path.exists() else {}
        key = f"{name}: {case}"
        if self.reuse_peers and key in stored:
            return stored[key] | {"reused": True}
        stored[key] = measure()
        write_atomically(path, json.dumps(stored, indent=1))
        return stored[key]
