"""The polish that all solvers share: guess which variables are free, and solve for them exactly.

This is the primal active-set method from a good guess. It descends to the minimum over the free variables
(`linalg/active_set.py`), frees those whose bound has a multiplier of the wrong sign, and repeats.
"""

from dataclasses import dataclass

import numpy as np

from svmopt_solvers.arrays import EPSILON, BoolArray, FloatArray, IntArray, dense, dot, largest
from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.projection import free_mask, restore_sums
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.linalg.active_set import DenseFace, FeatureFace, descend


@dataclass(frozen=True)
class Tuning:
    flops: float = 2e11
    flops_per_factorisation: float = 2e10
    most_factorisations: int = 300
    rounds: int = 25
    """The budgets, of which the last is how often variables may be freed. Past any, the polish gives up."""
    overhead_flops: float = 1e6
    """What the interpreter's share of a factorisation costs."""
    freed_at_once: int = 20
    """A round frees up to this many variables, plus half as many as were free at first."""
    tolerated_noise: float = 1e3
    """The free variables' reduced gradient may end at this multiple of its rounding error."""
    cancellation: float = 100
    """After a step of this multiple of the new β, the group sums and the gradient are formed anew."""
    wide_spread: float = 1e3
    """Columns whose sizes differ by this factor lose too many digits in ZZᵀ."""
    most_feature_entries: float = 4e6
    """The most entries of Z that are factored for that reason."""


TUNING = Tuning()


def polish(
    form: StandardForm, beta: FloatArray, gradient: FloatArray | None = None, flops: float = TUNING.flops
) -> Iterate | None:
    """Return the exact optimum near β, or None if finding it would take more than about `flops` operations.

    `gradient` is Gβ + p if that is known. It only guides the first guess at the free set, so an
    approximation will do, and it may include the multipliers.
    """
    start, exact_gradient = beta, None
    if gradient is None:
        gradient = exact_gradient = form.gram.product(start) + form.p
    beta = settled(form, start, gradient + form.spread(_multipliers(form, start, gradient)))
    is_free = free_mask(form, beta)
    count = int(np.count_nonzero(is_free))
    cost = _factorisation_flops(form, count) + TUNING.overhead_flops
    if cost > min(TUNING.flops_per_factorisation, flops / 4):
        return None
    search = _Search(form, beta, min(int(flops / cost), TUNING.most_factorisations), start, exact_gradient)
    for _ in range(TUNING.rounds):
        if not search.minimise_over(is_free.nonzero()[0]):
            return None
        is_free = free_mask(form, beta)
        violations, residual = search.violations(is_free)
        freed = (violations > 2 * (search.noise + residual)).nonzero()[0]
        if len(freed) == 0 and residual <= TUNING.tolerated_noise * search.noise:
            return Iterate(beta, search.w)
        freed = freed[np.argsort(-violations[freed])]
        if search.is_stuck:  # Freed together, they blocked each other. The maximal violating pair cannot.
            freed = freed[np.unique(beta[freed] > form.lower[freed], return_index=True)[1]]
        is_free[freed[: TUNING.freed_at_once + count // 2]] = True
        if _factorisation_flops(form, int(np.count_nonzero(is_free))) > TUNING.flops_per_factorisation:
            return None
    return None


def _multipliers(form: StandardForm, beta: FloatArray, gradient: FloatArray) -> FloatArray:
    """Estimate λ by least squares, with each g_t = 0 weighted by β_t's distance from its bounds."""
    slack = np.maximum(np.minimum(beta - form.lower, form.upper - beta), 0)
    weights = form.indicators() * (slack / (largest(slack) or 1)) ** 2
    totals = weights.sum(axis=1)
    return -(weights @ gradient) / totals if totals.all() else best_multipliers(form, gradient)


def settled(form: StandardForm, beta: FloatArray, g: FloatArray) -> FloatArray:
    """Return a feasible β with the variables that seem to belong on a bound put there.

    One does if its distance to the bound that −g points at, as a share of `reach`, is less than ½ and less
    than its |g| as a share of `slope`. It is the interior-point test, slack < multiplier, without units.
    """
    beta = _netted(form, beta)
    bound = np.where(g > 0, form.lower, form.upper)
    slope = largest(form.p) or float(np.abs(g).mean())
    reach = np.minimum(largest(beta), form.upper - form.lower)
    is_settled = np.abs(beta - bound) * slope < np.minimum(np.abs(g), slope / 2) * reach
    result = np.clip(np.where(is_settled, bound, beta), form.lower, form.upper)
    restore_sums(form, result, g)
    return result


def _netted(form: StandardForm, beta: FloatArray) -> FloatArray:
    """Replace a regression row's two variables by their sum. With ε = 0 both may be near C, and cancel."""
    half = form.size // 2
    is_tube = (
        isinstance(form.gram, RowGram)
        and len(form.sums) == 1
        and np.array_equal(form.gram.rows[:half], form.gram.rows[half:])
        and not (form.lower[:half].any() or form.upper[half:].any() or (form.p[:half] < form.p[half:]).any())
    )
    return np.clip(np.tile(beta[:half] + beta[half:], 2), form.lower, form.upper) if is_tube else beta


def _uses_features(form: StandardForm, size: int) -> bool:
    """G's block is quicker, unless it is far larger than the features or their scales are widely spread."""
    if not form.gram.linear:
        return False
    magnitudes = form.gram.features.magnitudes
    if size > 8 * len(magnitudes) + 50:
        return True
    used = magnitudes[magnitudes > 0]
    is_spread = largest(used) > TUNING.wide_spread * used.min(initial=np.inf)
    return bool(is_spread and size * len(magnitudes) < TUNING.most_feature_entries)


def _factorisation_flops(form: StandardForm, size: int) -> float:
    if _uses_features(form, size):
        width = form.gram.features.shape[1]
        return 40.0 * size * width * min(size, width)
    return size**3 / 3 + 100 * size**2


class _Search:
    """β, which is changed in place, with its gradient and that gradient's rounding `noise`.

    With a linear kernel, w is formed from β once and then moved by each step. Formed anew, it would carry
    β's rounding times the largest column, and no refinement could remove that.
    """

    w: FloatArray | None = None
    is_stuck = False

    def __init__(
        self,
        form: StandardForm,
        beta: FloatArray,
        budget: int,
        start: FloatArray,
        gradient: FloatArray | None,
    ) -> None:
        self._form, self._beta, self._factorisations_left = form, beta, budget
        self._gradient = form.p if gradient is None else gradient
        self._follow(None if gradient is None or form.gram.linear else beta - start)

    def _follow(self, step: FloatArray | None) -> None:
        """Update the gradient after β has moved by `step`. Without a step, compute it anew."""
        form, gram = self._form, self._form.gram
        if step is not None and largest(step) > TUNING.cancellation * largest(self._beta):
            restore_sums(form, self._beta, self._gradient)
            step = None
        if step is None:
            step, self._gradient, self.w = self._beta, form.p, None
        if gram.linear:
            self.w = gram.features.transposed_times(step) + (0 if self.w is None else self.w)
            self._gradient = gram.features.times(self.w) + form.p
            terms = dot(gram.features.magnitudes, np.abs(self.w))
        else:
            if step.any():
                self._gradient = self._gradient + gram.product(step)
            terms = dot(np.abs(self._beta), gram.diagonal)
        # With p = 0 the optimum may be w = 0, and the noise must not vanish with it.
        floor = largest(form.p) or EPSILON * dot(np.abs(self._beta), gram.diagonal)
        self.noise = 8 * EPSILON * (terms + floor)

    def minimise_over(self, free: IntArray) -> bool:
        """Move `free` to their minimum within the box. Return False if that fails or the budget runs out."""
        if len(free) == 0:
            return True
        form, gram, groups = self._form, self._form.gram, len(self._form.sums)
        face = (
            FeatureFace(dense(gram.features.take(free).array), form.group[free], groups)
            if _uses_features(form, len(free))
            else DenseFace(gram.block(free, free), form.group[free], groups)
        )
        before, lower, upper = self._beta[free], form.lower[free], form.upper[free]
        most = self._factorisations_left + 1
        x, moved, _, used = descend(face, before, self._gradient[free], lower, upper, self.noise / 4, most)
        self._factorisations_left -= used
        has_run_away = not largest(x) < 1e50 * (largest(self._beta) or 1)  # A hard margin with no optimum.
        if has_run_away or self._factorisations_left < 0:
            return False
        if not gram.linear:  # Within rounding of a bound is on it.
            rounding = 4 * EPSILON * largest(x)
            x = np.where(x <= lower + rounding, lower, np.where(x >= upper - rounding, upper, x))
            moved = x - before
        step = np.zeros(form.size)
        self._beta[free], step[free] = x, moved
        self.is_stuck = not moved.any() and bool(((x == lower) | (x == upper)).any())
        self._follow(step)
        return True

    def violations(self, is_free: BoolArray) -> tuple[FloatArray, float]:
        """Return minus the multiplier of each fixed variable's bound, and the largest |g| of a free one."""
        form, gradient = self._form, self._gradient
        g = gradient + form.spread(np.array([self._multiplier(members, is_free) for members in form.members]))
        return np.where(self._beta > form.lower, g, -g) * ~is_free, largest(g[is_free])

    def _multiplier(self, members: IntArray, is_free: BoolArray) -> float:
        """Return a group's λ. With no free variable take the middle, which frees a violating pair."""
        free = members[is_free[members]]
        if len(free):
            return -float(self._gradient[free].sum()) / len(free)
        values, can_fall = self._gradient[members], self._beta[members] > self._form.lower[members]
        highest = values[can_fall].max(initial=values.min())
        lowest = values[~can_fall].min(initial=values.max())
        return -float(highest + lowest) / 2
