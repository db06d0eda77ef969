"""`cutting_plane`: bound the summed loss from below by a bundle of planes, and minimise that bound.

With the multipliers at their best, the primal is

    P(w) = ½‖w‖² + loss(w),    loss(w) = max over feasible β of −βᵀ(Zw + p)

So every feasible β is a plane under the loss, and the maximiser at w is tangent there (Joachims, KDD 2006).
The master problem weighs the cuts. Their weighted sum is a feasible β, and its D is the master's value.
The best point so far moves toward the master's w by a line search, and the next cut is taken close to
it, which damps the zigzag of the plain method (Franc and Sonnenburg, ICML 2008).

A hard margin's loss is 0 or infinite. Its cuts are constraints: the worst violator of each class, added up.
"""

from itertools import count

import numpy as np

from svmopt_solvers.certificate.estimate import estimate_gap, relative_gap
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, solver
from svmopt_solvers.methods.cutting_plane.bundle import Bundle
from svmopt_solvers.methods.cutting_plane.loss import line_search, tangent_cut, worst_violators
from svmopt_solvers.methods.cutting_plane.tuning import TUNING
from svmopt_solvers.methods.refusals import needs_linear_kernel
from svmopt_solvers.runtime.arrays import dot


@solver(refusal=needs_linear_kernel, max_iter=2000, patience=256)
def cutting_plane(form: StandardForm, hints: Hints) -> Iterates:
    """An iteration adds one cut and solves the master problem."""
    Z, bundle = form.gram.features, Bundle(form)
    best = Z.transposed_times(hints.start.beta) if hints.start else np.zeros(Z.shape[1])
    best_gradient = cut_gradient = Z.times(best) + form.p
    if hints.start:
        bundle.add(hints.start.beta)
        bundle.minimise()
        yield Iterate(hints.start.beta, iterations=0, info={"cuts": 1})
    for iteration in count(1):
        bundle.add(
            worst_violators(form, cut_gradient) if form.hard_margin else tangent_cut(form, cut_gradient)
        )
        w, beta = bundle.minimise()
        gradient = Z.times(w) + form.p
        if form.hard_margin:
            best, cut_gradient = w, gradient
            estimate = estimate_gap(form, beta, gradient - form.p)
        else:
            change = gradient - best_gradient
            length, primal, beyond = line_search(form, best, w - best, best_gradient, change)
            # Only a cut from beyond the line's lowest point is sure to cut the master's w off.
            cut_gradient = best_gradient + max(length + TUNING.toward_master * (1 - length), beyond) * change
            best, best_gradient = best + length * (w - best), best_gradient + length * change
            estimate = relative_gap(primal, -dot(w, w) / 2 - dot(form.p, beta))
        yield Iterate(beta, best, estimate=estimate, iterations=iteration, info={"cuts": bundle.size})
