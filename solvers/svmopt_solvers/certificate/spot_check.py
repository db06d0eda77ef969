"""Compare a few of the certificate's scores with the kernel's plain formula.

The solver and the certificate share the compiled kernel code, so they would agree on a wrong kernel.
"""

import numpy as np

from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, largest

_SCORES = 3


def why_scores_are_wrong(gram: Gram, beta: FloatArray, scores: FloatArray, p: FloatArray) -> str | None:
    """Recompute some entries of `scores` = Gβ + p, and describe a difference that rounding cannot explain."""
    matrix = gram.matrix
    definition = matrix.by_definition()
    if definition is None or not len(support := beta.nonzero()[0]):
        return None
    # Support vectors have the scores that decide the model, and at least one term that is not 0.
    checked, coefficients = support[:: max(len(support) // (_SCORES - 1) - 1, 1)][:_SCORES], beta[support]
    expected = gram.over(definition).block_product(checked, support, coefficients) + p[checked]
    error = largest(scores[checked] - expected)
    roundings = matrix.entry_rounding * (matrix.X.shape[1] + 8) + len(support)
    terms = roundings * float(np.abs(coefficients).sum()) * matrix.term_size
    if error <= 16 * EPSILON * terms or error <= 16 * EPSILON * (terms + largest(expected)):
        return None
    return (
        f"a decision value is {error:.1e} away from the one that the kernel's formula gives, so the compiled "
        "kernel code is wrong on this machine and nothing is proven: reinstall svmopt and Numba"
    )
