"""Where SMO begins."""

import numpy as np

from svmopt_solvers.arrays import FloatArray
from svmopt_solvers.forms.projection import add_in_order
from svmopt_solvers.forms.qp import StandardForm


def sparse_start(form: StandardForm, seed: int) -> FloatArray:
    """Return a feasible β with few non-zeros: random variables go to a bound until their sum is met."""
    beta: FloatArray = np.clip(0.0, form.lower, form.upper)
    for members, total in zip(form.members, form.sums, strict=True):
        missing = total - beta[members].sum()
        if missing != 0:
            add_in_order(form, beta, np.random.default_rng(seed).permutation(members), missing)
    return beta
