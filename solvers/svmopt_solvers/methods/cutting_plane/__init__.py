"""`cutting_plane`: bound the summed loss from below by a bundle of planes, and minimise that bound.

With the multipliers at their best, the primal is

    P(w) = ½‖w‖² + loss(w),    loss(w) = max over feasible β of −βᵀ(Zw + p)

So every feasible β is a plane under the loss, and the maximiser at w touches it there (Joachims, KDD 2006).
The master problem weighs the cuts. Their weighted sum is a feasible β, and its D is the master's value.
The best point so far moves toward the master's w by a line search, and the next cut is taken close to
it, which damps the zigzag of the plain method (Franc and Sonnenburg, ICML 2008).

A hard margin's loss is 0 or infinite. Its cuts are constraints: the worst violator of each class, added up.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from svmopt_solvers.arrays import FloatArray, dot
from svmopt_solvers.methods.cutting_plane.bundle import Bundle
from svmopt_solvers.methods.estimate import estimate_gap, relative_gap
from svmopt_solvers.methods.rows import needs_linear_kernel
from svmopt_solvers.primal import best_multipliers
from svmopt_solvers.qp import StandardForm
from svmopt_solvers.solver import Hints, Iterate, Iterates, solver

_TOWARD_MASTER = 0.1
_LINE_SEARCH_STEPS = 3


@solver(refusal=needs_linear_kernel, max_iter=3000, patience=256)
def cutting_plane(form: StandardForm, hints: Hints) -> Iterates:
    """An iteration adds one cut and solves the master problem."""
    Z, bundle = form.gram.factor, Bundle(form)
    best = Z.T @ hints.start.beta if hints.start else np.zeros(Z.shape[1])
    best_gradient = cut_gradient = Z @ best + form.p
    if hints.start:
        bundle.add(hints.start.beta)
        bundle.minimise()
        yield Iterate(hints.start.beta, iterations=0, info={"cuts": 1})
    for iteration in count(1):
        bundle.add(_worst_violators(form, cut_gradient) if form.hard_margin else _cut(form, cut_gradient))
        w, beta = bundle.minimise()
        gradient = Z @ w + form.p
        if form.hard_margin:
            best, cut_gradient = w, gradient
            estimate = estimate_gap(form, beta, gradient - form.p)
        else:
            length, primal = _line_search(form, best, w - best, best_gradient, gradient - best_gradient)
            best = best + length * (w - best)
            best_gradient = best_gradient + length * (gradient - best_gradient)
            cut_gradient = best_gradient + _TOWARD_MASTER * (gradient - best_gradient)
            estimate = relative_gap(primal, -dot(w, w) / 2 - dot(form.p, beta))
        yield Iterate(beta, best, estimate=estimate, iterations=iteration, info={"cuts": bundle.size})


def _cut(form: StandardForm, gradient: FloatArray) -> FloatArray:
    """Return the feasible β that minimises βᵀgradient. Variables with g = 0 make up their group's sum."""
    if not len(form.sums):
        return np.where(gradient > 0, form.lower, form.upper)
    g = gradient + form.spread(best_multipliers(form, gradient))
    beta = np.where(g < 0, form.upper, form.lower)
    for members, total in zip(form.members, form.sums, strict=True):
        tied = members[g[members] == 0]
        room = form.upper[tied] - form.lower[tied]
        if len(tied):
            beta[tied] += room * min(max((total - beta[members].sum()) / room.sum(), 0.0), 1.0)
    return beta


def _worst_violators(form: StandardForm, gradient: FloatArray) -> FloatArray:
    """Return the edge of the feasible cone along which βᵀgradient falls fastest."""
    rises = np.where(form.upper > 0, gradient, np.inf)
    falls = np.where(form.lower < 0, -gradient, np.inf)
    edges = [(m[rises[m].argmin()], m[falls[m].argmin()]) for m in form.members]
    beta = np.zeros(form.size)
    if edges:
        beta[list(min(edges, key=lambda edge: rises[edge[0]] + falls[edge[1]]))] = 1.0, -1.0
    else:
        worst = np.minimum(rises, falls).argmin()
        beta[worst] = 1.0 if form.upper[worst] > 0 else -1.0
    return beta


def _line_search(
    form: StandardForm, w: FloatArray, direction: FloatArray, gradient: FloatArray, change: FloatArray
) -> tuple[float, float]:
    """Return a length in [0, 1] that nearly minimises P(w + length·direction), and P there.

    The gradient is linear along the line, so no trial needs a product with Z.
    """
    squared_norm, along, curvature = dot(w, w), dot(w, direction), dot(direction, direction)

    def value_and_slope(length: float) -> tuple[float, float]:
        there = gradient + length * change
        beta = _cut(form, there)
        value = squared_norm / 2 + length * (along + length * curvature / 2) - dot(beta, there)
        return value, along + length * curvature - dot(beta, change)

    return _minimise_convex(value_and_slope)


def _minimise_convex(value_and_slope: Callable[[float], tuple[float, float]]) -> tuple[float, float]:
    """Narrow [0, 1] around the minimum, each time at the point where the tangents at its ends meet."""
    left, right = 0.0, 1.0
    low, fall = value_and_slope(left)
    if fall >= 0:
        return left, low
    high, rise = value_and_slope(right)
    for _ in range(_LINE_SEARCH_STEPS):
        if rise <= 0:
            break
        middle = min(max(left + (low - high + rise * (right - left)) / (rise - fall), left), right)
        value, slope = value_and_slope(middle)
        if slope < 0:
            left, low, fall = middle, value, slope
        else:
            right, high, rise = middle, value, slope
    return (left, low) if low < high else (right, high)
