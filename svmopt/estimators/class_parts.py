"""Splitting several classes into problems."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from svmopt.estimators.inputs import Labels
from svmopt.estimators.parts import Part
from svmopt.problems.sample import Sample
from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.gram.stored import StoredMatrix
from svmopt_solvers.runtime.machine import thread_count

_COSTLY_ENTRY = 4e-9
"""Kernel entries that take more seconds than this are quicker to remember than to compute again."""


class ClassParts(Sequence[Part]):
    """The problems of one scheme. Each is cut from the shared sample only when it is asked for."""

    def __init__(
        self,
        scheme: str,
        classes: Labels,
        class_of: IntArray,
        sample: Sample,
        weights: FloatArray,
        cache_bytes: float,
    ) -> None:
        self.class_of = class_of
        """Each row's number among the classes, or −1 if it has no weight."""
        self._scheme, self._labels, self._sample, self._weights = scheme, classes.tolist(), sample, weights
        self._rows = np.flatnonzero(class_of >= 0)
        self.typical_size = len(self._rows)
        self._pair_kernels: PairKernels | None = None
        self._sides: list[tuple[int, ...]] = [(1,)]
        if scheme == "ovr":
            self._sides = [(i,) for i in range(len(classes))]
            if sample.matrix.entry_seconds > _COSTLY_ENTRY and 8 * len(sample) ** 2 <= cache_bytes:
                self._sample = sample.stored()
        elif scheme in ("ovo", "coupling"):
            self._sides = list(combinations(range(len(classes)), 2))
            self._members = [np.flatnonzero(class_of == i) for i in range(len(classes))]
            self.typical_size = 2 * len(self._rows) // len(classes)
            if PairKernels.pay(sample, self._members, cache_bytes):
                self._pair_kernels = PairKernels(sample, self._members)

    def __len__(self) -> int:
        return len(self._sides)

    def most_unequal(self) -> Part:
        """Return the part whose lighter side has the smallest share of its weight."""
        totals = np.bincount(self.class_of[self._rows], self._weights[self._rows])
        sides = np.array(self._sides)
        shares = totals[sides[:, 0]] / (totals[sides].sum(axis=1) if sides.shape[1] == 2 else totals.sum())
        part: Part = self[int(np.minimum(shares, 1 - shares).argmin())]
        return part

    def __getitem__(self, index: Any) -> Any:
        positive, *negative = self._sides[index]
        rows, other, sample = self._rows, "the rest", None
        if negative:
            rows = np.concatenate([self._members[positive], self._members[negative[0]]])
            order = np.argsort(rows, kind="stable")
            rows, other = rows[order], repr(self._labels[negative[0]])
            sample = self._pair_kernels and Sample(self._pair_kernels.matrix(positive, negative[0]), order)
        y = (
            self.class_of[rows]
            if self._scheme == "joint"
            else np.where(self.class_of[rows] == positive, 1.0, -1.0)
        )
        name = f"class {self._labels[positive]!r} against {other}" if len(self) > 1 else ""
        return Part(rows, sample or self._sample.take(rows).recentred(), y, self._weights[rows], name)


class PairKernels:
    """The whole kernel matrix of each class pair, at a quarter of its cost.

    A class's own block serves all its pairs, so only the block between the two classes is new.
    """

    def __init__(self, sample: Sample, members: Sequence[IntArray]) -> None:
        self._matrix = sample.matrix
        self._rows = [sample.rows[rows] for rows in members]
        self._within = [self._matrix.block(rows, rows) for rows in self._rows]

    @staticmethod
    def pay(sample: Sample, members: Sequence[IntArray], cache_bytes: float) -> bool:
        sizes = sorted(map(len, members))
        needed = 8 * (sum(size**2 for size in sizes) + thread_count() * sum(sizes[-2:]) ** 2)
        is_costly = sample.matrix.entry_seconds > _COSTLY_ENTRY and sample.matrix.kernel.known_semidefinite
        return is_costly and needed <= cache_bytes

    def matrix(self, i: int, j: int) -> StoredMatrix:
        """Return K over the rows of class i and then those of class j."""
        whole, between = self._matrix, self._matrix.block(self._rows[i], self._rows[j])
        values = np.block([[self._within[i], between], [between.T, self._within[j]]])
        X = whole.X[np.concatenate([self._rows[i], self._rows[j]])]
        return StoredMatrix(whole.kernel, X, values, whole.entry_rounding)
