"""Newton's method for the smooth losses: squared, Huber's and logistic."""

from svmopt_solvers.methods.newton.method import newton

__all__ = ["newton"]
