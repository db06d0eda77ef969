"""`sgd`: averaged stochastic subgradient descent on the primal.

Variable t's loss max(−l·g, −u·g) has the subgradient −b·(φ_t, 1), where its coefficient b is l if g > 0
and u otherwise. An epoch visits the n variables in random order, a batch at a time:

    w ← w + η ∘ (b·φ_t − w/n)          λ_k ← λ_k + η_λ · (b − c_k/n_k)

The answer is a running mean of w that favours late iterates (Shamir and Zhang, ICML 2013). The same mean of
each variable's coefficient is the dual point. A nonlinear kernel enters through the factor of G.
"""

from itertools import count
from math import inf, sqrt
from numbers import Integral
from typing import Literal

import numpy as np

from svmopt_solvers.arrays import FloatArray, dot
from svmopt_solvers.certificate.estimate import relative_gap
from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.errors import InputError
from svmopt_solvers.forms.projection import project
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, solver
from svmopt_solvers.methods.sgd.steps import MEAN, State, add_column_squares, descend, move_toward
from svmopt_solvers.runtime.rows import Rows, random_state, rows_of, shuffle

_STEP = 8.0
_MULTIPLIER_STEP = 3.0
"""The constant factors of η and of η_λ in `_StepSizes`."""
_FORGETTING = 3
"""The mean takes in the share 3/(k + 3) of epoch k, so an epoch's weight grows as k²."""
_PIECE = 4096
"""Variables between updates of the step sizes and of the mean of w."""
_ENTRIES_BETWEEN_YIELDS = 1e7
_WARM_AGE = 100
"""A warm start counts as this many epochs, so that the first long steps do not undo it."""
_FIRST_CHECK = 64
"""By this epoch at the latest, a certificate calibrates the estimate of the gap."""


def _refusal(form: StandardForm) -> str | None:
    return "a hard margin has no finite loss to descend" if form.hard_margin else None


@solver(refusal=_refusal, max_iter=10_000, patience=512)
def sgd(
    form: StandardForm,
    hints: Hints,
    *,
    batch_size: int = 1,
    preconditioner: Literal["diagonal", "none"] = "diagonal",
) -> Iterates:
    """An iteration is an epoch. A `batch_size` of n or more is full subgradient descent.

    The preconditioner evens out the units of the features, so it applies only to a linear kernel.
    """
    if not (isinstance(batch_size, Integral) and batch_size >= 1):
        raise InputError(f"batch_size must be a positive whole number, not {batch_size!r}")
    n, Z = form.size, form.gram.factor
    rows, batch_size = rows_of(Z), min(int(batch_size), n)
    state, spread = _start(form, hints, batch_size)
    steps = _StepSizes(form, rows, batch_size, preconditioner == "diagonal" and form.gram.linear)
    mean_w, beta = state.w.copy(), state.terms[:, MEAN]
    order, random = np.arange(n), random_state(hints.seed)
    row_entries = 10 + len(rows.values) / n
    pieces = -(-n // max(_PIECE, int(8 * len(mean_w) / row_entries)))
    piece = -(-n // (pieces * batch_size)) * batch_size
    age = _WARM_AGE if hints.start else 0
    if hints.every_step or hints.start:
        yield Iterate(beta, mean_w, iterations=0)

    estimate, correction, next_yield, next_check, entries = 1.0, 0.1, 1, _FIRST_CHECK, 0.0
    for epoch in count(1):
        shuffle(order, random)
        mixing, totals = _FORGETTING / (age + _FORGETTING), np.zeros(3)
        for first in range(0, n, piece):
            if entries > _ENTRIES_BETWEEN_YIELDS and not hints.every_step:
                yield Iterate(beta, mean_w, estimate=max(estimate, 2 * hints.tol), iterations=epoch - 1)
                entries = 0.0
            visited = order[first : first + piece]
            share = len(visited) / n
            totals += descend(rows, state, visited, *steps.at(age + first / n, spread), mixing)
            move_toward(mean_w, state.w, _FORGETTING * share / (age + first / n + _FORGETTING * share))
            entries += len(visited) * row_entries
        age += 1
        loss, gap = totals[:2]
        # The spread may only fall slowly, or a few rows at g ≈ 0 would freeze the steps.
        spread = max(totals[2], spread * sqrt(age / (age + 1)))
        if hints.every_step or epoch >= next_yield or epoch == hints.max_iter:
            # The gap seen along the way is that of the noisy w, so certificates calibrate it now and then.
            primal = dot(state.w, state.w) / 2 + dot(state.multipliers[: len(form.sums)], form.sums) + loss
            seen = relative_gap(primal, primal - gap) if age > 1 else 1.0
            estimate = correction * seen
            point = yield Iterate(
                beta, mean_w, estimate=None if epoch >= next_check else estimate, iterations=epoch
            )
            if point:
                correction = point.error / seen if seen else 1.0
                next_check = int(min(epoch * sqrt(point.error / hints.tol), max(4 * epoch, _FIRST_CHECK)))
            next_yield, entries = epoch + 1 + min(epoch // 6, 15), 0.0


def _start(form: StandardForm, hints: Hints, batch_size: int) -> tuple[State, float]:
    """Return the state at the warm start or the shortest feasible β, and Σ (u − l)·|g| there."""
    Z, groups = form.gram.factor, len(form.sums)
    if hints.start or form.sums.any():
        beta = hints.start.beta if hints.start else project(form, np.zeros(form.size))
        w = Z.T @ beta
        gradient = Z @ w + form.p
        multipliers = best_multipliers(form, gradient)
    else:
        beta, w, gradient, multipliers = np.zeros(form.size), np.zeros(Z.shape[1]), form.p, np.zeros(groups)
    state = State(
        terms=np.column_stack([form.p, form.lower, form.upper, beta]),
        group=form.group.astype(np.uint8),
        shares=form.sums / [len(members) for members in form.members] if groups else np.zeros(1),
        w=w,
        multipliers=multipliers if groups else np.zeros(1),
        coefficients=np.empty(batch_size),
    )
    return state, dot(form.upper - form.lower, np.abs(gradient + form.spread(multipliers)))


class _StepSizes:
    """η_j = 1 / (epochs/2 + h_j·√visits): the regulariser's 1/k rule, damped by the loss's stiffness h_j.

    h is set so that a step moves its own g by a share of the typical |g|, whatever the units of the data
    and of C. The diagonal preconditioner gives each column an h of its own, by its mean square. The
    multipliers have no regulariser, and so only the second term.
    """

    def __init__(self, form: StandardForm, rows: Rows, batch_size: int, diagonal: bool) -> None:
        widths = form.upper - form.lower
        squares = np.zeros(form.gram.factor.shape[1])
        add_column_squares(rows, widths**2, squares)
        self._stiffness = sqrt(dot(squares, squares))
        self._column_stiffness = squares * sqrt(np.count_nonzero(squares)) if diagonal else None
        self._multiplier_stiffness = dot(widths, widths) if len(form.sums) else inf
        self._size, self._batch_size = form.size, batch_size

    def at(self, age: float, spread: float) -> tuple[FloatArray, float]:
        """Return η and η_λ after `age` epochs, the last of which had Σ (u − l)·|g| = `spread`."""
        visits = age * self._size + min(self._size, _PIECE) / 8
        reach = spread / sqrt(visits * self._batch_size)
        regulariser = _STEP * reach * (1 + age / 2) + 1e-300
        stiffness = self._column_stiffness
        if stiffness is None or self._stiffness < regulariser:  # Then one η, which is cheaper, loses little.
            stiffness = np.array([self._stiffness])
        rates = _STEP * reach / (regulariser + stiffness)
        return rates, _MULTIPLIER_STEP * reach / self._multiplier_stiffness
