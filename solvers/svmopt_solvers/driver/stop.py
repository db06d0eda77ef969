"""When a certified point is good enough.

A point's `error` is its certified relative gap, (P − D) / max(|P|, |D|), which is never less than rounding
could hide. Its `distance` is that ratio as summed, and its `resolution` what rounding leaves of that sum
at the optimum. Its gain is P at the best constant model, less D (`certificate/gain.py`).
"""

from collections.abc import Callable

from svmopt_solvers.forms.results import Point

_AMPLE_SHARE = 0.25
"""A model that accounts for this share of the objective is judged by the relative gap alone."""

EXACT = 1e-13
"""A point that meets the rule at this tolerance needs no polish."""


class StopRule:
    """The gap must be within `tol` of the objective, which is what `optimal` means.

    That says little where most of the objective is a constant: at a tiny C, with wild targets or conflicting
    rows, or for one class under a wide kernel. Given a `gain`, the gap must also be within `tol` of what the
    model has gained, or else be down to float64's rounding.
    """

    def __init__(self, tol: float, gain: Callable[[Point], float] | None) -> None:
        self.tol, self._gain = tol, gain

    def target(self, point: Point, tol: float | None = None) -> float:
        """Return the `distance` at which to stop, given a point that is within `tol`."""
        tol = tol or self.tol
        share = self._share(point) if point.resolution < point.distance <= tol else 1.0
        return tol if share >= _AMPLE_SHARE else max(tol * share, point.resolution)

    def is_exact(self, point: Point) -> bool:
        return point.error <= self.tol and point.distance <= self.target(point, EXACT)

    def is_hidden_by_rounding(self, point: Point) -> bool:
        """Whether the model has a real gain, of which the gap cannot resolve the share `tol`."""
        if point.error > self.tol or point.resolution < max(point.distance, EXACT):
            return False
        share = self._share(point)
        is_real, is_small = share > point.resolution, share < _AMPLE_SHARE
        return is_real and is_small and self.tol * share < point.resolution

    def _share(self, point: Point) -> float:
        objective = max(abs(point.certificate.primal), abs(point.certificate.dual))
        return self._gain(point) / objective if self._gain and objective else 1.0
