"""Lists in a config make grids."""

from collections.abc import Collection, Mapping
from itertools import product
from math import prod
from typing import Any

from svmopt_solvers.runtime.errors import InputError

MAX_RUNS = 100_000


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"the grid makes more than the limit of {MAX_RUNS:,} runs. Split the config")


def axis(key: str, value: Any) -> list[Any]:
    """The values that a key takes."""
    if value == []:
        raise InputError(f"{key} is an empty list, so there is nothing to run")
    return value if isinstance(value, list) else [value]


def expand(table: Mapping[str, Any], whole: Collection[str] = ()) -> list[dict[str, Any]]:
    """Every combination of the table's lists, the first key varying slowest. Keys in `whole` keep theirs."""
    axes = [[value] if key in whole else axis(key, value) for key, value in table.items()]
    check_size(prod(map(len, axes)))
    return [dict(zip(table, values, strict=True)) for values in product(*axes)]


def describe(settings: Mapping[str, Any]) -> str:
    """Settings as a label shows them: "C=10, gamma=0.03"."""
    return ", ".join(f"{key}={_short(value)}" for key, value in settings.items())


def _short(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)
