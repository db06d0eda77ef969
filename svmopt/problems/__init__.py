"""The formulations. Each takes data, fills in the standard form, and turns a solution into a model."""

from svmopt.problems.classification import CSVC, HardMarginSVC, LeastSquaresSVC, NuSVC, SquaredHingeSVC
from svmopt.problems.general import QP
from svmopt.problems.gsvm import GSVM
from svmopt.problems.logistic import KernelLogistic
from svmopt.problems.multiclass import MulticlassHinge
from svmopt.problems.one_class import SVDD, OneClass
from svmopt.problems.ranking import RankSVM
from svmopt.problems.regression import (
    EpsilonSVR,
    HuberSVR,
    LeastSquaresSVR,
    NuSVR,
    QuantileSVR,
    SquaredEpsilonSVR,
)
from svmopt.problems.transductive import Transductive

__all__ = [
    "CSVC",
    "GSVM",
    "QP",
    "SVDD",
    "EpsilonSVR",
    "HardMarginSVC",
    "HuberSVR",
    "KernelLogistic",
    "LeastSquaresSVC",
    "LeastSquaresSVR",
    "MulticlassHinge",
    "NuSVC",
    "NuSVR",
    "OneClass",
    "QuantileSVR",
    "RankSVM",
    "SquaredEpsilonSVR",
    "SquaredHingeSVC",
    "Transductive",
]
