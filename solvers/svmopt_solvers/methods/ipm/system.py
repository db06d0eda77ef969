"""What Mehrotra's method asks of a problem: its residuals, and solves with its Newton matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray


class NewtonSystem(ABC):
    """The smooth part of: minimise ½xᵀPx + qᵀx subject to Ax = b, with multipliers y.

    The bounds reach it only as a positive diagonal D, in

        (P + D)·dx + Aᵀdy = top
               A·dx       = bottom
    """

    correctors = TUNING.correctors
    """How many of Gondzio's correctors pay: fewer where a solve costs about what a factorisation does."""
    solve: Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]
    """Takes top and bottom, and returns dx and dy."""

    @abstractmethod
    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return Px + q + Aᵀy and b − Ax."""

    @abstractmethod
    def factor(self, D: FloatArray) -> None:
        """Set `solve` for this diagonal. Where it is infinite, dx is 0."""

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        """Whether x and the multipliers may take steps of different lengths, as in a linear program."""
        return False


class StandardSystem(NewtonSystem):
    """A standard form's system. It may keep `rank` entries of w as variables: then y = (those, λ).

    P is G + diag(d), so the gradient that `residuals` returns includes dβ.
    """

    rank: int
    step_flops: float
    """The predicted cost of a step."""

    @abstractmethod
    def product(self, x: FloatArray) -> FloatArray:
        """Return Gx, or the part of it that the kept entries of w leave."""

    @abstractmethod
    def weights(self, x: FloatArray, y: FloatArray) -> FloatArray | None:
        """Return a linear kernel's w, where that is known better than as Σβφ."""

    @abstractmethod
    def quadratic(self, x: FloatArray, y: FloatArray, g: FloatArray) -> float:
        """Return ‖w‖² + Σdx²."""
