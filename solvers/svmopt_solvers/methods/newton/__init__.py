"""Newton's method for kernel logistic regression."""

from svmopt_solvers.methods.newton.method import newton

__all__ = ["newton"]
