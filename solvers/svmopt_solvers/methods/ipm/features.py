"""The three products with Z̄ = [Z, one indicator column per group] that the low-rank path is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numba import njit
from scipy import sparse

from svmopt_solvers.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.machine import split_across_threads

_compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "nsz"})
_PIECES = 8
_TILE_BYTES = 2**18


class Features(ABC):
    """Sums over rows are taken in fixed pieces, so that no result depends on the number of threads."""

    def __init__(self, rows: int, columns: int, product_seconds: float, gram_seconds: float) -> None:
        self.rows, self.columns = rows, columns
        self.product_seconds, self.gram_seconds = product_seconds, gram_seconds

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


def gram_seconds(Z: Matrix) -> float:
    """Guess the cost of one weighted Gram matrix."""
    if sparse.issparse(Z):
        return 4e-10 * float(np.square(np.diff(Z.indptr) + 4.0).sum())
    return float(3e-11 * Z.shape[0] * (Z.shape[1] + 16) ** 2)


class DenseFeatures(Features):
    def __init__(self, Z: FloatArray, group: IntArray, groups: int) -> None:
        super().__init__(len(Z), Z.shape[1] + groups, 3e-10 * Z.size, gram_seconds(Z))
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
    def __init__(self, Z: Matrix, group: IntArray, groups: int) -> None:
        n, d = Z.shape
        super().__init__(n, d + groups, 1e-9 * (Z.nnz + 4 * n), gram_seconds(Z))
        if groups:
            indicators = sparse.csr_array((np.ones(n), group, np.arange(n + 1)), shape=(n, groups))
            Z = sparse.hstack([Z, indicators], format="csr")
        Z.sort_indices()
        self._starts, self._columns = Z.indptr.astype(np.uint64), Z.indices.astype(np.uint32)
        self._values = Z.data

    def _times(self, v: FloatArray, out: FloatArray, start: int, stop: int) -> None:
        _sparse_times(self._starts[start : stop + 1], self._columns, self._values, v, out[start:stop])

    def _transposed_times(self, beta: FloatArray, start: int, stop: int) -> FloatArray:
        total = np.zeros(self.columns)
        _add_rows(self._starts[start : stop + 1], self._columns, self._values, beta[start:stop], total)
        return total

    def _gram(self, weights: FloatArray, start: int, stop: int) -> FloatArray:
        total = np.zeros((self.columns, self.columns))
        _add_squares(self._starts[start : stop + 1], self._columns, self._values, weights[start:stop], total)
        return total


@_compiled
def _scaled_rows(Z: FloatArray, weights: FloatArray) -> FloatArray:
    scaled = np.empty(Z.shape)
    for t in range(len(Z)):
        root = np.sqrt(weights[t])
        for j in range(Z.shape[1]):
            scaled[t, j] = root * Z[t, j]
    return scaled


@njit(cache=True, nogil=True, fastmath={"contract"})
def _sparse_times(
    starts: IntArray, columns: IntArray, values: FloatArray, v: FloatArray, out: FloatArray
) -> None:
    for t in range(len(out)):
        total = 0.0
        for i in range(starts[t], starts[t + 1]):
            total += values[i] * v[columns[i]]
        out[t] = total


@_compiled
def _add_rows(
    starts: IntArray, columns: IntArray, values: FloatArray, weights: FloatArray, total: FloatArray
) -> None:
    for t in range(len(weights)):
        weight = weights[t]
        for i in range(starts[t], starts[t + 1]):
            total[columns[i]] += weight * values[i]


@_compiled
def _add_squares(
    starts: IntArray, columns: IntArray, values: FloatArray, weights: FloatArray, total: FloatArray
) -> None:
    for t in range(len(weights)):
        stop = starts[t + 1]
        for i in range(starts[t], stop if weights[t] else starts[t]):
            row, weight = columns[i], weights[t] * values[i]
            for j in range(i, stop):
                total[row, columns[j]] += weight * values[j]
