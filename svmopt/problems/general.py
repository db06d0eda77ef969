"""The general convex quadratic program, of which every support vector machine is a case."""

from collections.abc import Generator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from svmopt.problems.base import ConvexProblem, MismatchError
from svmopt.problems.solution import Solution
from svmopt.problems.validation import check_matrix, check_vector, one_per_row
from svmopt_solvers.certificate.general import GeneralJudge
from svmopt_solvers.driver.settings import Settings
from svmopt_solvers.forms.qp import GeneralQP
from svmopt_solvers.forms.results import Point, Progress, Run, Status
from svmopt_solvers.forms.solver import Iterate, Solver
from svmopt_solvers.runtime.arrays import FloatArray, Matrix
from svmopt_solvers.runtime.errors import InputError
from svmopt_solvers.runtime.forks import cached_property

_ROUNDING = 1e-10
"""P may miss symmetry or semidefiniteness by this share of its diagonal."""


class QP(ConvexProblem):
    """Minimise ½xᵀPx + qᵀx subject to Ax = b and lower ≤ x ≤ upper. The answer is `solution.x`.

    P and A may be dense or sparse, and P is None for a linear program. A bound may be one number for all
    variables, infinite, or None.
    """

    form: GeneralQP

    def __init__(
        self, P: Any, q: Any, A: Any = None, b: Any = None, lower: Any = None, upper: Any = None
    ) -> None:
        q = check_vector(q, np.size(q), "q")
        if len(q) == 0:
            raise InputError("q is empty: a QP needs at least one variable")
        self.form = GeneralQP(
            _checked_hessian(P, len(q)),
            q,
            *_checked_equations(A, b, len(q)),
            _checked_bound(lower, len(q), "lower", -inf),
            _checked_bound(upper, len(q), "upper", inf),
        )
        self._judge = GeneralJudge(self.form)

    def certify(self, iterate: Iterate) -> Point:
        return self._judge(iterate)

    def model(self, point: Point) -> FloatArray:
        return point.beta

    def stepped_by(self, solver: Solver, settings: Settings) -> Generator[Progress, None, Solution]:
        if self._defect is None:
            return (yield from super().stepped_by(solver, settings))
        if reason := solver.mismatch(self.form, self):
            raise MismatchError(self, solver, reason)
        point = replace(self.certify(Iterate()), error=inf, verdict=self._defect)
        point = replace(
            point, certificate=replace(point.certificate, primal=inf, dual=-inf, relative_gap=inf)
        )
        return Solution(*self._defect, point, 0, 0.0, (), solver.name, False, self, self.model)

    def _reviewed(self, run: Run, solver: Solver) -> Run:
        """Say which end of the interval is open, since a gap of infinity does not."""
        missing = [
            "no x was found that satisfies Ax = b to rounding" * (run.certificate.primal == inf),
            "no lower bound was proven, so the objective may be unbounded" * (run.certificate.dual == -inf),
        ]
        return (
            run
            if run.point.verdict
            else replace(run, message="; ".join([run.message, *filter(None, missing)]))
        )

    @cached_property
    def _defect(self) -> tuple[Status, str] | None:
        """What is known before any solver runs, and would mislead some of them."""
        crossed = np.flatnonzero(self.form.lower > self.form.upper)
        if len(crossed):
            return Status.INFEASIBLE, f"the lower bound of variable {crossed[0]} is above its upper bound"
        if not _is_semidefinite(self.form.P):
            return Status.NOT_CONVEX, "P is not positive semidefinite"
        return None


def _checked_hessian(P: Any, size: int) -> Matrix:
    if P is None:
        return sparse.csr_array((size, size))
    P = check_matrix(P, "P")
    if P.shape != (size, size):
        raise InputError(f"P must be {size} × {size} to match q, but its shape is {P.shape}")
    asymmetry = abs(P - P.T)
    if asymmetry.max() > _ROUNDING * abs(P).max():
        i, j = np.unravel_index(asymmetry.argmax(), P.shape)
        raise InputError(
            f"P is not symmetric: P[{i}, {j}] is {P[i, j]:g} and P[{j}, {i}] is {P[j, i]:g}. "
            "Give both triangles"
        )
    return (P + P.T) / 2


def _checked_equations(A: Any, b: Any, size: int) -> tuple[Matrix, FloatArray]:
    has_rows = A is not None and 0 not in np.shape(A)[:1]
    if not has_rows and (b is None or np.size(b) == 0):
        return np.zeros((0, size)), np.zeros(0)
    if not has_rows or b is None:
        raise InputError("A and b must be given together")
    A = check_matrix(np.atleast_2d(A) if np.ndim(A) == 1 else A, "A")
    if A.shape[1] != size:
        raise InputError(f"A must have {size} columns to match q, but its shape is {A.shape}")
    return A, check_vector(np.atleast_1d(b), A.shape[0], "b")


def _checked_bound(bound: Any, size: int, name: str, absent: float) -> FloatArray:
    given = one_per_row(np.full(size, bound) if np.ndim(bound) == 0 else bound, size, name)
    is_absent = (given == absent) | np.equal(given, np.array(None))
    return np.where(is_absent, absent, check_vector(np.where(is_absent, 0, given), size, name))


def _is_semidefinite(P: Matrix) -> bool:
    """Scale P to a unit diagonal, so that units play no part, and see whether every pivot is positive."""
    diagonal = P.diagonal()
    if diagonal.min() < 0 or (abs(P) @ np.ones(len(diagonal)))[diagonal == 0].any():
        return False
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    try:
        if not sparse.issparse(P):
            np.linalg.cholesky(P * scale * scale[:, None] + _ROUNDING * np.eye(len(scale)))
            return True
        scaled = P * scale * scale[:, None] + _ROUNDING * sparse.eye_array(len(scale))
        factors = splu(scaled.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except (np.linalg.LinAlgError, RuntimeError):
        return False
    return bool(factors.U.diagonal().min() > 0 and np.array_equal(factors.perm_r, factors.perm_c))
