"""Solving the subproblem of one block of variables, while all others stay fixed."""

import numpy as np

from svmopt_solvers.arrays import FloatArray, IntArray, Precision, largest
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.methods.smo import pairs
from svmopt_solvers.methods.smo.active import ActiveSet
from svmopt_solvers.methods.smo.newton import descend_on_face, newton_seconds
from svmopt_solvers.runtime.lanes import LANE_BYTES

_PADDING = LANE_BYTES // 4
_STEP_SECONDS_PER_VARIABLE = 7e-10
_ROUND_SECONDS = 0.05
_PATIENCE = 0.4
_STEPS_PER_LOAD = 2
_RUNAWAY = 1e80  # With no upper bound, rounding can make G indefinite and send β off to infinity.


class BlockSolver:
    """Sets up blocks for `pairs.take_steps`, and keeps a block's part of G for as long as it is the same.

    A block is padded to whole lanes with variables that cannot move. If the problem has no groups, the
    last of them is instead unbounded with φ = 0, so that a pair with it is a one-variable step.
    """

    def __init__(self, form: StandardForm, rule: int, relaxation: float, newton: bool, seed: int) -> None:
        self._gram, self._groups, self._rule, self._newton = form.gram, len(form.sums), rule, newton
        self._relaxation = float(relaxation)
        self._memory = np.zeros(7, dtype=np.int64)
        self._memory[pairs.RANDOM_STATE] = seed % 2**63
        self._variables: IntArray = np.empty(0, dtype=np.intp)
        self._G: FloatArray = np.empty((0, 0))
        self._seconds_since_newton = 0.0
        self._size = self._steps_at_load = self.steps = 0

    def improve(self, active: ActiveSet, chosen: IntArray, reduction: float, most_steps: int) -> bool:
        """Step until the violation among `chosen` is `reduction` times the survey's. Say whether β moved."""
        size, survey = len(chosen), active.survey
        padded = np.concatenate([chosen, np.full(-(size + 1) % _PADDING + 1, chosen[0])])
        self._load(active.variables[padded], active.precision)
        self._size = size
        beta, lower, upper, group = (
            active.beta[padded],
            active.lower[padded],
            active.upper[padded],
            active.group[padded],
        )
        # Centred and scaled, the gradient loses nothing that matters in float32.
        g = (active.gradient[padded] + survey.multipliers[group]) / survey.violation
        g = np.minimum(np.maximum(g, -1e15), 1e15).astype(active.precision)
        lower[size:] = upper[size:] = beta[size:] = g[size:] = 0
        if self._groups == 0:
            lower[-1], upper[-1] = -np.inf, np.inf

        # A Newton step is due once pair steps have cost a good part of what it would.
        step_seconds = _STEP_SECONDS_PER_VARIABLE * (size + 100)
        until_newton = self._newton_due_after(active)
        most_steps = min(
            most_steps, 100 * size + 1000, int(min(until_newton, _ROUND_SECONDS) / step_seconds) + size
        )
        block = pairs.Block(self._G, g.copy(), survey.violation, beta, lower, upper, group)
        taken = pairs.take_steps(
            block, max(self._groups, 1), self._rule, self._relaxation, reduction, most_steps, self._memory
        )
        self.steps += taken
        self._seconds_since_newton += taken * step_seconds

        if not (largest(beta) < _RUNAWAY and largest(block.g[:size]) < np.inf):
            return False

        change = None
        if self.holds_all(active):  # Then the steps have already updated the whole gradient.
            change = np.subtract(block.g[:size], g[:size], dtype=np.float64) * survey.violation
        has_moved = active.move(chosen, beta[:size], change)
        if taken == most_steps and self._seconds_since_newton >= self._newton_due_after(active):
            self._take_newton_step(active)
        return has_moved

    def holds_all(self, active: ActiveSet) -> bool:
        return self._size == len(active.variables)

    def is_worth_keeping(self, active: ActiveSet) -> bool:
        """Whether shrinking would cost more, for a new block, than the steps on this one have cost so far."""
        return self.holds_all(active) and self.steps - self._steps_at_load < _STEPS_PER_LOAD * self._size

    def _newton_due_after(self, active: ActiveSet) -> float:
        return (
            _PATIENCE * newton_seconds(active.survey.free, len(active.variables)) if self._newton else np.inf
        )

    def _take_newton_step(self, active: ActiveSet) -> None:
        free = active.free
        variables, group = active.variables[free], active.group[free]
        g = active.gradient[free] + active.survey.multipliers[group]
        G = self._gram.block(variables, variables)
        box = active.lower[free], active.upper[free]
        active.move(free, descend_on_face(G, g, active.beta[free], *box, group if self._groups else None))
        self._seconds_since_newton = 0.0

    def _load(self, variables: IntArray, precision: Precision) -> None:
        if self._G.dtype == precision and np.array_equal(variables, self._variables):
            return
        self._G = np.empty((0, 0))  # Free the old block first.
        self._variables, self._G = variables, self._gram.block(variables, variables, precision)
        self._G[-1] = self._G[:, -1] = 0
        self._steps_at_load = self.steps

    @property
    def last_pair(self) -> tuple[int, ...]:
        """The variables that the last step raised and lowered; only one if it was a one-variable step."""
        places = self._memory[[pairs.LAST_I, pairs.LAST_J]]
        return tuple(int(self._variables[place]) for place in places if place < len(self._variables) - 1)
