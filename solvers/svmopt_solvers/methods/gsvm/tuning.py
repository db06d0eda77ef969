"""The settings of `gsvm` and of `solve_variational_inequality`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # The step.
    longest_step: float = 1.9
    """The most that ρL is by default. Nearer 2, the stiffest direction oscillates and hardly shrinks."""
    runaway: float = 1e100
    """A longer move ends the run: an indefinite G with an infinite bound has no lowest point."""

    # The constants L and α.
    exact_size: int = 1500
    """Up to this many variables the whole spectrum can be computed. Beyond it, α is bounded by 0."""
    least_lanczos_steps: int = 8
    most_lanczos_steps: int = 30
    lanczos_accuracy: float = 1e-3
    """Between these numbers of steps, Lanczos's method stops once L is known to this relative error."""
    lanczos_safety: float = 1.01
    """Its estimate of L is multiplied by this."""

    # The observed rate.
    measurable_move: float = 1e-7
    """Moves below this fraction of ‖x‖ hold too much rounding to measure a rate by."""
    rate_slack: float = 1e-3
    """The rate may exceed θ by this much before a user's constants are doubted."""

    # Costs.
    stored_rows: int = 5000
    """A nonlinear kernel's matrix is stored for up to this many rows."""
    seconds_between_yields: float = 0.02
    most_steps_between_yields: int = 25
    """Each yield costs one more product, for the estimate of the gap. The seconds are predicted ones."""


TUNING = Tuning()
