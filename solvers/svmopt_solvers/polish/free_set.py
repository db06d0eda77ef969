"""The exact finish that all solvers share: guess which variables are free, and solve for them.

This is the primal active-set method (Nocedal and Wright, Numerical Optimization, chapter 16), started from
a good guess. It steps towards the minimum over the free variables, and fixes any that meets a bound on the
way. At that minimum it frees the variables that their gradient pulls off a bound. The objective only falls,
and a singular free set just sheds variables, so the method cannot be thrown off as an all-at-once one can.
"""

import numpy as np

from svmopt_solvers.arrays import EPSILON, BoolArray, FloatArray, IntArray, dot, largest
from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.projection import free_mask, restore_sums
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.polish.face import face_flops, face_of

_FLOPS = 2e11
_FLOPS_PER_STEP = 2e10
"""The budgets of a whole finish, and of one factorisation. Past either, the solver's own point stands."""
_LEAST_STEP_FLOPS = 1e6
"""What the interpreter's share of a step costs."""
_MOST_STEPS = 300
_ROUNDS = 25
"""How often variables may be freed."""
_REFINEMENTS = 4
"""Solves with one factorisation, each on what rounding left of the gradient after the last."""


def polish(
    form: StandardForm, beta: FloatArray, gradient: FloatArray | None = None, flops: float = _FLOPS
) -> Iterate | None:
    """Return the exact optimum near β, or None if finding it would take more than about `flops` operations.

    `gradient` is Gβ + p if that is known. It only guides the first guess at the free set, so an
    approximation will do, and it may include the multipliers.
    """
    start, known_gradient = beta, None
    if gradient is None:
        gradient = known_gradient = form.gram.product(beta) + form.p
    g = gradient + form.spread(_multipliers(form, beta, gradient))
    beta = settled(form, start, g)
    is_free = free_mask(form, beta)
    cost = face_flops(form, int(np.count_nonzero(is_free))) + _LEAST_STEP_FLOPS
    if cost > min(_FLOPS_PER_STEP, flops / 4):
        return None
    search = _Search(form, beta, start, known_gradient, steps=min(int(flops / cost), _MOST_STEPS))
    most_freed = 20 + int(np.count_nonzero(is_free)) // 2
    for _ in range(_ROUNDS):
        if not search.minimise_over(np.flatnonzero(is_free)):
            return None
        is_free = free_mask(form, beta)
        pull, unsettled = search.pull(is_free)
        pulled = np.flatnonzero(pull > 2 * (search.noise + unsettled))
        if len(pulled) == 0 and unsettled <= 1e3 * search.noise:
            return Iterate(beta, search.w)
        is_free[pulled[np.argsort(-pull[pulled])[:most_freed]]] = True
        if face_flops(form, int(np.count_nonzero(is_free))) > _FLOPS_PER_STEP:
            return None
    return None


def _multipliers(form: StandardForm, beta: FloatArray, gradient: FloatArray) -> FloatArray:
    """Estimate λ by least squares, with each g_t = 0 weighted by β_t's distance from its bounds."""
    slack = np.maximum(np.minimum(beta - form.lower, form.upper - beta), 0)
    weights = form.indicators() * (slack / (largest(slack) or 1)) ** 2
    totals = weights.sum(axis=1)
    return -(weights @ gradient) / totals if totals.all() else best_multipliers(form, gradient)


def settled(form: StandardForm, beta: FloatArray, g: FloatArray) -> FloatArray:
    """Return a feasible β in which each variable that g presses against a near bound is on it.

    That is so where its distance to the bound, as a share of `reach`, is less than ½ and less than its |g|
    as a share of `slope`. It is the interior-point methods' test, slack < multiplier, without units.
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
    """Cancel a row's two variables against each other. With ε = 0 both may be near C, and drown their sum."""
    half = form.size // 2
    is_tube = (
        isinstance(form.gram, RowGram)
        and len(form.sums) == 1
        and np.array_equal(form.gram.rows[:half], form.gram.rows[half:])
        and not (form.lower[:half].any() or form.upper[half:].any() or (form.p[:half] < form.p[half:]).any())
    )
    return np.clip(np.tile(beta[:half] + beta[half:], 2), form.lower, form.upper) if is_tube else beta


class _Search:
    """β, which is changed in place, with its gradient.

    With a linear kernel, w is formed from β once and then moved by each step. Formed anew, it would carry
    β's rounding times the largest column, and no refinement could remove that.
    """

    def __init__(
        self, form: StandardForm, beta: FloatArray, start: FloatArray, gradient: FloatArray | None, steps: int
    ) -> None:
        self._form, self._beta, self._steps_left = form, beta, steps
        self.w: FloatArray | None = None
        if form.gram.linear:
            self.w = np.zeros(form.gram.factor.shape[1])
        if gradient is None or self.w is not None:
            start, gradient = np.zeros(form.size), form.p
        self._gradient = gradient.copy()
        self._follow(beta - start)

    def _follow(self, step: FloatArray) -> None:
        """Update the gradient, and how much of it is rounding, after β has moved by `step`."""
        form, gram = self._form, self._form.gram
        if self.w is not None:
            self.w += gram.factor.T @ step
            self._gradient = gram.factor @ self.w + form.p
            terms = dot(gram.feature_magnitudes, np.abs(self.w))
        else:
            if step.any():
                self._gradient += gram.product(step)
            terms = dot(np.abs(self._beta), gram.diagonal)
        self.noise = 8 * EPSILON * (terms + largest(form.p))

    def minimise_over(self, free: IntArray) -> bool:
        """Move `free` to their minimum within the box. Return False if the budget of steps runs out."""
        if len(free) == 0:
            return True
        form, face = self._form, face_of(self._form, free)
        x, lower, upper, gradient = (a[free] for a in (self._beta, form.lower, form.upper, self._gradient))
        moving, moved = np.ones(len(free), dtype=bool), np.zeros(len(free))
        is_blocked = True
        while is_blocked and moving.any():
            self._steps_left -= 1
            if self._steps_left < 0:
                return False
            newton, centre, is_blocked = face.newton(moving, self.noise), face.centring(moving), False
            for _ in range(_REFINEMENTS):
                if is_blocked or largest(residual := centre(gradient)) <= self.noise / 4:
                    break
                step = newton(residual)
                bound = np.where(step > 0, upper, lower)
                room = np.divide(bound - x, step, out=np.full(len(x), np.inf), where=np.abs(step) > 1e-200)
                if is_blocked := (length := float(room.min())) <= 1:
                    step *= length
                x += step
                moved += step
                gradient += face.gradient_change(step)
                if is_blocked:
                    stopped = room <= length * (1 + 1e-12)
                    x[stopped], moving[stopped] = bound[stopped], False
        if not largest(x) < 1e50 * (largest(self._beta) or 1):  # A hard margin with no optimum.
            return False
        dust = 4 * EPSILON * largest(x) * (self.w is None)
        x = np.where(x <= lower + dust, lower, np.where(x >= upper - dust, upper, x))
        step = np.zeros(form.size)
        step[free] = x - self._beta[free] if self.w is None else moved
        self._beta[free] = x
        self._follow(step)
        return True

    def pull(self, is_free: BoolArray) -> tuple[FloatArray, float]:
        """Return how hard g pulls each fixed variable off its bound, and the largest |g| of a free one."""
        form, gradient = self._form, self._gradient
        g = gradient + form.spread(np.array([self._multiplier(members, is_free) for members in form.members]))
        return np.where(self._beta > form.lower, g, -g) * ~is_free, largest(g[is_free])

    def _multiplier(self, members: IntArray, is_free: BoolArray) -> float:
        """With no free variable take the middle, which frees one to rise and one to fall together."""
        free = members[is_free[members]]
        if len(free):
            return -float(self._gradient[free].sum()) / len(free)
        values, can_fall = self._gradient[members], self._beta[members] > self._form.lower[members]
        highest = values[can_fall].max(initial=values.min())
        lowest = values[~can_fall].min(initial=values.max())
        return -float(highest + lowest) / 2
