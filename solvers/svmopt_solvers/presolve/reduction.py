"""What a reduction is: a form for the solver in place of the given one, and the way back."""

from typing import Any, Self

from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Iterate, WarmStart


class Reduction:
    """A solver works on `reduced`, and its restored iterates are certified on `form`.

    So a reduction needs no proof of its own: a wrong one can cost time, but never gives a false certificate.
    This base class changes nothing.
    """

    is_refuted = False
    """The reduction rests on a guess, and a certified point has shown the guess to be wrong."""

    def __init__(self, form: Any, reduced: Any) -> None:
        self.form, self.reduced = form, reduced

    @classmethod
    def apply(cls, form: Any) -> Self | None:
        """Reduce the form, or return None if there is nothing to gain."""
        return cls(form, form)

    def restore(self, iterate: Iterate) -> Iterate:
        """Turn an iterate of the reduced form into one of the given form."""
        return iterate

    def reduce_start(self, start: WarmStart) -> WarmStart:
        return start

    def reduce_point(self, point: Point) -> Point:
        """Turn a certified point of the given form into feedback for the solver."""
        return point
