"""The transductive problem: its input, its starts and its status."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from svmopt.problems.base import Problem
from svmopt.problems.classification import CSVC
from svmopt.problems.composite import CompositeRun, for_many_solves
from svmopt.problems.models import Classifier
from svmopt.problems.sample import Sample
from svmopt.problems.solution import Solution
from svmopt.problems.transductive.concave_convex import concave_convex
from svmopt.problems.transductive.pool import Fit, Labelled, Pool
from svmopt.problems.transductive.search import BudgetSpentError, Search
from svmopt.problems.transductive.starts import Start, starts
from svmopt.problems.validation import check_matrix, check_positive, check_weights
from svmopt_solvers.driver.settings import Settings
from svmopt_solvers.forms.results import Point, Status
from svmopt_solvers.forms.solver import Solver
from svmopt_solvers.gram.kernels import KernelLike, Precomputed, as_kernel
from svmopt_solvers.runtime.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.errors import InputError, check_whole, unknown_name

METHODS = ("switching", "cccp")


@dataclass(frozen=True, eq=False, repr=False)
class TransductiveClassifier(Classifier):
    """`support` numbers the labelled rows first, and then the unlabelled ones."""

    transduction: np.ndarray[Any, Any]
    """The label y* of each unlabelled row. One that took no part has the model's prediction."""
    labelling: FloatArray
    """The share of each unlabelled row's weight that is positive, or NaN if it took no part."""


@dataclass(frozen=True, kw_only=True)
class _LabelledPoint(Point):
    fit: Fit
    taking_part: IntArray


class Transductive(Problem):
    """Minimise ½‖w‖² + C Σ (1 − y·f)₊ + C* Σ (1 − y*·f)₊, over the labels y* of the unlabelled rows too.

    The share `positive_fraction` of the y* is positive (Joachims, ICML 1999). This is not convex. The lowest
    of several local optima is kept, and its certificate covers the convex problem at its labels.

    Args:
        X_unlabeled: The rows to label. For a precomputed kernel, X and X_unlabeled both have a column for
            each row of X and then each row of X_unlabeled.
        C_unlabeled: C*, which is C by default.
        positive_fraction: By default, the share among the labelled rows.
        method: "switching" swaps labels while it raises C*; "cccp" is the concave-convex procedure.
        starts: The first is the inductive SVM, the second label propagation, and the others are random.
        max_unlabeled: At most this many unlabelled rows take part, drawn with the solve's seed.
        sample_weight: One for each labelled row, or for each labelled and then each unlabelled row.
    """

    task, transductive = "classification", True
    estimator, estimator_settings = "TransductiveSVC", {"unlabeled": None}

    def __init__(
        self,
        X: Any,
        y: Any,
        X_unlabeled: Any,
        C: float = 1.0,
        C_unlabeled: float | None = None,
        positive_fraction: float | None = None,
        *,
        method: str = "switching",
        starts: int = 2,
        max_unlabeled: int | None = None,
        kernel: KernelLike = None,
        sample_weight: Any = None,
    ) -> None:
        self.C = check_positive("C", C)
        self.C_unlabeled = check_positive("C_unlabeled", C if C_unlabeled is None else C_unlabeled, zero=True)
        if method not in METHODS:
            raise unknown_name("method", method, METHODS)
        self.method, self.starts = method, check_whole("starts", starts, least=1)
        self.max_unlabeled = None if max_unlabeled is None else check_whole("max_unlabeled", max_unlabeled, 0)

        self._sample, n = _stacked(X, X_unlabeled, kernel)
        size = len(self._sample)
        for_every_row = np.shape(sample_weight)[:1] == (size,)
        self._weights = np.ones(size)
        self._weights[: size if for_every_row else n] = check_weights(
            sample_weight, size if for_every_row else n
        )
        self.inductive = CSVC(self._sample.take(np.arange(n)), y, C, sample_weight=self._weights[:n])
        """The SVM of the labelled rows alone."""
        self._unlabelled = self._sample.take(np.arange(n, size))
        self.X, self.y = self.inductive.X, self.inductive.y
        self.classes, self.kernel = self.inductive.classes, self.inductive.kernel

        if positive_fraction is None:
            positive_fraction = float(np.average(self.y > 0, weights=self.inductive.weights))
        if not (isinstance(positive_fraction, Real) and 0 <= float(positive_fraction) <= 1):
            raise InputError(f"positive_fraction must be between 0 and 1, not {positive_fraction!r}")
        self.positive_fraction: float = float(positive_fraction)

    @property
    def X_unlabeled(self) -> Any:
        return self._unlabelled.X

    def solved_by(self, solver: Solver, settings: Settings) -> Solution:
        run, random = CompositeRun(solver, settings), np.random.default_rng(settings.seed)
        if not (settings.start is None or isinstance(settings.start, Solution)):
            raise InputError("a transductive problem's start must be an earlier solution")
        taking_part = self._taking_part(random)
        pool = self._pool(taking_part)
        if len(taking_part):
            pool = replace(pool, sample=for_many_solves(pool.sample, renumber=True))
        search = Search(pool, run, partial(_whole_point, taking_part))
        try:
            self._try_starts(search, taking_part, random)
        except BudgetSpentError as spent:
            status, cause = spent.args
            best = min([*search.optima, search.unfinished()], key=lambda fit: fit.objective)
            message, claimed = f"{cause}, with {len(search.optima)} of {self.starts} starts finished", False
        else:
            best = search.best
            last = search.solutions[search.optima.index(best)]
            status, message, claimed = last.status, last.message, last.claimed
            if status == Status.OPTIMAL and len(taking_part):
                status = Status.LOCALLY_OPTIMAL
                message = f"no swap of labels lowers the objective, and at these labels it is {message}"
        point = _whole_point(taking_part, best)
        run.record(point, {"start": "best", "C_unlabeled": self.C_unlabeled})
        return run.close(self, status, message, point, search.solutions, claimed)

    def _taking_part(self, random: np.random.Generator) -> IntArray:
        rows = np.flatnonzero(self.C_unlabeled * self._weights[len(self.inductive.given) :])
        return np.sort(random.permutation(rows)[: self.max_unlabeled])

    def _rows(self, taking_part: IntArray) -> IntArray:
        """Number the pool's rows among the labelled rows followed by the unlabelled ones."""
        return np.concatenate([self.inductive.kept, len(self.inductive.given) + taking_part])

    def _pool(self, taking_part: IntArray) -> Pool:
        rows, n = self._rows(taking_part), len(self.y)
        weights, costs = self._weights[rows], (self.C, self.C_unlabeled, self.positive_fraction)
        return Pool(self._sample.take(rows), self.y, weights[:n], weights[n:], *costs)

    def _try_starts(self, search: Search, taking_part: IntArray, random: np.random.Generator) -> None:
        pool, earlier = search.pool, search.run.settings.start
        no_labels = np.zeros(len(taking_part))
        if len(taking_part) == 0:
            search.keep(search.refit(no_labels, 0.0, None, rough=False))
            return
        inductive = search.refit(no_labels, 0.0, None, rough=True)
        given = []
        if earlier:
            f = earlier.model.decision_function(self._unlabelled.take(taking_part).X)
            given = [Start("given", f, pool.C_unlabeled)]
        for start in islice(chain(given, starts(search, inductive, random)), self.starts):
            search.start = start.name
            if self.method == "cccp":
                search.keep(search.settle(pool.best_labelling(concave_convex(search, start.f)), inductive))
            else:
                search.keep(search.anneal(start.f, inductive, start.first_C))

    def at_labels(self, labelling: FloatArray) -> tuple[CSVC, IntArray]:
        """Return the convex problem at a model's `labelling`, and the numbers of its rows."""
        taking_part = np.flatnonzero(~np.isnan(labelling))
        problem = Labelled(self._pool(taking_part), labelling[taking_part], self.C_unlabeled)
        return problem.svm, self._rows(taking_part)[problem.pool_rows]

    def model(self, point: Point) -> TransductiveClassifier:
        assert isinstance(point, _LabelledPoint)
        y, weights = np.ones(len(self._sample)), np.zeros(len(self._sample))
        y[self.inductive.kept], weights[self._rows(point.taking_part)] = self.y, 1
        # Built on the caller's own rows, so that the support has the caller's numbering.
        model = CSVC(self._sample, y, sample_weight=weights).model(
            replace(point, beta=point.fit.coefficients)
        )
        labelling = np.full(len(self._unlabelled), np.nan)
        labelling[point.taking_part] = point.fit.problem.labelling
        positive, left_out = labelling >= 0.5, np.flatnonzero(np.isnan(labelling))
        if len(left_out):
            positive[left_out] = model.decision_function(self._unlabelled.take(left_out).X) > 0
        fields: dict[str, Any] = vars(model) | {"classes": self.classes}
        return TransductiveClassifier(
            **fields, transduction=self.classes[positive.astype(int)], labelling=labelling
        )


def _whole_point(taking_part: IntArray, fit: Fit) -> Point:
    return _LabelledPoint(**vars(fit.point), fit=fit, taking_part=taking_part)


def _stacked(X: Any, X_unlabeled: Any, kernel: KernelLike) -> tuple[Sample, int]:
    """Return the labelled and then the unlabelled rows as one sample, and the number of labelled ones."""
    if isinstance(X, Sample):
        return Sample(X.matrix, np.concatenate([X.rows, X_unlabeled.rows])), len(X)
    X = check_matrix(X)
    if getattr(X_unlabeled, "shape", ())[:1] == (0,) or (isinstance(X_unlabeled, list) and not X_unlabeled):
        return Sample.of(X, kernel), X.shape[0]
    X_unlabeled = check_matrix(X_unlabeled, "X_unlabeled")
    size = X.shape[0] + X_unlabeled.shape[0]
    if isinstance(as_kernel(kernel), Precomputed) and not X.shape[1] == X_unlabeled.shape[1] == size:
        raise InputError(
            f"a precomputed kernel needs {size} columns in X and in X_unlabeled: "
            "one for each labelled row, and then one for each unlabelled row"
        )
    if X_unlabeled.shape[1] != X.shape[1]:
        raise InputError(f"X_unlabeled has {X_unlabeled.shape[1]} columns, but X has {X.shape[1]}")
    either_sparse = sparse.issparse(X) or sparse.issparse(X_unlabeled)
    parts = [sparse.csr_array(part) if either_sparse else part for part in (X, X_unlabeled)]
    return Sample.of(sparse.vstack(parts) if either_sparse else np.vstack(parts), kernel), X.shape[0]
