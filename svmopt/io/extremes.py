"""Values so far from the rest that they may be slips, such as a lost decimal point."""

import numpy as np

from svmopt.io.examples import REGRESSION, Examples
from svmopt_solvers.arrays import FloatArray

_FAR = 5  # in widths of the range that holds 98% of the values


def extreme_values(examples: Examples) -> list[str]:
    """A warning for each column that has such values. They may be real, so nothing is removed."""
    numeric = {c.name: examples.features[c.name].to_numpy() for c in examples.schema.columns if not c.is_text}
    if examples.task == REGRESSION and examples.y is not None:
        numeric = {str(examples.target): examples.y} | numeric
    return [warning for name, values in numeric.items() if (warning := _warning(examples, name, values))]


def central_range(values: FloatArray) -> tuple[float, float]:
    """The smallest and the largest value, once 1% of them, and at least one, is set aside at each end."""
    k = (len(values) + 98) // 100 if len(values) > 2 else 0
    low, high = np.partition(values, (k, -1 - k))[[k, -1 - k]]
    return low, high


def _warning(examples: Examples, name: str, values: FloatArray) -> str | None:
    filled = values[~np.isnan(values)]
    if len(filled) < 10:
        return None
    low, high = central_range(filled)
    distance = np.maximum(low - values, values - high)
    rows = np.flatnonzero(distance > _FAR * (high - low))
    if low == high or not rows.size:
        return None
    worst, *others = rows[np.argsort(-distance[rows], kind="stable")]
    rest = np.delete(values, rows)
    also = f" (also {examples.table.places(np.array(others))})" if others else ""
    return (
        f"{examples.table.place(worst)}: {name} = {values[worst]:.10g} is extreme{also}; the others lie "
        f"between {np.nanmin(rest):g} and {np.nanmax(rest):g}. The row is kept. If it is a slip, correct it."
    )
