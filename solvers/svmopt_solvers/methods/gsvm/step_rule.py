"""The steps ρ for which the iteration of `fixed_point.py` converges, and its rate θ."""

from dataclasses import dataclass
from math import inf, sqrt
from numbers import Real

from svmopt_solvers.methods.gsvm.tuning import TUNING
from svmopt_solvers.runtime.errors import InputError


@dataclass(frozen=True)
class StepRule:
    """A step ρ that the theory allows for an operator with these constants."""

    L: float
    alpha: float
    rho: float
    gradient: bool = False
    momentum: bool = False

    @classmethod
    def of(
        cls, L: float, alpha: float, rho: float | None = None, gradient: bool = False, momentum: bool = False
    ) -> "StepRule":
        """Check the constants and the step. Without a step, take the one that contracts most."""
        if not (isinstance(L, Real) and 0 < L < inf):
            raise InputError(f"L must be a positive number, not {L!r}")
        if not (isinstance(alpha, Real) and 0 <= alpha <= L):
            raise InputError(f"alpha must be between 0 and L = {L:g}, not {alpha!r}")
        if momentum and not gradient:
            raise InputError("momentum converges only for an operator that is a gradient (gradient=True)")
        if alpha == 0 and not gradient:
            raise InputError(
                "with alpha = 0 the range 0 < rho < 2·alpha/L² is empty: the operator must be strongly "
                "monotone, or a gradient (gradient=True)"
            )
        if rho is None:
            rho = (
                1 / L
                if momentum
                else min(2 / (L + alpha), TUNING.longest_step / L)
                if gradient
                else alpha / L / L
            )
        rule = cls(L, alpha, rho, gradient, momentum)
        limit = rule.step_range[1]
        if not (isinstance(rho, Real) and rho > 0 and (rho < limit or (momentum and rho == limit))):
            bound = "≤ 1/L" if momentum else "< 2/L" if gradient else "< 2·alpha/L²"
            raise InputError(f"the step rho = {rho!r} is outside the range 0 < rho {bound} = {limit:g}")
        return rule

    @property
    def step_range(self) -> tuple[float, float]:
        if self.momentum:
            return 0.0, 1 / self.L
        return 0.0, 2 / self.L if self.gradient else 2 * self.alpha / self.L / self.L

    @property
    def theta(self) -> float:
        """The factor by which a plain step shrinks the distance between any two points."""
        if self.gradient:
            return max(abs(1 - self.rho * self.alpha), abs(1 - self.rho * self.L))
        return sqrt(max(1 - 2 * self.rho * self.alpha + (self.rho * self.L) ** 2, 0.0))
