"""A point strictly inside the bounds, and the arithmetic that is done once per variable.

Arrays of the shape (2, n) hold the lower bounds' entries and then the upper bounds'.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray, dot
from svmopt_solvers.runtime.jit import inlined, jit

FAR = 1e100
"""The slack of an infinite bound. Its multiplier μ/FAR then does nothing, and needs no special case."""

_Loop = TypeVar("_Loop", bound=Callable[..., Any])


def _compiled(loop: _Loop) -> _Loop:
    return cast(_Loop, jit(error_model="numpy", fastmath={"contract", "reassoc"})(loop))


@dataclass(frozen=True)
class Direction:
    x: FloatArray
    y: FloatArray
    duals: FloatArray
    primal_step: float
    """The longest step for x, up to 1, that leaves no slack negative."""
    dual_step: float
    """The same for y and the duals."""

    def is_longer_than(self, other: "Direction") -> bool:
        return self.primal_step + self.dual_step > other.primal_step + other.dual_step

    def shortened(self, share: float) -> "Direction":
        return Direction(self.x, self.y, self.duals, share * self.primal_step, share * self.dual_step)

    @property
    def step(self) -> float:
        return min(self.primal_step, self.dual_step)


@dataclass(frozen=True)
class InteriorPoint:
    x: FloatArray
    y: FloatArray
    slacks: FloatArray
    """x − l and u − x. They are kept apart from x, which near a large bound could not resolve them."""
    duals: FloatArray
    """s and t."""

    @classmethod
    def centred(
        cls, x: FloatArray, y: FloatArray, lower: FloatArray, upper: FloatArray, mu: float
    ) -> "InteriorPoint":
        """Return the point at x whose products all equal μ."""
        slacks = np.minimum([x - lower, upper - x], FAR)
        return cls(x, y, slacks, mu / slacks)

    def mean_product(self) -> float:
        return dot(self.slacks.ravel(), self.duals.ravel()) / self.slacks.size

    def barrier_curvature(self) -> FloatArray:
        """Return D = s/(x − l) + t/(u − x), which is what is left of ds and dt once they are eliminated."""
        return _curvature(self.slacks, self.duals)

    def right_hand_side(self, targets: FloatArray, g: FloatArray) -> FloatArray:
        """Return the top of the Newton system's right-hand side, for these targets of the products."""
        return _right_hand_side(self.slacks, targets, g)

    def direction(self, dx: FloatArray, dy: FloatArray, targets: FloatArray, separate: bool) -> Direction:
        """Recover ds and dt, and find how far the step may go."""
        change, primal, dual = _recover(self.slacks, self.duals, targets, dx)
        return Direction(dx, dy, change, *((primal, dual) if separate else [min(primal, dual)] * 2))

    def mean_product_after(self, d: Direction) -> float:
        total = _summed_products(self.slacks, self.duals, d.x, d.duals, d.primal_step, d.dual_step)
        return total / self.slacks.size

    def corrected_targets(self, affine: Direction, mu: float) -> FloatArray:
        """Return μ less the product of each slack's and dual's predicted changes."""
        return _corrected(affine.x, affine.duals, mu)

    def centred_targets(self, d: Direction, targets: FloatArray, mu: float) -> FloatArray:
        """Shift the targets by what would bring every product of a longer step near μ."""
        (factor, extra), band = TUNING.trial_step, (mu / TUNING.centrality, mu * TUNING.centrality)
        primal, dual = (min(factor * step + extra, 1.0) for step in (d.primal_step, d.dual_step))
        return _centred(self.slacks, self.duals, d.x, d.duals, primal, dual, targets, band)

    def move(self, d: Direction) -> None:
        self.y[:] += d.dual_step * d.y
        _move(self.x, self.slacks, self.duals, d.x, d.duals, d.primal_step, d.dual_step)

    def gap_at(self, g: FloatArray, reach: float) -> float:
        """Return Σ (x − l)·(g)₊ + (u − x)·(−g)₊, with no slack counted above `reach`."""
        return _gap(self.slacks, g, reach)


@_compiled
def _curvature(slacks: FloatArray, duals: FloatArray) -> FloatArray:
    D = np.empty(slacks.shape[1])
    for i in range(len(D)):
        D[i] = duals[0, i] / slacks[0, i] + duals[1, i] / slacks[1, i]
    return D


@_compiled
def _right_hand_side(slacks: FloatArray, targets: FloatArray, g: FloatArray) -> FloatArray:
    top = np.empty(len(g))
    for i in range(len(g)):
        top[i] = targets[0, i] / slacks[0, i] - targets[1, i] / slacks[1, i] - g[i]
    return top


@inlined
def _bits(value: float) -> np.int64:
    """Positive floats are ordered as their bits are, and only a maximum of integers is vectorised."""
    return np.float64(value).view(np.int64)


@_compiled
def _recover(
    slacks: FloatArray, duals: FloatArray, targets: FloatArray, dx: FloatArray
) -> tuple[FloatArray, float, float]:
    """Solve slack·d(dual) + dual·d(slack) = target − slack·dual, and find the two longest steps."""
    change = np.empty(slacks.shape)
    primal_fall = dual_fall = _bits(1.0)
    for i in range(len(dx)):
        s, t, below, above = duals[0, i], duals[1, i], 1 / slacks[0, i], 1 / slacks[1, i]
        ds = (targets[0, i] - s * dx[i]) * below - s
        dt = (targets[1, i] + t * dx[i]) * above - t
        change[0, i], change[1, i] = ds, dt
        primal_fall = max(primal_fall, max(_bits(-dx[i] * below), _bits(dx[i] * above)))
        dual_fall = max(dual_fall, max(_bits(-ds / s), _bits(-dt / t)))
    return change, 1 / np.int64(primal_fall).view(np.float64), 1 / np.int64(dual_fall).view(np.float64)


@_compiled
def _summed_products(
    slacks: FloatArray, duals: FloatArray, dx: FloatArray, change: FloatArray, primal: float, dual: float
) -> float:
    total = 0.0
    for i in range(len(dx)):
        total += (slacks[0, i] + primal * dx[i]) * (duals[0, i] + dual * change[0, i])
        total += (slacks[1, i] - primal * dx[i]) * (duals[1, i] + dual * change[1, i])
    return max(total, 0.0)


@_compiled
def _corrected(dx: FloatArray, change: FloatArray, mu: float) -> FloatArray:
    targets = np.empty(change.shape)
    for i in range(len(dx)):
        targets[0, i] = mu - dx[i] * change[0, i]
        targets[1, i] = mu + dx[i] * change[1, i]
    return targets


@_compiled
def _centred(
    slacks: FloatArray,
    duals: FloatArray,
    dx: FloatArray,
    change: FloatArray,
    primal: float,
    dual: float,
    targets: FloatArray,
    band: tuple[float, float],
) -> FloatArray:
    shifted, (least, most) = np.empty(change.shape), band
    for side in range(2):
        for i in range(len(dx)):
            slack = slacks[side, i] + (1 - 2 * side) * primal * dx[i]
            product = slack * (duals[side, i] + dual * change[side, i])
            shift = min(max(product, least), most) - product
            shifted[side, i] = targets[side, i] + max(shift, -most)
    return shifted


@_compiled
def _move(
    x: FloatArray,
    slacks: FloatArray,
    duals: FloatArray,
    dx: FloatArray,
    change: FloatArray,
    primal: float,
    dual: float,
) -> None:
    for i in range(len(dx)):
        x[i] += primal * dx[i]
        slacks[0, i] += primal * dx[i]
        slacks[1, i] -= primal * dx[i]
    for i in range(len(dx)):
        duals[0, i] += dual * change[0, i]
        duals[1, i] += dual * change[1, i]


@_compiled
def _gap(slacks: FloatArray, g: FloatArray, reach: float) -> float:
    total = 0.0
    for i in range(len(g)):
        total += max(min(slacks[0, i], reach) * g[i], -min(slacks[1, i], reach) * g[i])
    return total
