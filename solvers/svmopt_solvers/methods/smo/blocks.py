"""Solving the subproblem of one block of variables, while all others stay fixed."""

import numpy as np

from svmopt_solvers.arrays import FloatArray, IntArray, Precision
from svmopt_solvers.lanes import LANE_BYTES
from svmopt_solvers.methods.smo import pairs
from svmopt_solvers.methods.smo.active import ActiveSet, Survey
from svmopt_solvers.qp import StandardForm

_PADDING = LANE_BYTES // 4


class BlockSolver:
    """Sets up blocks for `pairs.take_steps`, and keeps a block's part of G for as long as it is the same.

    A block is padded to whole lanes with variables that cannot move. If the problem has no groups, the
    last of them is instead unbounded with φ = 0, so that a pair with it is a one-variable step.
    """

    def __init__(self, form: StandardForm, rule: int, seed: int) -> None:
        self._gram, self._groups, self._rule = form.gram, len(form.sums), rule
        self._memory = np.zeros(7, dtype=np.int64)
        self._memory[pairs.RANDOM_STATE] = seed % 2**63
        self._variables: IntArray = np.empty(0, dtype=np.intp)
        self._G: FloatArray = np.empty((0, 0))

    def solve(
        self,
        active: ActiveSet,
        chosen: IntArray,
        survey: Survey,
        reduction: float,
        most_steps: int,
        precision: Precision,
    ) -> tuple[FloatArray, int]:
        """Cut the violation among `chosen` by the factor `reduction`. Return their new β, and the steps taken."""
        size = len(chosen)
        padded = np.concatenate([chosen, np.full(-(size + 1) % _PADDING + 1, chosen[0])])
        self._load(active.variables[padded], precision)
        beta, lower, upper, group = (
            a[padded] for a in (active.beta, active.lower, active.upper, active.group)
        )
        # Centred and scaled, the gradient loses nothing that matters in float32.
        g = ((active.gradient[padded] + survey.multipliers[group]) / survey.violation).clip(-1e15, 1e15)
        lower[size:] = upper[size:] = beta[size:] = g[size:] = 0
        if self._groups == 0:
            lower[-1], upper[-1] = -np.inf, np.inf
        block = pairs.Block(self._G, g.astype(precision), survey.violation, beta, lower, upper, group)
        steps = pairs.take_steps(block, max(self._groups, 1), self._rule, reduction, most_steps, self._memory)
        return beta[:size], steps

    def _load(self, variables: IntArray, precision: Precision) -> None:
        if self._G.dtype == precision and np.array_equal(variables, self._variables):
            return
        self._variables, self._G = variables, self._gram.block(variables, variables, precision)
        self._G[-1] = self._G[:, -1] = 0

    @property
    def last_pair(self) -> tuple[int, ...]:
        """The variables that the last step raised and lowered; only one if it was a one-variable step."""
        places = self._memory[[pairs.LAST_I, pairs.LAST_J]]
        return tuple(int(self._variables[place]) for place in places if place < len(self._variables) - 1)
