"""Kernels. A problem also takes any function of two arrays of rows that returns their kernel values."""

from svmopt_solvers.gram.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid

__all__ = ["RBF", "Kernel", "Linear", "Polynomial", "Precomputed", "Sigmoid"]
