"""The transductive SVM: the problem, its two local searches, and where they start."""

from svmopt.problems.transductive.problem import Transductive

__all__ = ["Transductive"]
