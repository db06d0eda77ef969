"""Choosing the next block."""

from functools import cached_property

import numpy as np

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.methods.smo.active import ActiveSet

LARGEST_BLOCK = 4096
_ONE_BLOCK_UP_TO = 1800
_ROOM = 1.3
_NEARLY_ALL = 1.5
_KEPT_SHARE = 0.7
_SCATTERED_ABOVE = 0.05
_POWER = 4


class BlockChooser:
    """A block is the last one's free variables, and the worst violators from each end.

    The very worst are neighbours, and a few steps would settle them all. So while the gap is large,
    violations are weighted at random, which spreads a block over the data and takes far fewer rounds.
    """

    def __init__(self, variable_count: int, block_size: int | None, seed: int) -> None:
        self._variable_count, self._block_size, self._seed = variable_count, block_size, seed
        self._least_size = min(max(variable_count // 8, 384), 1024)
        self._joined_in = np.full(variable_count, -1)  # The round since which a variable is in the block.
        self._round = 0

    def choose(self, active: ActiveSet, gap: float) -> IntArray:
        """Return the block's places in the active set, in order."""
        count, free = len(active.variables), active.survey.free
        # A block that holds the free variables with room to spare converges in far fewer rounds.
        size = self._block_size or min(max(self._least_size, int(_ROOM * free)), LARGEST_BLOCK) - 1
        is_small = self._block_size is None and self._variable_count <= _ONE_BLOCK_UP_TO
        if is_small or count <= (self._block_size or min(_NEARLY_ALL * size, LARGEST_BLOCK)):
            return np.arange(count)

        kept = active.free
        joined = self._joined_in[active.variables[kept]]
        kept = kept[
            np.argsort(-joined, kind="stable")[: min(np.count_nonzero(joined >= 0), int(_KEPT_SHARE * size))]
        ]
        g = active.gradient + active.survey.multipliers[active.group]
        ends = [
            np.where(active.beta < active.upper, g, np.inf),
            np.where(active.beta > active.lower, -g, np.inf),
        ]
        if len(active.survey.multipliers) == 2:
            ends = [np.where(active.group == k, end, np.inf) for end in ends for k in range(2)]
        each = max((size - len(kept)) // len(ends), 1)
        self._round += 1
        is_chosen = np.zeros(count, dtype=bool)
        is_chosen[kept] = True
        for end in ends:
            is_chosen[end.argmin()] = True  # With the maximal violating pair, every block makes progress.
            end[kept] = np.inf
            movable = np.flatnonzero(end < np.inf)
            if len(movable) >= each:
                wishes = end[movable]
                if gap > _SCATTERED_ABOVE:
                    wishes *= self._weights[self._round * 7919 % self._variable_count :][: len(movable)]
                movable = movable[np.argpartition(wishes, each - 1)[: each - 1]]
            is_chosen[movable] = True
        chosen = np.flatnonzero(is_chosen)

        kept_since = self._joined_in[active.variables[kept]]
        self._joined_in[:] = -1
        self._joined_in[active.variables[chosen]] = self._round
        self._joined_in[active.variables[kept]] = kept_since
        return chosen

    @cached_property
    def _weights(self) -> FloatArray:
        return (1 - np.random.default_rng(self._seed).random(2 * self._variable_count)) ** -_POWER
