"""The three products with Z̄ = [Z, one indicator column per group] that the low-rank path is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numba import njit
from scipy import sparse

from svmopt_solvers.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.runtime.costs import gram_seconds, product_seconds
from svmopt_solvers.runtime.machine import split_across_threads

_compiled = njit(cache=True, nogil=True, fastmath={"contract"})
_PIECES = 8
_TILE = 4096
_TILE_BYTES = 2**18


class Features(ABC):
    """Sums over rows are taken in fixed pieces, so that no result depends on the number of threads."""

    def __init__(self, Z: Matrix, groups: int) -> None:
        self.rows, self.columns = Z.shape[0], Z.shape[1] + groups
        self.product_seconds, self.gram_seconds = product_seconds(Z), gram_seconds(Z)

    @abstractmethod
    def _times(self, v: FloatArray, out: FloatArray, start: int, stop: int) -> None: ...

    @abstractmethod
    def _transposed_times(self, beta: FloatArray, start: int, stop: int) -> FloatArray: ...

    @abstractmethod
    def _gram(self, weights: FloatArray, start: int, stop: int) -> FloatArray: ...

    def times(self, v: FloatArray) -> FloatArray:
        out = np.empty(self.rows)
        split_across_threads(lambda i, j: self._times(v, out, i, j), self.rows, self.product_seconds / 2, 256)
        return out

    def transposed_times(self, beta: FloatArray) -> FloatArray:
        return self._summed(self._transposed_times, beta, self.product_seconds / 2)

    def weighted_gram(self, weights: FloatArray) -> FloatArray:
        """Return the upper triangle of Z̄ᵀ·diag(weights)·Z̄."""
        return self._summed(self._gram, weights, self.gram_seconds)

    def _summed(
        self, part: Callable[[FloatArray, int, int], FloatArray], values: FloatArray, seconds: float
    ) -> FloatArray:
        if seconds < 4e-4:
            return part(values, 0, self.rows)
        count = 2 if seconds < 0.01 or self.columns > 1000 else _PIECES
        rounds = 1 + int(seconds / 0.5)  # Ctrl-C is heard between rounds.
        edges = np.linspace(0, self.rows, rounds * count + 1).astype(np.intp).tolist()
        parts: dict[int, FloatArray] = {}

        def work(first: int, last: int) -> None:
            for k in range(first, last):
                parts[k] = part(values, edges[k], edges[k + 1])

        total = None
        for _ in range(rounds):
            split_across_threads(work, count, seconds / rounds)
            del edges[:count]
            for k in range(count):
                total = parts[k] if total is None else np.add(total, parts[k], out=total)
        assert total is not None
        return total


def features_of(Z: Matrix, group: IntArray, groups: int) -> Features:
    return (SparseFeatures if sparse.issparse(Z) else DenseFeatures)(Z, group, groups)


class DenseFeatures(Features):
    def __init__(self, Z: FloatArray, group: IntArray, groups: int) -> None:
        super().__init__(Z, groups)
        self._Z = np.hstack([Z, group[:, None] == np.arange(groups)])
        self._tile = max(_TILE_BYTES // (8 * self.columns), 512)

    def _times(self, v: FloatArray, out: FloatArray, start: int, stop: int) -> None:
        np.dot(self._Z[start:stop], v, out=out[start:stop])

    def _transposed_times(self, beta: FloatArray, start: int, stop: int) -> FloatArray:
        return np.asarray(np.dot(beta[start:stop], self._Z[start:stop]))

    def _gram(self, weights: FloatArray, start: int, stop: int) -> FloatArray:
        total = np.zeros((self.columns, self.columns))
        for first in range(start, stop, self._tile):
            rows = slice(first, min(first + self._tile, stop))
            scaled = _scaled_rows(self._Z[rows], weights[rows])
            total += np.dot(scaled.T, scaled)
        return total


class SparseFeatures(Features):
    """Within each tile the rows are stored by length, so that the processor can predict where they end."""

    def __init__(self, Z: Matrix, group: IntArray, groups: int) -> None:
        n, d = Z.shape
        super().__init__(Z, groups)
        Z.sort_indices()
        lengths = np.diff(Z.indptr)
        keys = np.minimum(lengths, 255).astype(np.uint8)
        order = np.concatenate(
            [i + np.argsort(keys[i : i + _TILE], kind="stable") for i in range(0, n, _TILE)]
        )
        self._order = order.astype(np.uint32)
        self._starts = np.concatenate([[0], np.cumsum(lengths[order] + (groups > 0))]).astype(np.uint64)
        self._columns, self._values = np.empty(self._starts[-1], np.uint32), np.ones(self._starts[-1])
        if groups:
            self._columns[self._starts[1:] - 1] = d + group[order]
        _copy_rows(
            Z.indptr[order].astype(np.uint64), lengths[order], Z.indices, Z.data, *self._rows(0, n)[1:]
        )

    def _rows(self, start: int, stop: int) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
        return self._order[start:stop], self._starts[start : stop + 1], self._columns, self._values

    def _times(self, v: FloatArray, out: FloatArray, start: int, stop: int) -> None:
        _sparse_times(*self._rows(start, stop), v, out)

    def _transposed_times(self, beta: FloatArray, start: int, stop: int) -> FloatArray:
        total = np.zeros(self.columns)
        _add_rows(*self._rows(start, stop), beta, total)
        return total

    def _gram(self, weights: FloatArray, start: int, stop: int) -> FloatArray:
        total = np.zeros((self.columns, self.columns))
        _add_squares(*self._rows(start, stop), weights, total)
        return total


@_compiled
def _scaled_rows(Z: FloatArray, weights: FloatArray) -> FloatArray:
    scaled = np.empty(Z.shape)
    for t in range(len(Z)):
        root = np.sqrt(weights[t])
        for j in range(Z.shape[1]):
            scaled[t, j] = root * Z[t, j]
    return scaled


@_compiled
def _copy_rows(
    sources: IntArray,
    lengths: IntArray,
    from_columns: IntArray,
    from_values: FloatArray,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
) -> None:
    for k in range(len(lengths)):
        for i in range(np.uint64(lengths[k])):
            columns[starts[k] + i] = from_columns[sources[k] + i]
            values[starts[k] + i] = from_values[sources[k] + i]


@_compiled
def _sparse_times(
    order: IntArray, starts: IntArray, columns: IntArray, values: FloatArray, v: FloatArray, out: FloatArray
) -> None:
    for k in range(len(order)):
        total = 0.0
        for i in range(starts[k], starts[k + 1]):
            total += values[i] * v[columns[i]]
        out[order[k]] = total


@_compiled
def _add_rows(
    order: IntArray,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    weights: FloatArray,
    total: FloatArray,
) -> None:
    for k in range(len(order)):
        weight = weights[order[k]]
        for i in range(starts[k], starts[k + 1]):
            total[columns[i]] += weight * values[i]


@_compiled
def _add_squares(
    order: IntArray,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    weights: FloatArray,
    total: FloatArray,
) -> None:
    """Add to four rows of `total` for each entry that is read. This also scribbles below the diagonal."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for k in range(len(order)):
        weight, i, stop = weights[order[k]], starts[k], starts[k + 1]
        while weight and i + four < stop:
            a, b, c, d = columns[i], columns[i + one], columns[i + two], columns[i + three]
            wa, wb = weight * values[i], weight * values[i + one]
            wc, wd = weight * values[i + two], weight * values[i + three]
            for j in range(i, stop):
                column, value = columns[j], values[j]
                total[a, column] += wa * value
                total[b, column] += wb * value
                total[c, column] += wc * value
                total[d, column] += wd * value
            i += four
        while weight and i < stop:
            a, wa = columns[i], weight * values[i]
            for j in range(i, stop):
                total[a, columns[j]] += wa * values[j]
            i += one
