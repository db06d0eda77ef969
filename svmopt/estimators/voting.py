"""One score for each class, from the decision values of class pairs."""

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray


@njit(cache=True, nogil=True)
def votes(values: FloatArray, k: int) -> FloatArray:
    """Count each class's wins, and add its summed decision values squashed into (−⅓, ⅓) to break ties.

    `values` has a column for each pair i < j, in which a positive value is a win for i.
    """
    scores = np.zeros((len(values), k))
    confidence = np.zeros((len(values), k))
    for row in range(len(values)):
        pair = 0
        for i in range(k):
            for j in range(i + 1, k):
                value = values[row, pair]
                scores[row, j if value < 0 else i] += 1
                confidence[row, i] += value
                confidence[row, j] -= value
                pair += 1
        for i in range(k):
            scores[row, i] += confidence[row, i] / (3 * (abs(confidence[row, i]) + 1))
    return scores
