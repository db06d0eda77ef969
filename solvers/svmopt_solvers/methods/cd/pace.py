"""How long `cd` sweeps between two full passes, and how boldly it shrinks."""

from math import inf

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints
from svmopt_solvers.methods.cd.tuning import Tuning


class Pace:
    def __init__(self, form: StandardForm, hints: Hints, tuning: Tuning) -> None:
        self._hints, self._size, self._tuning = hints, form.size, tuning
        # A visit's overhead is that of 20 entries.
        self._most_visits = max(int(tuning.most_entries / (20 + form.gram.features.entries / form.size)), 1)
        self._gap = self._kept_gap = inf
        self._objective = self._correction = 1.0
        self.epochs = 0
        self.caution = 1.0
        """Widens the band of resting variables that shrinking keeps."""

    @property
    def _allowed_epochs(self) -> int:
        tuning = self._tuning
        usual = max(tuning.most_epochs, tuning.least_visits // self._size)
        return max(min(usual if self.epochs else tuning.first_epochs, self._hints.max_iter - self.epochs), 1)

    @property
    def allowed_visits(self) -> int:
        return min(self._allowed_epochs * self._size, self._most_visits)

    @property
    def goal(self) -> float:
        """The kept variables' gap at which the sweeps pause. Near the end it is just enough for `tol`."""
        if self.epochs == 0 or self._gap == 0:
            return 0.0
        lag = min(max(self._kept_gap / self._gap, 0.7), 1.3)  # How the two gaps compared last time.
        enough = 0.9 * lag * self._hints.tol * self._objective / self._correction
        return min(
            max(self._tuning.gap_reduction * self._gap, enough), self._tuning.least_gap_reduction * self._gap
        )

    @property
    def estimate(self) -> float:
        return self._correction * self._gap / self._objective

    def epochs_after(self, visits: int) -> int:
        """Count the epochs so far, given the visits since the last full pass."""
        return self.epochs + min(max(round(visits / self._size), 1), self._allowed_epochs)

    def record_full_pass(self, visits: int, kept_gap: float, gap: float, objective: float) -> None:
        self.epochs = self.epochs_after(visits)
        # Without the variables that a group sum needs, λ runs off and undoes the progress. Then shrink less.
        misjudged = gap > 10 * kept_gap and gap > self._gap
        factor = self._tuning.caution_growth if misjudged else self._tuning.caution_decay
        self.caution = min(max(factor * self.caution, 1.0), 1e12)
        self._kept_gap, self._gap, self._objective = kept_gap, gap, abs(objective) or 1e-100

    def record_certificate(self, error: float) -> None:
        """Learn by how much the estimate was too hopeful."""
        if self._gap:
            found = error * self._objective / self._gap
            self._correction = min(max(found, 1.0), 10 * self._correction, 1e12)
