"""Training rows with their kernel matrix, which several problems can share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmopt.problems.validation import check_matrix
from svmopt_solvers.arrays import IntArray, Matrix
from svmopt_solvers.gram.build import kernel_matrix
from svmopt_solvers.gram.kernels import KernelLike, as_kernel
from svmopt_solvers.gram.matrix import KernelMatrix
from svmopt_solvers.gram.stored import StoredMatrix


@dataclass(frozen=True)
class Sample:
    """Some rows of a prepared kernel matrix. A problem takes one in place of X and its kernel.

    Class pairs, folds and transductive starts then check and prepare their data once.
    """

    matrix: KernelMatrix
    rows: IntArray

    @classmethod
    def of(cls, X: Any, kernel: KernelLike = None, centre: bool = True) -> "Sample":
        """Prepare X. `centre` must be False if the problem changes with the origin of a linear kernel."""
        if isinstance(X, Sample):
            return X
        matrix = kernel_matrix(as_kernel(kernel), check_matrix(X), centre)
        return cls(matrix, np.arange(matrix.size))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def X(self) -> Matrix:
        """The rows as the caller gave them. For a precomputed kernel they keep all their columns."""
        whole = len(self) == self.matrix.size and np.array_equal(self.rows, np.arange(len(self)))
        return self.matrix.X if whole else self.matrix.X[self.rows]

    def take(self, rows: IntArray) -> "Sample":
        return Sample(self.matrix, self.rows[rows])

    def stored(self) -> "Sample":
        """Compute the whole matrix and keep it, which pays for many solves with a costly kernel."""
        return (
            self if isinstance(self.matrix, StoredMatrix) else Sample(StoredMatrix.of(self.matrix), self.rows)
        )
