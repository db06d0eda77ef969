"""Proof that a hard margin is infeasible: a point that lies in the convex hulls of both classes."""

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.gram.linear import LinearMatrix
from svmopt_solvers.gram.operator import RowGram


def nearest_hulls(form: StandardForm) -> StandardForm:
    """Minimise ‖Σβφ‖ with each class's β summing to ±1 (Bennett and Bredensteiner, ICML 2000).

    Unlike the hard margin's own dual, this always has an optimum. Separability does not depend on the
    columns' units, so a linear kernel's are made equal.
    """
    gram, is_positive = form.gram, form.upper > 0
    if gram.linear:
        magnitudes = np.where(gram.features.magnitudes > 0, gram.features.magnitudes, 1)
        features = LinearMatrix(gram.features.array @ sparse.diags_array(1 / magnitudes), centre=False)
        gram = RowGram(features, np.arange(form.size))
    upper = 2.0 * is_positive
    group = (~is_positive).astype(np.intp)
    return StandardForm(gram, np.zeros(form.size), upper - 2, upper, group, np.array([1.0, -1.0]))
