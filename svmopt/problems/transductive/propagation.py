"""Label propagation on a neighbour graph, which follows clusters that the inductive SVM cuts through."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from svmopt.problems.transductive.pool import Pool
from svmopt_solvers.arrays import FloatArray

_NEIGHBOURS = 10
_REACH = 0.99
_ENTRIES_AT_ONCE = 2**22


def propagate(pool: Pool, check_budget: Callable[[], None]) -> FloatArray:
    """Return a score for each unlabelled row, by solving (I − αS)·scores = y (Zhou et al., NIPS 2003).

    S is the normalised graph of nearest neighbours in feature space. Both classes emit the same total.
    """
    graph = _neighbour_graph(pool, check_budget)
    scaling = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    sources = np.zeros(len(pool.sample))
    for label in (-1, 1):
        own = np.flatnonzero(pool.y == label)
        sources[own] = label * pool.labelled_weights[own] / pool.labelled_weights[own].sum()
    scores, _ = cg(sparse.eye_array(len(sources)) - _REACH * scaling @ graph @ scaling, sources, rtol=1e-10)
    return np.asarray(scaling @ scores)[len(pool.y) :]


def _neighbour_graph(pool: Pool, check_budget: Callable[[], None]) -> sparse.csr_array:
    matrix, rows = pool.sample.matrix, pool.sample.rows
    size, count = len(rows), 1 + min(_NEIGHBOURS, len(rows) // 5)  # A row is its own nearest neighbour.
    halves = (matrix.diagonal[rows] - matrix.diagonal[rows].min()) / 2
    nearest = []
    for piece in np.array_split(rows, 1 + size**2 // _ENTRIES_AT_ONCE):
        check_budget()
        distances = halves - matrix.block(piece, rows)  # ½‖φ − φ′‖², less a constant for each row.
        nearest.append(np.argpartition(distances, count - 1, axis=1)[:, :count].copy())
    edges = (np.ones(size * count), np.concatenate(nearest).ravel(), count * np.arange(size + 1))
    graph = sparse.csr_array(edges, shape=(size, size))
    return graph + graph.T
