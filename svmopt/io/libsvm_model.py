"""A model in LIBSVM's layout, which scikit-learn's SVMs share."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from svmopt.estimators.probability import coupled
from svmopt.io.preparation import select_columns
from svmopt.problems.validation import check_matrix
from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.errors import InputError
from svmopt_solvers.gram.expansion import Expansion
from svmopt_solvers.gram.kernels import Kernel, Precomputed

CLASSIFIERS = ("c_svc", "nu_svc")
SVM_TYPES = (*CLASSIFIERS, "one_class", "epsilon_svr", "nu_svr")


@dataclass(frozen=True, eq=False, repr=False)
class LibsvmModel:
    """Support vectors grouped by class, each with a coefficient against every other class.

    For the pair i < j, class i uses column j − 1 of ``coefficients``, class j uses column i, and a positive
    value votes for i. A regression or one-class model has one column and no labels.
    """

    svm_type: str
    kernel: Kernel
    vectors: Any
    """CSR. Its first column is the index ``first_index``. A precomputed kernel's hold only 0:serial."""
    coefficients: FloatArray
    rho: FloatArray
    """The negated biases, one for each pair."""
    labels: NDArray[Any] | None = None
    class_sizes: IntArray | None = None
    sigmoids: tuple[FloatArray, FloatArray] | None = None
    """Platt's A and B for each pair."""
    first_index: int = 1

    @property
    def classes_(self) -> NDArray[Any] | None:
        """The labels, in the order of the columns of ``predict_proba``."""
        return self.labels

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [] if self.labels is None else list(combinations(range(len(self.labels)), 2))

    def members(self, k: int) -> IntArray:
        """The positions of class k's support vectors."""
        assert self.class_sizes is not None
        return np.arange(self.class_sizes[:k].sum(), self.class_sizes[: k + 1].sum())

    @property
    def serial(self) -> IntArray | None:
        """With a precomputed kernel, each support vector's column among the kernel values, from 0."""
        if not isinstance(self.kernel, Precomputed):
            return None
        return np.asarray(self.vectors[:, 0].toarray().ravel() - 1, dtype=np.intp)

    @property
    def width(self) -> int:
        """The number of columns that the support vectors reach."""
        return int(self.vectors.shape[1] if self.serial is None else self.serial.max(initial=0) + 1)

    def aligned(self, X: Any) -> tuple[Any, Any]:
        """X and the support vectors in the same columns. The file has no width; what a row lacks is zero."""
        X = check_matrix(X)
        if self.serial is not None:
            if X.shape[1] < self.width:
                raise InputError(f"this precomputed kernel needs {self.width} columns, not {X.shape[1]}")
            return X, self.vectors
        X = sparse.csr_matrix(X)
        used = np.unique(np.concatenate([X.indices, self.vectors.indices, [0]]))
        return sparse.csr_array(select_columns(X, used)), sparse.csr_array(select_columns(self.vectors, used))

    def decision_function(self, X: Any) -> FloatArray:
        """LIBSVM's decision values: a column for each pair of classes, or a vector if there is one."""
        X, vectors = self.aligned(X)

        def sums(rows: IntArray) -> FloatArray:
            support = rows if self.serial is None else self.serial[rows]
            return Expansion(self.kernel, support, vectors[rows], self.coefficients[rows])(X)

        if self.labels is None:
            return np.asarray(sums(np.arange(vectors.shape[0]))[:, 0] - self.rho[0])
        by_class = [sums(self.members(k)) for k in range(len(self.labels))]
        values = (
            np.column_stack([by_class[i][:, j - 1] + by_class[j][:, i] for i, j in self.pairs]) - self.rho
        )
        return np.asarray(values[:, 0] if len(self.labels) == 2 else values)

    def predict(self, X: Any) -> NDArray[Any]:
        """What ``svm-predict`` gives: a tie of votes goes to the class that is listed first."""
        values = self.decision_function(X)
        if self.labels is None:
            return np.where(values > 0, 1, -1) if self.svm_type == "one_class" else values
        votes = np.zeros((len(values), len(self.labels)), dtype=np.intp)
        for (i, j), wins in zip(self.pairs, values.reshape(len(values), -1).T > 0, strict=True):
            votes[:, i] += wins
            votes[:, j] += ~wins
        return np.asarray(self.labels[votes.argmax(axis=1)])

    @available_if(lambda model: model.sigmoids is not None)
    def predict_proba(self, X: Any) -> FloatArray:
        """Couple the pairs' sigmoids. As in LIBSVM, the likeliest class may not be ``predict``'s."""
        assert self.sigmoids is not None and self.labels is not None
        A, B = self.sigmoids
        return coupled(expit(-(A * self.decision_function(X).reshape(-1, len(A)) + B)), len(self.labels))

    def __repr__(self) -> str:
        return f"LibsvmModel({self.svm_type}, {self.kernel}, {self.vectors.shape[0]} support vectors)"


def serial_vectors(columns: IntArray) -> Any:
    """A precomputed kernel's support vectors, each its serial number at index 0."""
    return sparse.csr_matrix(columns[:, None] + 1)
