"""The transductive SVM, with scikit-learn's semi-supervised convention."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from svmopt import problems
from svmopt.estimators.shared.classification import KernelClassifier
from svmopt.estimators.shared.inputs import Labels, checked_targets
from svmopt.estimators.shared.parameters import ClassParameters
from svmopt.problems.classes import ClassParts, SeveralClasses
from svmopt.problems.composite import for_many_solves
from svmopt.problems.models import Classifier
from svmopt.problems.parts import Part, SumOfProblems
from svmopt.problems.validation import check_vector, one_per_row
from svmopt_solvers.runtime.arrays import BoolArray, FloatArray, IntArray, Matrix
from svmopt_solvers.runtime.errors import InputError


@dataclass(kw_only=True, eq=False, repr=False)
class TransductiveSVC(KernelClassifier, ClassParameters):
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

    C: float = 1.0
    C_unlabeled: float | None = None
    positive_fraction: Any = None
    method: str = "switching"
    starts: int = 2
    max_unlabeled: int | None = None
    unlabeled: Any = -1
    multiclass = "ovr"

    def training_problems(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> Iterator[tuple[Any, IntArray]]:
        """Yield the convex problems at the fitted labels, which are what the certificates cover."""
        _ = self._model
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

    def _whole(self, X: Matrix, y: Any, weights: FloatArray) -> SumOfProblems:
        labels, is_unlabelled = self._labels(y, X.shape[0])
        if self.unlabeled == -1 and is_unlabelled.any() and set(labels.tolist()) == {1}:
            raise InputError(
                "y has only one class, 1, because −1 marks an unlabelled row here, as in scikit-learn. "
                "If −1 is your other class, use the labels 0 and 1, or choose another mark with `unlabeled`"
            )
        if not weights[~is_unlabelled].any():
            raise InputError("every labelled row has a sample_weight of zero")
        classes, class_of, row_weights = self._classes(labels, weights * ~is_unlabelled)
        sample, unlabelled = self._sample(X, weights), np.flatnonzero(is_unlabelled)
        if len(classes) > 2 and len(unlabelled) and self.max_unlabeled is None:
            sample = for_many_solves(sample)
        row_weights[unlabelled] = weights[unlabelled]
        parts = ClassParts(self.multiclass_, classes, class_of, sample, row_weights, unlabelled=unlabelled)
        totals = np.bincount(class_of[class_of >= 0], weights[class_of >= 0]).astype(float)
        return SeveralClasses(partial(self._transductive, self._shares(classes.tolist(), totals)), X, parts)

    def _shares(self, classes: list[Any], totals: FloatArray) -> FloatArray:
        """Return each class's share of the unlabelled rows, given its weight among the labelled ones."""
        given = self.positive_fraction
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

    def _transductive(self, shares: FloatArray, part: Part) -> Any:
        labelled, unlabelled = np.split(np.arange(len(part.rows)), [len(part.y)])
        return problems.Transductive(
            part.sample.take(labelled),
            part.y,
            part.sample.take(unlabelled),
            self.C,
            self.C_unlabeled,
            float(shares[part.positive]),
            method=self.method,
            starts=self.starts,
            max_unlabeled=self.max_unlabeled,
            sample_weight=part.weights,
        )

    def _model_of(self, whole: SeveralClasses, functions: Sequence[Any]) -> Classifier:
        self.labellings_ = np.array([function.labelling for function in functions])
        parts, class_of = whole.parts, whole.parts.class_of.copy()
        if parts.scheme == "binary":
            found, part = self.labellings_[0], parts[0]
            class_of[part.rows[len(part.y) :]] = np.where(np.isnan(found), -1, found >= 0.5)
        if len(rest := np.flatnonzero(class_of < 0)):
            values = whole.model(functions).values(whole.X[rest])
            class_of[rest] = values > 0 if parts.scheme == "binary" else values.argmax(axis=1)
        self.transduction_ = parts.classes[class_of]
        return whole.model(functions, class_of)
