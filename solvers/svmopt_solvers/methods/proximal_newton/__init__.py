"""Proximal Newton on working sets, for the squared hinge under a pure L1 penalty."""

from svmopt_solvers.methods.proximal_newton.method import proximal_newton

__all__ = ["proximal_newton"]
