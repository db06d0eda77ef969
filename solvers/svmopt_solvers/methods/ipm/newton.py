"""What the interior-point loop asks of a problem: its residuals, and solves with its Newton matrix."""

from typing import Protocol

from svmopt_solvers.arrays import FloatArray


class NewtonSystem(Protocol):
    """The smooth part of: minimise ½xᵀPx + qᵀx subject to Ax = b, with multipliers y.

    The bounds reach it only as a positive diagonal D, in

        (P + D)·dx + Aᵀdy = top
               A·dx       = bottom
    """

    correctors: int
    """How many of Gondzio's correctors pay: more where a solve is cheap beside a factorisation."""

    def residuals(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return Px + q + Aᵀy and b − Ax."""

    def allows_separate_steps(self, dy: FloatArray, gap: float) -> bool:
        """Whether x and the multipliers may take steps of different lengths, as in a linear program."""

    def factor(self, D: FloatArray) -> None:
        """Prepare to solve with this diagonal. Where it is infinite, dx is 0."""

    def solve(self, top: FloatArray, bottom: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return dx and dy."""
