"""The transductive SVM, with scikit-learn's semi-supervised convention."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmopt import problems
from svmopt.estimators.class_parts import ClassParts
from svmopt.estimators.classification import KernelClassifier
from svmopt.estimators.inputs import Labels, checked_targets
from svmopt.estimators.parts import Machine, Part
from svmopt.problems.composite import for_many_solves
from svmopt.problems.solution import Solution
from svmopt.problems.validation import check_vector, one_per_row
from svmopt_solvers.arrays import BoolArray, FloatArray, IntArray, Matrix
from svmopt_solvers.errors import InputError


@dataclass(frozen=True, kw_only=True)
class _Part(Part):
    """Its rows are the labelled ones, which have `y`, followed by the unlabelled ones."""

    positive_fraction: float
    class_of: IntArray
    """For each of the caller's rows; −1 if it is unlabelled or has no weight."""


@dataclass(frozen=True, kw_only=True)
class _Machine(Machine):
    labelling: FloatArray


class TransductiveSVC(KernelClassifier):
    """An SVM that also keeps its margin clear of the unlabelled rows, which are those with y = −1.

    Several classes are fitted one against the rest. The parameters not listed here are `SVC`'s.

    Args:
        C_unlabeled: The cost of an unlabelled row inside the margin. By default it is C.
        positive_fraction: The share of the unlabelled rows that belongs to `classes_[1]`, or a list or dict
            with each class's share. By default, the shares among the labelled rows.
        method: "switching" or "cccp".
        starts: How many local searches to run. The lowest objective is kept.
        max_unlabeled: At most this many unlabelled rows take part, drawn with `random_state`.
        unlabeled: The value of y that marks an unlabelled row. None and NaN always do.

    Attributes:
        transduction_: A label for every training row: its own, or the one that was found for it.
        certificate_: That of the convex problem at the final labels.
    """

    C: float
    C_unlabeled: float | None
    positive_fraction: Any
    method: str
    starts: int
    max_unlabeled: int | None
    unlabeled: Any
    multiclass = "ovr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        C_unlabeled: float | None = None,
        positive_fraction: Any = None,
        method: str = "switching",
        starts: int = 2,
        max_unlabeled: int | None = None,
        unlabeled: Any = -1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-5,
        max_iter: int = -1,
        class_weight: Any = None,
        solver: Any = "auto",
        solver_options: dict[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def training_problems(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> Iterator[tuple[Any, IntArray]]:
        """Yield the convex problems at the fitted labels, which are what the certificates cover."""
        self._check_fitted()
        given = super().training_problems(X, y, sample_weight)
        for (problem, rows), labelling in zip(given, self.labellings_, strict=True):
            if len(labelling) != problem.X_unlabeled.shape[0]:
                raise InputError("these are not the unlabelled rows that the model was fitted on")
            convex, among = problem.at_labels(labelling)
            yield convex, rows[among]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label."""
        labels, is_unlabelled = self._labels(y, len(checked_targets(y)))
        weights = 1.0 if sample_weight is None else check_vector(sample_weight, len(labels), "sample_weight")
        return super().score(X, labels, weights * ~is_unlabelled)

    def _labels(self, y: Any, size: int) -> tuple[Labels, BoolArray]:
        """Return y with some class in place of each mark, and where the marks were."""
        import pandas as pd

        given = one_per_row(checked_targets(y), size, "y")
        is_unlabelled = np.array(pd.isna(given))
        # NumPy turns the −1 in a list of names into text.
        marks = [self.unlabeled, str(self.unlabeled)] if self.unlabeled is not None else []
        is_unlabelled[~is_unlabelled] = pd.Series(given[~is_unlabelled], dtype=object).isin(marks)
        if is_unlabelled.all():
            raise InputError(f"y has no labelled row: every value is {self.unlabeled!r}, None or NaN")
        labels = np.where(is_unlabelled, given[~is_unlabelled][0], given).astype(given.dtype)
        if labels.dtype == object and not any(isinstance(label, str) for label in labels):
            labels = np.array(labels.tolist())
        return labels, is_unlabelled

    def _parts(self, X: Matrix, y: Any, weights: FloatArray) -> Sequence[Part]:
        labels, is_unlabelled = self._labels(y, X.shape[0])
        if self.unlabeled == -1 and is_unlabelled.any() and set(labels.tolist()) == {1}:
            raise InputError(
                "y has only one class, 1, because −1 marks an unlabelled row here, as in scikit-learn. "
                "If −1 is your other class, use the labels 0 and 1, or choose another mark with `unlabeled`"
            )
        if not weights[~is_unlabelled].any():
            raise InputError("every labelled row has a sample_weight of zero")
        labelled_parts = super()._parts(X, labels, weights * ~is_unlabelled)
        assert isinstance(labelled_parts, ClassParts)
        class_of, unlabelled = labelled_parts.class_of, np.flatnonzero(is_unlabelled)
        sample = self._sample(X, weights)  # Again, so that gamma="scale" sees every row.
        if len(labelled_parts) > 1 and len(unlabelled) and self.max_unlabeled is None:
            sample = for_many_solves(sample)
        shares = self._shares(np.bincount(class_of[class_of >= 0], weights[class_of >= 0]).astype(float))
        parts = []
        for part, share in zip(labelled_parts, shares[-len(labelled_parts) :], strict=True):
            rows = np.concatenate([part.rows, unlabelled])
            own = (rows, sample.take(rows), part.y, np.concatenate([part.weights, weights[unlabelled]]))
            parts.append(_Part(*own, part.name, positive_fraction=float(share), class_of=class_of))
        return parts

    def _shares(self, totals: FloatArray) -> FloatArray:
        """Return each class's share of the unlabelled rows, given its weight among the labelled ones."""
        given, classes = self.positive_fraction, self.classes_.tolist()
        if given is None:
            return np.asarray(totals / totals.sum())
        if isinstance(given, Mapping):
            given = [given.get(label, np.nan) for label in classes]
        elif isinstance(given, int | float | np.number) and len(classes) == 2:
            given = [1 - given, given]
        if np.shape(given) == (len(classes),) and np.asarray(given).dtype.kind in "fiu":
            shares = np.array(given, dtype=np.float64)
            if shares.min() >= 0 and abs(shares.sum() - 1) <= 0.01 + 1e-9:
                return np.asarray(shares / shares.sum())
        one_number = "a number from 0 to 1, or " if len(classes) == 2 else ""
        raise InputError(
            f"positive_fraction must be {one_number}a share for each of the classes {classes} "
            f"that add up to 1, not {self.positive_fraction!r}"
        )

    def _problem(self, part: Part) -> Any:
        assert isinstance(part, _Part)
        labelled, unlabelled = np.split(np.arange(len(part.rows)), [len(part.y)])
        return problems.Transductive(
            part.sample.take(labelled),
            part.y,
            part.sample.take(unlabelled),
            self.C,
            self.C_unlabeled,
            part.positive_fraction,
            method=self.method,
            starts=self.starts,
            max_unlabeled=self.max_unlabeled,
            sample_weight=part.weights,
        )

    def _machine(self, part: Part, solution: Solution) -> Machine:
        return _Machine(**vars(super()._machine(part, solution)), labelling=solution.model.labelling)

    def _keep(self, X: Matrix, parts: Sequence[Part], machines: Sequence[Machine]) -> None:
        part = parts[0]
        assert isinstance(part, _Part)
        self.labellings_ = np.array([each.labelling for each in machines if isinstance(each, _Machine)])
        self.probA_ = self.probB_ = np.empty(0)
        class_of = part.class_of.copy()
        if self.multiclass_ == "binary":
            found = self.labellings_[0]
            class_of[part.rows[len(part.y) :]] = np.where(np.isnan(found), -1, found >= 0.5)
        self._keep_machines(X, machines, class_of.clip(0))
        if len(rest := np.flatnonzero(class_of < 0)):
            values = self._values(X[rest])
            class_of[rest] = values[:, 0] > 0 if self.multiclass_ == "binary" else values.argmax(axis=1)
            self._keep_machines(X, machines, class_of)  # The support vectors are grouped by class.
        self.transduction_ = self.classes_[class_of]
