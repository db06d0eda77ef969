"""How it is known that a kernel matrix is positive semidefinite, which every certificate assumes."""

from collections.abc import Iterable
from enum import StrEnum


class Convexity(StrEnum):
    """From the strongest grounds to the weakest."""

    BY_CONSTRUCTION = "by construction"
    FACTORISED = "whole matrix factorised"
    LANCZOS = "Lanczos on the whole matrix (evidence, not proof)"
    SAMPLED = "a sample and the support vectors checked (evidence, not proof)"
    NOT_RECORDED = "not recorded"
    NOT_CONVEX = "not convex"

    @classmethod
    def weakest(cls, grounds: Iterable[str]) -> "Convexity":
        """Return what is known of a sum of problems."""
        return max(map(cls, grounds), key=list(cls).index)
