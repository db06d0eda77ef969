"""Kernels, which `+` and `*` combine. A problem also takes any function of two arrays of rows."""

from svmopt_solvers.gram.kernels import (
    RBF,
    ChiSquared,
    Kernel,
    Laplacian,
    Linear,
    Polynomial,
    Precomputed,
    Product,
    Sigmoid,
    Sum,
)

__all__ = [
    "RBF",
    "ChiSquared",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Product",
    "Sigmoid",
    "Sum",
]
