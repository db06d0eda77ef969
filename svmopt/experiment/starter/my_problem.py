"""A formulation of your own: its dual, in the standard form. Every solver and the certificate then apply."""

from typing import Any

import numpy as np

from svmopt import InputError
from svmopt.problems.classification import BinaryProblem


class PinballSVC(BinaryProblem):
    """Minimise ½‖w‖² + C Σ max(u, −τu) with u = 1 − y·f(x). For τ = 0 this is the usual hinge.

    Rows beyond the margin cost something too, so the boundary depends less on the few rows near it.
    The dual is the hinge's, with the box −τC ≤ y·β ≤ C in place of 0 ≤ y·β ≤ C.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        tau: float = 0.1,
        *,
        kernel: Any = None,
        sample_weight: Any = None,
    ) -> None:
        if not (C > 0 and 0 <= tau <= 1):
            raise InputError(f"C must be positive and tau from 0 to 1, not {C} and {tau}")
        super().__init__(X, y, kernel, sample_weight)  # self.y is ±1, and self.weights the rows' weights
        ends = np.outer([-tau, 1], C * self.weights * self.y)
        # Minimise ½βᵀGβ + pᵀβ within the box, with Σβ = 0. That sum's multiplier is the bias.
        self.fill_in(p=-self.y, lower=ends.min(axis=0), upper=ends.max(axis=0), sums=[0.0])
