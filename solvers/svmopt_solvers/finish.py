"""The exact finish that all solvers share: guess which variables are free, and solve for them."""

import numpy as np

from svmopt_solvers.qp import StandardForm
from svmopt_solvers.results import Point
from svmopt_solvers.solver import Iterate

_ROUNDS = 8


def finish(form: StandardForm, point: Point) -> Iterate | None:
    """Return the exact optimum near `point`, or None if its free set is not found in a few rounds.

    This is the primal-dual active-set method (Hintermüller, Ito and Kunisch, SIAM J. Optim. 13, 2002).
    A variable is free if a step along its own coordinate stays inside the box. The others go to their
    bounds, and the free ones solve the KKT equations g = 0 with the group sums.
    """
    gram, groups = form.gram, len(form.sums)
    beta, multipliers = point.beta.copy(), point.multipliers.copy()
    gradient = gram.product(beta) + form.p
    previous = None
    for _ in range(_ROUNDS):
        target = beta - (gradient + form.spread(multipliers)) / np.maximum(gram.diagonal, 1e-300)
        side = (target >= form.upper).astype(int) - (target <= form.lower)
        if previous is not None and np.array_equal(side, previous):
            return Iterate(beta)
        previous, free = side, np.flatnonzero(side == 0)
        step = np.where(side > 0, form.upper, np.where(side < 0, form.lower, beta)) - beta
        beta = np.where(side > 0, form.upper, np.where(side < 0, form.lower, beta))
        gradient += gram.product(step)
        A = (form.group[free] == np.arange(groups)[:, None]).astype(float)
        kkt = np.block([[gram.block(free, free), A.T], [A, np.zeros((groups, groups))]])
        residual = np.concatenate(
            [-(gradient + form.spread(multipliers))[free], form.sums - form.group_sums(beta)]
        )
        change = np.linalg.lstsq(kkt, residual)[0]
        beta[free] += change[: len(free)]
        multipliers += change[len(free) :]
        gradient += gram.block_product(np.arange(form.size), free, change[: len(free)])
    return None
