"""The options that formulations share: no bias, an L1 penalty, and linear constraints on w."""

from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from svmopt.problems.validation import check_matrix, check_positive, check_vector
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.gram.further import with_further_variables
from svmopt_solvers.gram.kernels import Kernel, Linear
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.gram.pairs import PairGram
from svmopt_solvers.runtime.arrays import FloatArray, Matrix, squared_norms
from svmopt_solvers.runtime.errors import InputError


class WeightOptions(TypedDict, total=False):
    """What a formulation takes as `**options` and passes on. Both need a linear kernel."""

    l1: float
    """Adds l1·‖w‖₁ to the objective."""
    constraints: tuple[Any, Any] | None
    """(A, h), which asks for Aw ≥ h."""


class Options(WeightOptions, total=False):
    bias: bool
    """False fixes b at 0."""


DEFAULT_OPTIONS: Options = {"bias": True, "l1": 0.0, "constraints": None}


def check_options(kernel: Kernel, bias: Any = True, l1: Any = 0.0, constraints: Any = None) -> None:
    """Refuse what can be refused without a look at the data."""
    if not isinstance(bias, bool | np.bool_):
        raise InputError(f"bias must be True or False, not {bias!r}")
    if not (constraints is None or (isinstance(constraints, tuple | list) and len(constraints) == 2)):
        raise InputError("constraints must be a pair (A, h), which asks for Aw ≥ h")
    has_l1 = check_positive("l1", l1, zero=True) > 0
    if (has_l1 or constraints is not None) and not isinstance(kernel, Linear):
        name = "l1" if has_l1 else "constraints"
        raise InputError(
            f"{name} acts on the weights of the features, so it needs a linear kernel, not {kernel}"
        )


@dataclass(frozen=True)
class WeightTerms:
    """l1·‖w‖₁ and Aw ≥ h. In the dual they are further variables, which are in no group:

    one for each row a of A, with φ = a, p = −h and β ≥ 0, and then
    one for each feature j, with φ = e_j, p = 0 and |β| ≤ l1.
    """

    l1: float
    A: Matrix
    h: FloatArray

    @classmethod
    def of(cls, l1: float, constraints: tuple[Any, Any] | None, features: int) -> "WeightTerms | None":
        """A may be one row, and h one number for all rows. There are no terms if neither option is used."""
        if constraints is None:
            return cls(float(l1), np.empty((0, features)), np.empty(0)) if l1 else None
        A, h = constraints
        is_one_row = not sparse.issparse(A) and np.asarray(A, dtype=object).ndim == 1
        A = check_matrix([A] if is_one_row else A, "the constraints' A")
        if A.shape[1] != features:
            raise InputError(f"the constraints' A has {A.shape[1]} columns, but X has {features}")
        h = check_vector(np.full(A.shape[0], h) if np.ndim(h) == 0 else h, A.shape[0], "the constraints' h")
        asks_something = np.flatnonzero((abs(A).sum(axis=1) > 0) | (h > 0))
        terms = cls(float(l1), A[asks_something], h[asks_something])
        return terms if terms.size else None

    @property
    def size(self) -> int:
        return len(self.h) + (self.A.shape[1] if self.l1 else 0)

    def scaled_to(self, lengths: FloatArray) -> "WeightTerms":
        """Make each row of A about as long as a typical φ, or first-order methods would stall.

        The factors are powers of two, so the constraints stay exactly the same.
        """
        if not len(self.h):
            return self
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        factors = 2.0 ** (np.frexp(typical)[1] - np.frexp(np.sqrt(squared_norms(self.A)))[1])
        return replace(self, A=sparse.diags_array(factors) @ self.A, h=factors * self.h)

    def scores(self, w: FloatArray) -> FloatArray:
        """Return ⟨w, φ⟩ for each further variable."""
        return np.concatenate([self.A @ w, w if self.l1 else []])

    def added_to(self, form: StandardForm) -> StandardForm:
        assert isinstance(form.gram, RowGram | PairGram)
        gram = with_further_variables(form.gram, self.A, axes=self.l1 > 0)
        zeros, l1 = np.zeros(len(self.h)), np.full(self.size - len(self.h), self.l1)
        return replace(
            form,
            gram=gram,
            p=np.r_[form.p, -self.h, np.zeros(len(l1))],
            lower=np.r_[form.lower, zeros, -l1],
            upper=np.r_[form.upper, zeros + np.inf, l1],
            group=np.r_[form.group, np.full(self.size, len(form.sums))],
            d=None if form.d is None else np.r_[form.d, np.zeros(self.size)],
        )
