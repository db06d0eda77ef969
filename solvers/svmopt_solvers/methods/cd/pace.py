"""How long `cd` sweeps between two looks at all the variables, and how boldly it shrinks."""

from math import inf

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints

_FALL = 0.05
"""The active variables' gap falls to this share of the whole gap before the next look."""
_FIRST_EPOCHS = 3
_EPOCHS_BETWEEN_LOOKS = 10
_LEAST_VISITS = 20_000
_ENTRIES_BETWEEN_LOOKS = 3e7


class Pace:
    def __init__(self, form: StandardForm, hints: Hints) -> None:
        self._hints, self._size = hints, form.size
        self._most_visits = int(_ENTRIES_BETWEEN_LOOKS / (20 + form.gram.factor.size / form.size))
        self._gap = self._active_gap = inf
        self._objective = self._correction = 1.0
        self.epochs = 0
        self.caution = 1.0
        """Widens the band of resting variables that stay active."""

    @property
    def _allowed_epochs(self) -> int:
        usual = max(_EPOCHS_BETWEEN_LOOKS, _LEAST_VISITS // self._size) if self.epochs else _FIRST_EPOCHS
        return 1 if self._hints.every_step else min(usual, self._hints.max_iter - self.epochs)

    @property
    def allowed_visits(self) -> int:
        return min(self._allowed_epochs * self._size, self._most_visits)

    @property
    def goal(self) -> float:
        """The gap at which the sweeps pause. Near the end it is just enough for the tolerance."""
        if self.epochs == 0 or self._gap == 0:
            return 0.0
        lag = min(max(self._active_gap / self._gap, 0.7), 1.3)
        enough = 0.9 * lag * self._hints.tol * self._objective / self._correction
        return max(_FALL * self._gap, min(enough, 0.7 * self._gap))

    @property
    def estimate(self) -> float:
        return self._correction * self._gap / self._objective

    def record_look(self, visits: int, active_gap: float, gap: float, objective: float) -> None:
        self.epochs += min(max(round(visits / self._size), 1), self._allowed_epochs)
        # Without the variables that a group sum needs, λ runs off and undoes the progress. Then shrink less.
        misjudged = gap > 10 * active_gap and gap > self._gap
        self.caution = min(10 * self.caution, 1e12) if misjudged else max(0.8 * self.caution, 1.0)
        self._active_gap, self._gap, self._objective = active_gap, gap, abs(objective) or 1e-100

    def record_certificate(self, error: float) -> None:
        """Learn by how much our own gap was too hopeful."""
        if self._gap:
            found = error * self._objective / self._gap
            self._correction = min(max(found, 1.0), 10 * self._correction, 1e12)
