"""Kernel functions. Calling one on two sets of rows gives its definition in plain NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from svmopt_solvers.runtime.arrays import FloatArray, Matrix, dense, squared_norms
from svmopt_solvers.runtime.errors import InputError

_UNDERFLOW = -700  # Below this, exp is 0 for our purposes, and many times slower.
_FEW_ROWS, _FEW_ENTRIES = 4, 2**17


class Kernel(ABC):
    @abstractmethod
    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        """Return K(a, b) for every row a of A and b of B."""

    def diagonal(self, X: Matrix) -> FloatArray:
        """Return K(x, x) for every row."""
        pieces = (X[start : start + 64] for start in range(0, X.shape[0], 64))
        return np.concatenate([np.diagonal(self(piece, piece)) for piece in pieces])

    @property
    def known_semidefinite(self) -> bool:
        """Whether theory promises a positive semidefinite matrix. Other kernels are checked."""
        return False


class DotProductKernel(Kernel):
    """A kernel that is a function of ⟨x, z⟩."""

    @abstractmethod
    def of(self, dots: FloatArray) -> FloatArray: ...

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        return self.of(dense(A @ B.T))

    def diagonal(self, X: Matrix) -> FloatArray:
        return self.of(squared_norms(X))


@dataclass(frozen=True)
class Linear(DotProductKernel):
    """K(x, z) = ⟨x, z⟩."""

    def of(self, dots: FloatArray) -> FloatArray:
        return dots

    @property
    def known_semidefinite(self) -> bool:
        return True


@dataclass(frozen=True)
class Polynomial(DotProductKernel):
    """K(x, z) = (γ⟨x, z⟩ + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        _keep_as_floats(self)
        if self.degree != int(self.degree):
            raise InputError(f"degree must be a whole number, not {self.degree!r}")
        vars(self)["degree"] = int(self.degree)

    def of(self, dots: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):  # Overflow is refused, with its cause, where K is built.
            return (self.gamma * dots + self.coef0) ** self.degree

    @property
    def known_semidefinite(self) -> bool:
        return self.coef0 >= 0


@dataclass(frozen=True)
class Sigmoid(DotProductKernel):
    """K(x, z) = tanh(γ⟨x, z⟩ + coef0), which is seldom positive semidefinite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        _keep_as_floats(self)

    def of(self, dots: FloatArray) -> FloatArray:
        return np.tanh(self.gamma * dots + self.coef0)


@dataclass(frozen=True)
class RBF(Kernel):
    """K(x, z) = exp(−γ‖x − z‖²)."""

    gamma: float = 1.0

    def __post_init__(self) -> None:
        _keep_as_floats(self)

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        exponents = -self.gamma * _squared_distances(A, B)
        return np.asarray(np.exp(exponents, out=np.zeros_like(exponents), where=exponents > _UNDERFLOW))

    def diagonal(self, X: Matrix) -> FloatArray:
        return np.ones(X.shape[0])

    @property
    def known_semidefinite(self) -> bool:
        return True


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The data are kernel values: n × n to train, and one column per training row to predict."""

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        raise InputError("a precomputed kernel has no formula: pass its values as the data")


@dataclass(frozen=True)
class Function(Kernel):
    """A user's function of two sets of rows."""

    function: Callable[[Any, Any], Any]

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        values = np.asarray(dense(self.function(A, B)), dtype=np.float64)
        if values.shape != (A.shape[0], B.shape[0]):
            raise InputError(
                f"the kernel function must return one value per pair of rows: for {A.shape[0]} and "
                f"{B.shape[0]} rows it returned the shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise InputError("the kernel function returned NaN or infinity")
        return values


KernelLike = Kernel | Callable[[Any, Any], Any] | None


def as_kernel(kernel: KernelLike) -> Kernel:
    if kernel is None:
        return Linear()
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Function(kernel)
    raise InputError(
        f"kernel must be a kernel such as kernels.RBF(gamma=0.5), or a function of two arrays, not {kernel!r}"
    )


def _squared_distances(A: Matrix, B: Matrix) -> FloatArray:
    """Return ‖a − b‖² from the differences themselves, which lose nothing to an offset."""
    if sparse.issparse(A) and sparse.issparse(B) and (A.shape[0] + B.shape[0]) * B.shape[1] > _FEW_ENTRIES:
        if A.shape[0] <= _FEW_ROWS:
            differences = (B - A[np.full(B.shape[0], i)] for i in range(A.shape[0]))
            return np.array([each.power(2) @ np.ones(B.shape[1]) for each in differences]).reshape(
                -1, B.shape[0]
            )
        used = np.union1d(A.tocsr().indices, B.tocsr().indices)
        A, B = A[:, used], B[:, used]
    if A.shape[0] <= _FEW_ROWS and B.shape[0] * B.shape[1] <= _FEW_ENTRIES:  # Spares a slow import.
        apart = dense(A)[:, None] - dense(B)
        return np.asarray(np.einsum("ijk,ijk->ij", apart, apart, dtype=np.float64))
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(dense(A), dense(B), "sqeuclidean"))


def _keep_as_floats(kernel: Kernel) -> None:
    """Check a kernel's parameters. A float32 γ would round the whole kernel to float32."""
    for name, value in vars(kernel).items():
        if not isinstance(value, Real) or not isfinite(value):
            raise InputError(f"{name} must be a finite number, not {value!r}")
        if name != "coef0" and value < 0:
            raise InputError(f"{name} must not be negative, but is {value!r}")
        vars(kernel)[name] = float(value)
