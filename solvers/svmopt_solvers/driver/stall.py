"""Telling slow progress from none."""

from math import inf

from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Iterate

_PROGRESS = 0.98
_MOST_MISSES = 8


class StallWatch:
    """A run has stalled when doubling its length has improved nothing by 2%.

    The watch looks up after `patience` iterates, and again each time their number doubles. A falling
    estimate of the gap is taken on trust, since it ends in a certificate anyway. Otherwise the iterate is
    certified, and the best gap or the narrowest interval [D, P] so far must have shrunk. No clock is
    involved, so the same input stalls at the same place.

    Once the gap is within `tol`, further digits must come quickly: it must halve every few certificates.
    """

    def __init__(self, patience: int, tol: float) -> None:
        self._yields = 0
        self._next_look = patience // 2
        self._patience, self._tol = patience, tol
        self._halved_at, self._misses = inf, 0
        self._estimate = self._estimate_before = inf
        self._error = self._distance = self._primal = inf
        self._dual = -inf
        self._before: tuple[float, float, float, float] | None = None

    def is_checkpoint(self, iterate: Iterate) -> bool:
        """Count this iterate, and say whether it must be certified to judge the progress."""
        self._yields += 1
        if iterate.estimate is not None:
            self._estimate = min(self._estimate, iterate.estimate)
        if self._yields < self._next_look:
            return False
        is_first_look = self._next_look < self._patience
        self._next_look *= 2
        is_falling = self._estimate < _PROGRESS * (1.0 if is_first_look else self._estimate_before)
        self._estimate_before = self._estimate
        return not is_falling

    def has_stalled(self, point: Point, is_checkpoint: bool) -> bool:
        self._error = min(self._error, point.error)
        self._primal = min(self._primal, point.certificate.primal)
        self._dual = max(self._dual, point.certificate.dual)
        self._distance = min(self._distance, point.distance)
        self._estimate = max(self._estimate, self._distance)  # An estimate below the truth earns no trust.
        if self._error <= self._tol:
            self._misses += 1
            if point.distance <= self._halved_at / 2:
                self._halved_at, self._misses = point.distance, 0
            if self._misses >= _MOST_MISSES:
                return True
        if not is_checkpoint:
            return False
        before, self._before = self._before, (self._error, self._distance, self._primal, self._dual)
        if before is None:
            return False
        error, distance, primal, dual = before
        if self._distance < _PROGRESS * distance:
            return False
        if self._primal == inf:  # A hard margin with no feasible model yet: only D can move.
            return self._dual - dual <= (1 - _PROGRESS) * abs(dual)
        narrower = abs(self._primal - self._dual) < _PROGRESS * abs(primal - dual)
        return not (narrower or self._error < _PROGRESS * error)
