"""The cutting-plane method's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    toward_master: float = 0.1
    """The next cut is taken this share of the way from the best point to the master's w."""
    line_search_trials: int = 12
    line_search_share: float = 0.25
    """The line search ends after so many trials, or once this share of its gain bounds what is left."""
    cap_growth: float = 10.0
    """The caps on the constraints' β are multiplied by this when they prove too low."""
    bundle_bytes: int = 2**28
    bundle_size: tuple[int, int] = (16, 200)
    """The bundle holds as many cuts as fit in this memory, within these limits."""
    idle_iterations: int = 20
    """A cut that has had no weight for so long gives up its place."""
    master_entries: int = 6
    """The most cuts that enter in one master problem. Any feasible μ gives a true bound, so a longer search
    is left for the next iteration to go on with."""


TUNING = Tuning()
