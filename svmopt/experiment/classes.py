"""A two-class problem on several classes: one part for each pair, or for each class against the rest.

The parts share no variable, so together they are one convex problem whose objective is their sum.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmopt.estimators.voting import votes
from svmopt.experiment.config import Multiclass
from svmopt.experiment.records import RESIDUALS, Bounds, Point
from svmopt.experiment.split import Split
from svmopt.kernels import Precomputed
from svmopt.problems.sample import Sample

_LEVELS = 10.0 ** np.arange(0.5, -16.5, -0.5)


def binary_parts(split: Split, scheme: Multiclass | None) -> list[Split]:
    if scheme is None or split.y is None:
        return [split]
    y, classes = split.y, range(len(split.classes))
    if scheme == "ovr":
        return [replace(split, y=np.where(y == k, 1, -1)) for k in classes]
    pairs = [((y == i) | (y == j), i) for i, j in combinations(classes, 2)]
    # A pair's model of a precomputed kernel still has to take a column for every training row.
    take = Sample.of(split.X, Precomputed()).take if split.precomputed else split.X.__getitem__
    return [replace(split, X=take(rows), y=np.where(y[rows] == i, 1, -1)) for rows, i in pairs]


@dataclass(frozen=True)
class Committee:
    """The parts' models as one."""

    models: list[Any]
    classes: int
    scheme: Multiclass

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return np.column_stack([model.decision_function(X) for model in self.models])

    def predict(self, X: Any) -> NDArray[np.intp]:
        values = self.decision_function(X)
        scores = votes(values, self.classes) if self.scheme == "ovo" else values
        return np.asarray(scores.argmax(axis=1))


def sum_bounds(parts: list[Bounds]) -> Bounds:
    """The certificate of the whole. Its gap is the worst part's, so that it is small only if all are."""
    if len(parts) == 1:
        return parts[0]
    sums = {name: sum(getattr(part, name) for part in parts) for name in ("primal", "dual", "allowance")}
    worst = {name: max(getattr(part, name) for part in parts) for name in ("relative_gap", *RESIDUALS)}
    return Bounds(**sums, **worst)


def sum_traces(traces: list[list[Point]]) -> list[Point]:
    """The trace of the whole: for each accuracy, what all the parts together took to reach it."""
    if len(traces) == 1 or not all(traces):
        return traces[0] if len(traces) == 1 else []
    merged: list[Point] = []
    for level in _LEVELS:
        points = [next((p for p in trace if p.bounds.relative_gap <= level), trace[-1]) for trace in traces]
        point = Point(
            seconds=sum(point.seconds for point in points),
            iterations=sum(point.iterations for point in points),
            bounds=sum_bounds([point.bounds for point in points]),
        )
        if point not in merged[-1:]:
            merged.append(point)
    return merged
