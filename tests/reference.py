"""The reference optima, under the short names that the tests use."""

from svmopt.testing.reference import REFERENCE_ROWS as ROWS
from svmopt.testing.reference import reference_problem, standardised

__all__ = ["ROWS", "reference_problem", "standardised"]
