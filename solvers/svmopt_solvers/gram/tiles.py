"""The compiled loops behind `TiledMatrix`.

Every built-in kernel is link(scale·⟨a, b⟩ + term(a) + term(b)), where the link is 2^z, a power or tanh.
For the Laplacian and χ² kernels the product a_k·b_k gives way to an overlap, which is also 0 if either is.
"""

from typing import NamedTuple

import numpy as np

from svmopt_solvers.runtime.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.jit import inlined, jit
from svmopt_solvers.runtime.lanes import (
    WIDE_LANE_BYTES,
    Lanes,
    exp2,
    filled,
    if_greater,
    load_wide,
    maximum,
    store,
)

EXPONENTIAL, TANH = -1, -2
"""Links. One that is not negative is the degree of a power."""

MINIMUM, HARMONIC = 0, 1
"""Overlaps: |a| + |b| − |a − b| = 2·min(|a|, |b|) for equal signs, and a + b − (a − b)²/(a + b)."""

_LINES_PER_BAND = 80
_RUN = 64  # Terms summed in the tile's own precision before they move to float64.


class SparseRows(NamedTuple):
    """Rows in CSR form, each with its term."""

    starts: IntArray
    features: IntArray
    values: FloatArray
    terms: FloatArray
    feature_count: int


@inlined
def _linked(z: Lanes, link: int) -> Lanes:
    if link == EXPONENTIAL:
        return exp2(z)
    if link == TANH:
        return 1 - 2 / (exp2(if_greater(z, 30, 30, z) * 2.8853900817779268) + 1)  # e^2z = 2^(z · 2/ln 2)
    power = filled(z, 1)
    for _ in range(link):
        power *= z
    return power


@inlined
def _paired(a: float, b: Lanes, overlap: int | None) -> Lanes:
    if overlap is None:  # Known when compiling, so a dot product pays nothing for the other cases.
        return a * b
    if overlap == HARMONIC:
        return 4 * a * b / (b + (a + 1e-30))
    aligned = maximum(np.copysign(2, a) * b, 0)
    return if_greater(aligned, 2 * abs(a), 2 * abs(a), aligned)


@jit()
def sparse_tiles(
    A: SparseRows,
    rows: IntArray,
    B: SparseRows,
    columns: IntArray,
    scale: float,
    link: int,
    overlap: int | None,
    coefficients: FloatArray,
    product: FloatArray,
    transposed: FloatArray,
) -> None:
    """Add K(A[rows], B[columns]) @ coefficients to `product`; with none, write Kᵀ into `transposed`.

    A few rows of A at a time are unpacked into a dense panel with one row in each lane. A row of B then
    costs one multiply-add of lanes for each of its non-zeros, and no entry of K leaves the registers.
    """
    width = WIDE_LANE_BYTES // A.values.itemsize
    most_entries = 0
    for row in rows:
        most_entries = max(most_entries, np.int64(A.starts[row + 1] - A.starts[row]).item())
    # The panel has a line for each feature that its rows use. All other features point at line 0, of zeros.
    line_of = np.zeros(A.feature_count, np.uint32)
    panel = np.zeros((min(A.feature_count, most_entries * width) + 1) * width, A.values.dtype)
    buffer = np.zeros(width, A.values.dtype)
    partial, next_entry = np.zeros(_RUN * width, A.values.dtype), np.zeros(_RUN, np.uint64)
    starts, features, values, terms, _ = B

    for first in range(0, len(rows), width):
        count, end = min(width, len(rows) - first), width
        for lane in range(count):
            row = rows[first + lane]
            buffer[lane] = A.terms[row]
            for k in range(A.starts[row], A.starts[row + 1]):
                if line_of[A.features[k]] == 0:
                    line_of[A.features[k]] = end
                    end += width
                panel[line_of[A.features[k]] + lane] = scale * A.values[k]
        row_terms = load_wide(buffer, 0)

        # Long rows are taken in bands of features, so that the band's lines stay in the nearest cache.
        bands = min(end // width // _LINES_PER_BAND, len(values) // len(terms) // 16) + 1

        for run in range(0, len(columns), _RUN):
            some = columns[run : run + _RUN]
            for j, column in enumerate(some):
                next_entry[j] = starts[column]
            for band in range(1, bands):
                limit = A.feature_count * band // bands
                for j, column in enumerate(some):
                    z = load_wide(partial, j * width) if band > 1 else filled(row_terms, 0)
                    k = next_entry[j]
                    while k < starts[column + 1] and features[k] < limit:
                        z += _paired(values[k], load_wide(panel, line_of[features[k]]), overlap)
                        k += np.uint64(1)
                    store(partial, j * width, z)
                    next_entry[j] = k
            total = filled(row_terms, 0)
            for j in range(np.uint64(run), np.uint64(run + len(some))):
                column = np.uint64(columns[j])
                z = row_terms + terms[column]
                if bands > 1:
                    z += load_wide(partial, (np.int64(j) - run) * width)
                for k in range(next_entry[j - np.uint64(run)], starts[column + np.uint64(1)]):
                    z += _paired(values[k], load_wide(panel, line_of[features[k]]), overlap)
                entries = _linked(z, link)
                if len(coefficients):
                    total += coefficients[j] * entries
                elif count == width:
                    store(transposed, np.int64(j) * len(rows) + first, entries)
                else:
                    store(buffer, 0, entries)
                    for lane in range(count):
                        transposed[j, first + lane] = buffer[lane]
            if len(coefficients):
                store(buffer, 0, total)
                for lane in range(count):
                    product[first + lane] += buffer[lane]

        for position in range(width, end):
            panel[position] = 0
        for row in rows[first : first + count]:
            for k in range(A.starts[row], A.starts[row + 1]):
                line_of[A.features[k]] = 0


@jit()
def link_in_place(
    tile: FloatArray, row_terms: FloatArray, column_terms: FloatArray, scale: float, link: int
) -> None:
    """Turn a contiguous tile of dot products into kernel values."""
    width = WIDE_LANE_BYTES // tile.itemsize
    size = tile.shape[1]
    whole = size - size % width
    buffer = np.zeros(width, tile.dtype)
    for i in range(len(tile)):
        for j in range(0, whole, width):
            z = scale * load_wide(tile, i * size + j) + load_wide(column_terms, j) + row_terms[i]
            store(tile, i * size + j, _linked(z, link))
        for j in range(whole, size):
            buffer[j - whole] = scale * tile[i, j] + column_terms[j] + row_terms[i]
        store(buffer, 0, _linked(load_wide(buffer, 0), link))
        for j in range(whole, size):
            tile[i, j] = buffer[j - whole]
