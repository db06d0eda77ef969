"""What all estimators share: data in, problems solved, scikit-learn's attributes out."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from svmopt.estimators.inputs import checked_rows, compares_objects, seed_of
from svmopt.estimators.kernel_choice import chosen_kernel
from svmopt.estimators.layout import Functions, as_published, is_in_pairs, packed, unpacked
from svmopt.estimators.parts import Machine, Outcome, Part, combined_certificate, side_by_side
from svmopt.estimators.progress import progress_bar
from svmopt.estimators.starts import start_from_machine
from svmopt.problems.sample import Sample
from svmopt.problems.solution import Solution
from svmopt.problems.validation import check_matrix, check_positive, check_weights, finite_values
from svmopt.solving import find_solver, solve
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.errors import InputError, NoModelError
from svmopt_solvers.forms.results import Progress, Status
from svmopt_solvers.gram.kernels import Function, Precomputed
from svmopt_solvers.runtime.machine import limit_threads

if TYPE_CHECKING:
    from svmopt.estimators.path import Path

_SUCCESSES = (Status.OPTIMAL, Status.LOCALLY_OPTIMAL)

_ROWS_WORTH_A_THREAD = 300
"""Smaller problems spend their time in Python, where threads only hinder each other."""

_FUNCTIONS: WeakKeyDictionary[Any, Functions] = WeakKeyDictionary()
"""Kept outside the estimators, whose own state stays plain data that can be stored and compared."""


class KernelEstimator(BaseEstimator):
    """An estimator over `solve`. A subclass splits its data into parts, and states each part's problem.

    Beside scikit-learn's fitted attributes it has `certificate_`, `status_`, `solver_` and `kernel_`,
    and `certificates_` with one certificate for each problem.
    """

    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    max_iter: int

    # A subclass may leave any of these out of its parameters.
    solver: Any = "auto"
    solver_options: dict[str, Any] | None = None
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None

    _may_centre = True
    """Whether the problem is the same wherever the origin of a linear kernel lies."""
    _path: "Path | None" = None
    """Lent by a search, to share work between fits."""
    _coef: Any = None
    _objects: Any = None

    def _set_parameters(self, given: dict[str, Any]) -> None:
        self.__dict__.update(
            {name: value for name, value in given.items() if name not in ("self", "__class__")}
        )

    def _parts(self, X: Matrix, y: Any, weights: FloatArray) -> Sequence[Part]:
        """Split the training data into problems. By default there is one."""
        rows = np.flatnonzero(weights)
        sample = self._sample(X, weights).take(rows).recentred()
        return [Part(rows, sample, None if y is None else y[rows], weights[rows])]

    def _problem(self, part: Part) -> Any:
        raise NotImplementedError

    def _keep(self, X: Matrix, parts: Sequence[Part], machines: Sequence[Machine]) -> None:
        """Set the attributes that describe the model."""
        self._keep_machines(X, machines, np.zeros(X.shape[0], dtype=np.intp))

    def _learn_from(self, model: Any) -> None:
        """Keep whatever else one problem's model knows."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve, and certify. A row of weight w counts as w equal rows."""
        with self._fitting() as before:
            X = self._training_rows(X)
            parts = self._parts(X, y, check_weights(sample_weight, X.shape[0]))
            machines, outcomes = self._solve_parts(parts, before)
            self._keep(X, parts, machines)
            self._keep_outcomes(outcomes)
        self._warn_unless_optimal(outcomes)
        return self

    def training_problems(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> Iterator[tuple[Any, IntArray]]:
        """Yield each problem that `fit` would solve on this data, with the numbers of its rows."""
        scratch = copy(self)
        X = scratch._training_rows(X)
        for part in scratch._parts(X, y, check_weights(sample_weight, X.shape[0])):
            yield scratch._problem(part), part.rows

    def machines(self) -> list[Machine]:
        """Return the fitted function of each problem, in the order of `training_problems`."""
        self._check_fitted()
        return unpacked(self)

    @contextmanager
    def _fitting(self) -> Iterator[Self]:
        """Drop the last fit and yield a copy of it. If this fit fails, the last one is put back."""
        before = copy(self)
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_coef", "_objects")]:
            delattr(self, name)
        try:
            with limit_threads(self.n_jobs):
                yield before
        except BaseException:
            self.__dict__ = before.__dict__
            raise

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _training_rows(self, X: Any) -> Matrix:
        if compares_objects(self.kernel, X):
            self._objects = copy(X)
            return check_matrix(self.kernel(X, X), "the kernel function's result")
        return checked_rows(self, X, fitting=True)

    def _sample(self, X: Matrix, weights: FloatArray) -> Sample:
        """Choose `kernel_`, and prepare its matrix over X once for all parts."""
        kernel = self.kernel if self._objects is None else "precomputed"
        self.kernel_ = chosen_kernel(kernel, self.degree, self.gamma, self.coef0, X, weights)
        cache_bytes = check_positive("cache_size", self.cache_size) * 2**20
        if self._path and (lent := self._path.sample(X, self.kernel_, self._may_centre, cache_bytes)):
            return lent
        sample = Sample.of(X, self.kernel_, self._may_centre, copy=False)
        is_worth_storing = isinstance(self.kernel_, Function) and 8 * len(sample) ** 2 <= cache_bytes
        return sample.stored() if is_worth_storing else sample

    def _solve_parts(self, parts: Sequence[Part], before: Self) -> tuple[list[Machine], list[Outcome]]:
        options = self._solve_options()
        earlier = unpacked(before) if self.warm_start and self._can_continue(before) else None
        bar = progress_bar(type(self).__name__, len(parts), self.tol) if self.verbose else nullcontext()

        def solve_part(index: int, check: Callable[[], None]) -> tuple[Machine, Outcome]:
            def on_progress(now: Progress) -> None:
                check()
                if self._path:
                    self._path.check()
                if listen:
                    listen(index, now)

            part = parts[index]
            with part.named_in(NoModelError):
                problem = self._problem(part)
                start = self._path.start(index, problem) if self._path else None
                if earlier:
                    start = start_from_machine(earlier[index], before.fitted_C_, part, problem)
                solution = self._solve(part, problem, start=start, progress=on_progress, **options)
                if self._path:
                    self._path.remember(index, solution)
                return self._machine(part, solution), Outcome.of(solution)

        with bar as listen:
            results = side_by_side(solve_part, len(parts), self._is_worth_threads(parts))
        return [machine for machine, _ in results], [outcome for _, outcome in results]

    def _solve(self, part: Part, problem: Any, **options: Any) -> Solution:
        return solve(problem, **options)

    def _is_worth_threads(self, parts: Sequence[Part]) -> bool:
        is_ours = self.solver not in ("libsvm", "onedal", "cvxpy", "osqp", "piqp", "cvxopt")
        return is_ours and (getattr(parts, "typical_size", 0) or len(parts[0].rows)) >= _ROWS_WORTH_A_THREAD

    def _solve_options(self) -> dict[str, Any]:
        """Return the arguments of `solve`. A solver gets `shrinking` and `cache_size` if it has them."""
        if not isinstance(self.max_iter, Integral) or self.max_iter == 0 or self.max_iter < -1:
            raise InputError(
                f"max_iter must be a positive whole number, or -1 for no limit, not {self.max_iter!r}"
            )
        if not isinstance(self.solver_options, Mapping | None):
            raise InputError(f"solver_options must be a dict or None, not {self.solver_options!r}")
        for name in ("shrinking", "probability", "break_ties", "warm_start"):
            if getattr(self, name, False) not in (False, True, "deprecated"):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}")
        solver = find_solver(self.solver)
        own = {name: getattr(self, name) for name in ("shrinking", "cache_size") if name in solver.options}
        return {
            "solver": solver,
            "tol": check_positive("tol", self.tol),
            "max_iter": None if self.max_iter == -1 else self.max_iter,
            "seed": seed_of(self.random_state),
            **own,
            **(self.solver_options or {}),
        }

    def _can_continue(self, before: Self) -> bool:
        return hasattr(before, "fitted_C_") and all(
            np.array_equal(getattr(self, name, 0), getattr(before, name, 0))
            for name in ("classes_", "multiclass_")
        )

    def _machine(self, part: Part, solution: Solution) -> Machine:
        model = solution.model
        self._learn_from(model)
        w = None if model.w is None else np.atleast_2d(model.w.T)
        if w is not None and sparse.issparse(part.sample.matrix.X):
            w = sparse.csr_array(w)
        return Machine(part.rows[model.support], model.coefficients, model.b, w)

    def _keep_machines(self, X: Matrix, machines: Sequence[Machine], class_of: IntArray) -> None:
        support, dual_coef = packed(machines, class_of, is_in_pairs(self))
        is_precomputed = isinstance(self.kernel_, Precomputed)
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if is_precomputed else as_published(X[support])
        self.n_support_ = np.bincount(class_of[support], minlength=class_of.max() + 1).astype(np.int32)
        self.dual_coef_ = as_published(sparse.csr_array(dual_coef)) if sparse.issparse(X) else dual_coef
        is_joint = machines[0].coefficients.ndim == 2
        self.intercept_ = (
            np.zeros(len(dual_coef)) if is_joint else np.array([machine.b for machine in machines])
        )
        if machines[0].w is not None:
            stack = sparse.vstack if sparse.issparse(X) else np.vstack
            self._coef = as_published(stack([machine.w for machine in machines]))
        self.shape_fit_ = X.shape
        self.fitted_C_ = getattr(self, "C", None)

    def _keep_outcomes(self, outcomes: Sequence[Outcome]) -> None:
        self.certificates_ = [outcome.certificate for outcome in outcomes]
        self.certificate_ = combined_certificate(self.certificates_)
        self.status_ = _worst(outcomes).status
        self.fit_status_ = int(self.status_ not in _SUCCESSES)
        self.solver_ = ", ".join(dict.fromkeys(outcome.solver for outcome in outcomes))
        steps = [max(outcome.iterations, 1) for outcome in outcomes]
        self.n_iter_ = np.array(steps) if hasattr(self, "classes_") else steps[0]

    def _warn_unless_optimal(self, outcomes: Sequence[Outcome]) -> None:
        if not self.fit_status_:
            return
        worst, short = _worst(outcomes), sum(outcome.status not in _SUCCESSES for outcome in outcomes)
        which = f" in {short} of its {len(outcomes)} problems" if len(outcomes) > 1 else ""
        warnings.warn(
            f"{type(self).__name__} is not optimal{which} (status {worst.status}, "
            f"relative gap {worst.certificate.relative_gap:.1e}): {worst.message}",
            ConvergenceWarning,
            stacklevel=3,
        )

    @property
    def coef_(self) -> Any:
        """The weights of each function, where the kernel is linear."""
        self._check_fitted()
        if self._coef is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._coef

    @property
    def _gamma(self) -> float:
        """Where users of scikit-learn look up the value of gamma="scale"."""
        return float(getattr(self.kernel_, "gamma", 0.0))

    def _check_fitted(self) -> None:
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _new_rows(self, X: Any) -> Matrix:
        self._check_fitted()
        if self._objects is not None:
            return check_matrix(self.kernel(X, self._objects), "the kernel function's result")
        return checked_rows(self, X, fitting=False)

    def _values(self, X: Matrix) -> FloatArray:
        """Evaluate every function on checked rows."""
        functions = _FUNCTIONS.get(self)
        if functions is None or functions.source is not self.dual_coef_:
            functions = _FUNCTIONS[self] = Functions(self)
        with limit_threads(self.n_jobs):
            return finite_values(functions, X) + np.asarray(self.intercept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed" or isinstance(self.kernel, Precomputed)
        tags.input_tags.sparse = True
        return tags


def _worst(outcomes: Sequence[Outcome]) -> Outcome:
    return max(outcomes, key=lambda each: (each.status not in _SUCCESSES, each.certificate.relative_gap))
