"""The standard form that every formulation fills in, and the general QP of which it is a case."""

from dataclasses import dataclass

import numpy as np

from svmopt_solvers.gram.operator import Gram
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.runtime.errors import InputError
from svmopt_solvers.runtime.forks import cached_property


@dataclass(frozen=True, eq=False)
class StandardForm:
    """The dual of a support vector machine, over signed variables β:

        minimise  ½ βᵀGβ + pᵀβ    subject to  lower ≤ β ≤ upper,   Σ_{t in group k} β_t = sums[k]

    The dual value D is minus this objective. With a multiplier λ_k for each group, the primal is

        P(w, λ) = ½‖w‖² + λᵀsums + Σ_t max(−lower_t·g_t, −upper_t·g_t),   g_t = ⟨w, φ_t⟩ + p_t + λ_group(t)

    and at the optimum w = Σ β_t φ_t and P = D. There are zero, one or two groups. If there are any,
    every variable is in one; if there are none, `group` is all 0 and `sums` is empty. Bounds are finite,
    except in a hard margin.
    """

    gram: Gram
    p: FloatArray
    lower: FloatArray
    upper: FloatArray
    group: IntArray
    sums: FloatArray

    def __post_init__(self) -> None:
        if not self.size == len(self.p) == len(self.lower) == len(self.upper) == len(self.group):
            raise InputError("p, lower, upper and group must each have one entry per variable")
        if not (self.lower < self.upper).all():
            raise InputError("every lower bound must be below its upper bound")
        if self.hard_margin and (self.margin_signs is None or np.isfinite(self.upper - self.lower).any()):
            raise InputError("only a hard margin may have infinite bounds, and then every variable has one")

    @property
    def size(self) -> int:
        return self.gram.size

    @cached_property
    def members(self) -> tuple[IntArray, ...]:
        """The variables of each group."""
        return tuple((self.group == k).nonzero()[0] for k in range(len(self.sums)))

    @cached_property
    def hard_margin(self) -> bool:
        return bool(np.isinf(self.upper - self.lower).any())

    @cached_property
    def margin_signs(self) -> FloatArray | None:
        """The sign y_t of each variable if the primal asks for y_t·f_t ≥ |p_t| > 0, and otherwise None."""
        signs = -np.sign(self.p)
        near_bound = np.where(signs > 0, self.lower, self.upper)
        asks_for_margins = signs.all() and not near_bound.any() and not self.sums.any()
        return signs if asks_for_margins else None

    def indicators(self, variables: IntArray | slice = slice(None)) -> FloatArray:
        """Return a row for each group, with 1 for those of the variables that are in it."""
        return np.asarray(self.group[variables] == np.arange(len(self.sums))[:, None], dtype=np.float64)

    def group_sums(self, beta: FloatArray) -> FloatArray:
        return np.array([beta[members].sum() for members in self.members])

    def spread(self, multipliers: FloatArray) -> FloatArray:
        """Give each variable its group's multiplier."""
        return multipliers[self.group] if len(self.sums) else np.zeros(self.size)


@dataclass(frozen=True, eq=False)
class GeneralQP:
    """Minimise ½ xᵀPx + qᵀx subject to Ax = b and lower ≤ x ≤ upper, where bounds may be infinite."""

    P: Matrix
    q: FloatArray
    A: Matrix
    b: FloatArray
    lower: FloatArray
    upper: FloatArray

    @property
    def size(self) -> int:
        return len(self.q)
