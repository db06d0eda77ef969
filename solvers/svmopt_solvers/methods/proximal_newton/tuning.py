"""The constants of proximal Newton."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    least_new: int = 50
    """The working set gains at most as many features as w has non-zeros, or this many."""
    accuracy: float = 0.03
    """A step's lasso is solved until its KKT violation is this share of what it was."""
    rounds: int = 10
    """It gets at most this many rounds of sweeps, each followed by an exact solve on its support."""
    sweeps: tuple[int, int] = (4, 300)
    """The fewest and the most sweeps in a round."""
    largest_exact: int = 3000
    """A larger support is left to the sweeps."""
    damping: float = 1e-12
    """The share of its squared length that a column keeps as curvature, when centring leaves none."""
    least_shift: float = 1e-14
    """Of the exact solve's unit diagonal. A larger one would hide nearly equal columns' differences."""
    length_accuracy: float = 1e-2
    """The relative accuracy of the line search."""


TUNING = Tuning()
