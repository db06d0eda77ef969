"""Shrinking: the variables that are still in play, and which of them make the next block."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from svmopt_solvers.arrays import FloatArray, IntArray, Precision, dot
from svmopt_solvers.qp import StandardForm


@dataclass(frozen=True)
class Survey:
    """How far the active variables are from optimal."""

    multipliers: FloatArray
    violation: float
    """The largest g_j − g_i over pairs where β_i may rise and β_j may fall."""
    gap: float
    wishes: FloatArray
    """For each variable, |g + λ| if it may move the way that this asks, and −|g + λ| if not."""


class ActiveSet:
    """The variables whose gradient is kept up to date, with their data side by side."""

    def __init__(self, form: StandardForm, beta: FloatArray, gradient: FloatArray) -> None:
        self._form = form
        self.whole_beta = beta.copy()
        self.objective = dot(beta, gradient + form.p) / 2
        self._whole_gradient = gradient.copy()
        self._set_aside: list[tuple[IntArray, IntArray, FloatArray]] = []
        self._last_block: IntArray = np.empty(0, dtype=np.intp)
        self._activate(np.arange(form.size))

    def _activate(self, variables: IntArray) -> None:
        form, self.variables = self._form, variables
        self.beta, self.gradient = self.whole_beta[variables], self._whole_gradient[variables]
        self.lower, self.upper, self.group = (
            form.lower[variables],
            form.upper[variables],
            form.group[variables],
        )

    @property
    def is_shrunk(self) -> bool:
        return bool(self._set_aside)

    def survey(self) -> Survey:
        groups = len(self._form.sums)
        multipliers, wishes = np.zeros(max(groups, 1)), np.empty(len(self.beta))
        violation, gap = _survey(
            self.beta, self.gradient, self.lower, self.upper, self.group, groups, multipliers, wishes
        )
        return Survey(multipliers, violation, gap, wishes)

    def choose_block(self, survey: Survey, size: int) -> IntArray:
        """Return the places of the next block: the last one's free variables, and the worst at each end."""
        if len(self.variables) <= size:
            return np.arange(len(self.variables))
        is_chosen = np.zeros(len(self.variables), dtype=bool)
        last = self._last_block
        kept = last[(self.beta[last] > self.lower[last]) & (self.beta[last] < self.upper[last])][: size // 2]
        g = self.gradient
        ends = [np.where(self.beta < self.upper, g, np.inf), np.where(self.beta > self.lower, -g, np.inf)]
        if len(survey.multipliers) == 2:
            ends = [np.where(self.group == k, end, np.inf) for end in ends for k in range(2)]
        count = (size - len(kept)) // len(ends)
        is_chosen[kept] = True
        for end in ends:
            end[kept] = np.inf
            worst = np.argpartition(end, count)[:count]
            is_chosen[worst[end[worst] < np.inf]] = True
        chosen = np.flatnonzero(is_chosen)
        is_chosen[kept] = False
        self._last_block = np.concatenate([np.flatnonzero(is_chosen), kept])  # The longest kept go first.
        return chosen

    def move(self, chosen: IntArray, beta: FloatArray, precision: Precision) -> bool:
        """Give the chosen variables their new values, and update the gradient. Say whether any changed."""
        has_changed = beta != self.beta[chosen]
        places, beta = chosen[has_changed], beta[has_changed]
        variables, step, before = self.variables[places], beta - self.beta[places], self.gradient[places]
        self.beta[places] = self.whole_beta[variables] = beta
        self.gradient += self._form.gram.block_product(self.variables, variables, step, precision)
        self.objective += dot(step, before + self.gradient[places]) / 2
        return len(places) > 0

    def shrink(self, survey: Survey, margin: float, least_share: float) -> bool:
        """Set aside the variables that are pressed against a bound by more than `margin`, if there are enough."""
        is_settled = survey.wishes < -margin
        if not least_share * len(is_settled) < np.count_nonzero(is_settled) < len(is_settled):
            return False
        self._whole_gradient[self.variables] = self.gradient
        staying = self.variables[~is_settled]
        self._set_aside.append((self.variables[is_settled], staying, self.whole_beta[staying]))
        last = self._last_block
        self._last_block = (np.cumsum(~is_settled) - 1)[last[~is_settled[last]]]
        self._activate(staying)
        return True

    def unshrink(self, precision: Precision) -> None:
        """Bring every variable back, with its gradient caught up on the steps that it missed."""
        self._whole_gradient[self.variables] = self.gradient
        for settled, stayed, beta_then in self._set_aside:
            step = self.whole_beta[stayed] - beta_then
            moved = np.flatnonzero(step)
            self._whole_gradient[settled] += self._form.gram.block_product(
                settled, stayed[moved], step[moved], precision
            )
        self._set_aside.clear()
        self._last_block = self.variables[self._last_block]
        self._activate(np.arange(self._form.size))


@njit(cache=True, nogil=True, error_model="numpy")
def _survey(
    beta: FloatArray,
    gradient: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    group: IntArray,
    groups: int,
    multipliers: FloatArray,
    wishes: FloatArray,
) -> tuple[float, float]:
    """Fill in `multipliers` and `wishes`, and return the violation and the gap."""
    violation = gap = 0.0
    for k in range(len(multipliers)):
        low, high = (np.inf, -np.inf) if groups else (0.0, 0.0)
        free_sum, free_count = 0.0, 0
        for t in range(len(beta)):
            rises, falls = (beta[t] < upper[t]) & (group[t] == k), (beta[t] > lower[t]) & (group[t] == k)
            low = min(low, gradient[t] if rises else np.inf)
            high = max(high, gradient[t] if falls else -np.inf)
            free_sum += gradient[t] if rises & falls else 0.0
            free_count += rises & falls
        violation = max(violation, high - low)
        if groups and free_count:
            multipliers[k] = -free_sum / free_count
        elif groups and (low < np.inf or high > -np.inf):
            multipliers[k] = -high if low == np.inf else -low if high == -np.inf else -(low + high) / 2
    for t in range(len(beta)):
        g = gradient[t] + multipliers[group[t]]
        room = beta[t] - lower[t] if g > 0 else upper[t] - beta[t]
        wishes[t] = abs(g) if room > 0 else -abs(g)
        gap += room * abs(g) if g != 0 else 0.0
    return violation, gap
