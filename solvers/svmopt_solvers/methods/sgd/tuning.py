"""The settings of `sgd`. They decide how fast it converges, and never what it converges to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Steps and means.
    step: float = 8.0
    multiplier_step: float = 3.0
    """The constant factors of η and of η_λ."""
    forgetting: int = 3
    """The means take in the share f/(k + f) of epoch k, so an epoch's weight grows as k^(f − 1)."""
    warm_age: int = 100
    """A warm start counts as this many epochs, so that the first long steps do not undo it."""

    # Work on all of w, which must stay small beside the work on the rows.
    least_visits_per_decay: int = 8
    entries_per_decay: int = 4
    """w decays after these visits, and as many more as read this many entries for each of its own."""
    least_visits_per_mean: int = 4096
    entries_per_mean: int = 8
    """The mean of w and the step sizes are updated after these visits, or after that many entries if more."""

    # Yields and certificates.
    most_entries: float = 1e7
    """The most entries that are read between yields, so that the driver can keep to a time limit."""
    epochs_per_skip: int = 6
    most_skipped: int = 15
    """After epoch k, the next k/`epochs_per_skip` are not yielded, up to `most_skipped`."""
    first_correction: float = 0.1
    """The mean's gap as a share of the noisy iterate's, until a certificate has measured it."""
    first_check: int = 64
    check_growth: int = 4
    """A certificate measures it by this epoch at the latest, and again whenever the run has grown so much."""


TUNING = Tuning()
