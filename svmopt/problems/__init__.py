"""The formulations. Each takes data, fills in the standard form, and turns a solution into a model."""

from svmopt.problems.classification import CSVC, HardMarginSVC, NuSVC
from svmopt.problems.multiclass import MulticlassHinge
from svmopt.problems.one_class import SVDD, OneClass
from svmopt.problems.regression import EpsilonSVR, NuSVR

__all__ = [
    "CSVC",
    "SVDD",
    "EpsilonSVR",
    "HardMarginSVC",
    "MulticlassHinge",
    "NuSVC",
    "NuSVR",
    "OneClass",
]
