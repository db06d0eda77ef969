"""The recursive deterministic perceptron, which grows until it separates its training rows."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from svmopt.baselines.base import NetworkClassifier, check_choice, with_bias
from svmopt.baselines.separation import largest_cut, separate, thin_slab
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError

MAX_ROWS = {"batch": 20_000, "incremental": 5_000}
"""On noisy labels the units grow with the rows, and each one costs a pass over them."""

_REFIT_UP_TO_UNITS = 40
"""Past this size the linear program for a new output unit takes far longer than adding two units."""


@dataclass
class Cascade:
    """Threshold units in a row. Each reads x, the constant 1, and the 0 or 1 of every unit before it."""

    output: FloatArray
    units: list[FloatArray] = field(default_factory=list)

    def features(self, X: FloatArray) -> FloatArray:
        """The rows, with the constant and every unit's output appended."""
        table = np.zeros((len(X), X.shape[1] + 1 + len(self.units)), order="F")
        table[:, : X.shape[1] + 1] = with_bias(X)
        for column, weights in enumerate(self.units, start=X.shape[1] + 1):
            table[:, column] = table[:, : len(weights)] @ weights > 0
        return table

    def __call__(self, X: FloatArray) -> FloatArray:
        """The output unit's net input, whose sign is the class."""
        blocks = np.array_split(X, len(X) // 4096 + 1)
        return np.concatenate([self.features(block) @ self.output for block in blocks])


def grow_in_batch(X: FloatArray, signs: FloatArray, random: np.random.RandomState) -> Cascade:
    """While the rows that are left cannot be separated, add a unit that cuts some of one class off.

    A unit's output is 1 on its own rows and 0 on all others. That new feature lets every later unit
    put those rows on whichever side it likes, so only the rows that are left still matter.
    """
    inputs, left = with_bias(X), np.arange(len(X))
    cuts: list[NDArray[np.intp]] = []
    units = []

    def overruled(plane: FloatArray, sides: list[float]) -> FloatArray:
        pulls = [
            side * (np.abs(inputs[cut] @ plane).max() + 1) for side, cut in zip(sides, cuts, strict=True)
        ]
        return np.append(plane, pulls)

    while (last := separate(X[left], signs[left])) is None:
        plane = largest_cut(X[left], signs[left], random)
        if plane is None:  # The outermost rows are equal up to rounding, so one of them must be given up.
            left = np.delete(left, np.linalg.norm(X[left], axis=1).argmax())
            continue
        units.append(overruled(plane, [-1.0] * len(cuts)))
        fired = inputs[left] @ plane > 0
        cuts.append(left[fired])
        left = left[~fired]
    return Cascade(overruled(last, [signs[cut[0]] for cut in cuts]), units)


def learn_last_row(network: Cascade, X: FloatArray, signs: FloatArray, random: np.random.RandomState) -> None:
    """Make the network right on the last row, and keep it right on the others. No unit is changed.

    If a new output unit is not enough, two more units are: their difference is 1 on that row alone.
    """
    value, constant = network(X[-1:])[0], X.shape[1]
    if signs[-1] * value > 0:
        return
    small = len(network.units) <= _REFIT_UP_TO_UNITS
    plane = separate(np.delete(network.features(X), constant, axis=1), signs) if small else None
    if plane is not None:
        network.output = np.insert(plane[:-1], constant, plane[-1])
    elif (slab := thin_slab(X, random)) is not None:
        pull = signs[-1] * (abs(value) + 1)
        network.units += slab
        network.output = np.append(network.output, [pull, -pull])


class RecursiveDeterministicPerceptron(NetworkClassifier):
    """The network of Tajine and Elizondo: add threshold units as features until one unit is enough.

    It ends with no training error, unless equal rows have different labels; those get their most
    frequent label. `mode` is "batch", which sees all rows at once, or "incremental", which takes one
    at a time and has `partial_fit`. Several classes get one network each.

    After fitting: `networks_`, which read standardised rows, and `n_units_`, the units added in all.
    """

    def __init__(self, mode: str = "batch", *, random_state: int | None = 0) -> None:
        self.mode = mode
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the networks from nothing."""
        check_choice("mode", self.mode, list(MAX_ROWS))
        rows, index = _distinct(*self._labelled_rows(X, y))
        self._check_size(len(rows))
        self._start(rows)
        if self.mode == "incremental":
            return self._take_in_turn(rows, index)
        scaled = self.scaler_.transform(rows)
        self.networks_ = [grow_in_batch(scaled, signs, self._random) for signs in self._signs(index).T]
        self._seen, self._seen_index = scaled, index
        return self

    @available_if(lambda self: self.mode == "incremental")
    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows and forget none. A row that was seen before keeps its earlier label."""
        first = not hasattr(self, "networks_")
        rows, index = _distinct(*self._labelled_rows(X, y, classes, reset=first))
        self._check_size(len(rows) + (0 if first else len(self._seen)))
        if first:
            self._start(rows)
        return self._take_in_turn(rows, index)

    @property
    def n_units_(self) -> int:
        """How many threshold units were added."""
        return sum(len(network.units) for network in self.networks_)

    def _check_size(self, rows: int) -> None:
        if rows > MAX_ROWS[self.mode]:
            raise InputError(
                f"the recursive perceptron takes at most {MAX_ROWS[self.mode]:,} distinct rows in "
                f"{self.mode} mode, not {rows:,}: train it on a sample"
            )

    def _start(self, rows: FloatArray) -> None:
        self.scaler_ = StandardScaler().set_output(transform="default").fit(rows)
        self._random = check_random_state(self.random_state)
        self._seen, self._seen_index = np.empty((0, rows.shape[1])), np.empty(0, dtype=np.intp)
        outputs = self._signs(self._seen_index).shape[1]
        self.networks_ = [Cascade(np.zeros(rows.shape[1] + 1)) for _ in range(outputs)]

    def _take_in_turn(self, rows: FloatArray, index: NDArray[np.intp]) -> Self:
        for row, label in zip(self.scaler_.transform(rows), index, strict=True):
            if (self._seen == row).all(axis=1).any():
                continue
            self._seen, self._seen_index = np.vstack([self._seen, row]), np.append(self._seen_index, label)
            for network, signs in zip(self.networks_, self._signs(self._seen_index).T, strict=True):
                learn_last_row(network, self._seen, signs, self._random)
        return self

    def _outputs(self, X: FloatArray) -> FloatArray:
        scaled = self.scaler_.transform(X)
        return np.column_stack([network(scaled) for network in self.networks_])


def _distinct(X: FloatArray, index: NDArray[np.intp]) -> tuple[FloatArray, NDArray[np.intp]]:
    """Each row once, in the order given, with its most frequent class."""
    rows, first, inverse = np.unique(X, axis=0, return_index=True, return_inverse=True)
    votes = np.zeros((len(rows), index.max() + 1), dtype=np.intp)
    np.add.at(votes, (inverse.ravel(), index), 1)
    order = np.argsort(first)
    return rows[order], votes.argmax(axis=1)[order]
