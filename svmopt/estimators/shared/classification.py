"""What classifiers share: class weights, several classes, one decision rule, and probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmopt.estimators.shared.base import KernelEstimator
from svmopt.estimators.shared.calibration import row_keys, sigmoids
from svmopt.estimators.shared.inputs import Labels, checked_classes, checked_targets
from svmopt.estimators.shared.layout import published
from svmopt.estimators.shared.starts import start_from
from svmopt.problems.classes import ClassParts, SeveralClasses
from svmopt.problems.models import Classifier, DecisionFunction
from svmopt.problems.parts import Part, SumOfProblems
from svmopt.problems.validation import check_labels, check_positive, check_weights, one_per_row
from svmopt.solving import solve
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.runtime.errors import InputError, unknown_name
from svmopt_solvers.runtime.machine import limit_threads
from svmopt_solvers.runtime.tasks import side_by_side


class _NotCalibratedError(InputError, NotFittedError):
    """scikit-learn's programs catch the second."""


def _has_probabilities(estimator: "KernelClassifier") -> bool:
    if not estimator._wants_probabilities():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelEstimator):
    """A classifier whose subclass states the problem of one part, in which y is ±1.

    `multiclass_` is the scheme that was fitted: `multiclass`, or "binary" where a sign decides.
    """

    class_weight: Any = None
    multiclass = "ovo"
    probability = False
    decision_function_shape = "ovr"

    _schemes: tuple[str, ...] = ("ovo", "ovr", "coupling")
    _gamma_counts_class_weights = False
    _is_calibrated = True
    """Whether the probabilities come from fitted sigmoids, which may cross ½ away from f = 0."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Solve, and certify. A row of weight w counts as w equal rows."""
        return super().fit(X, y, sample_weight)

    @property
    def classes_(self) -> Labels:
        return np.asarray(published(self._model.classes))

    @classes_.setter
    def classes_(self, labels: Any) -> None:
        self.model_ = replace(self._model, classes=one_per_row(labels, len(self.classes_), "classes_").copy())

    @property
    def probA_(self) -> FloatArray:
        return np.asarray(published(np.empty(0) if self._model.sigmoids is None else self._model.sigmoids[0]))

    @property
    def probB_(self) -> FloatArray:
        return np.asarray(published(np.empty(0) if self._model.sigmoids is None else self._model.sigmoids[1]))

    def _whole(self, X: Matrix, y: Any, weights: FloatArray) -> SumOfProblems:
        classes, class_of, row_weights = self._classes(y, weights)
        sample = self._sample(X, row_weights if self._gamma_counts_class_weights else weights)
        cache_bytes = 0 if self._path else self.cache_size * 2**20  # A search shares its own matrices.
        parts = ClassParts(self.multiclass_, classes, class_of, sample, row_weights, cache_bytes)
        return SeveralClasses(self._problem, X, parts)

    def _classes(self, y: Any, weights: FloatArray) -> tuple[Labels, IntArray, FloatArray]:
        """Choose the scheme. Return the classes, each row's number among them or −1, and its weight."""
        if self.multiclass not in self._schemes:
            raise unknown_name("multiclass scheme", self.multiclass, self._schemes)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise unknown_name("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        classes, class_of = checked_classes(y, len(weights))
        totals = np.bincount(class_of, weights).astype(np.float64)
        class_weights = _class_weights(self.class_weight, classes, totals)
        row_weights = weights * class_weights[class_of]
        present = totals * class_weights > 0
        if present.sum() < 2:
            among = "" if present.all() else " with positive sample_weight and class_weight"
            found = (
                f"only one class{among}, {classes[present].tolist()[0]!r}"
                if present.any()
                else f"no class{among}"
            )
            raise InputError(f"y has {found}; at least two are needed")
        decides_by_sign = present.sum() == 2 and not (self.multiclass == "coupling" and self._is_calibrated)
        self.multiclass_ = "binary" if decides_by_sign else self.multiclass
        self.class_weight_ = class_weights[present]
        return (
            classes[present],
            np.where(row_weights > 0, (np.cumsum(present) - 1)[class_of], -1),
            row_weights,
        )

    def _can_continue(self, before: Self, whole: SeveralClasses) -> bool:
        return self.multiclass_ == before.multiclass_ and np.array_equal(whole.parts.classes, before.classes_)

    def _model_of(self, whole: SeveralClasses, functions: Sequence[DecisionFunction]) -> Classifier:
        model = whole.model(functions)
        if not self._wants_probabilities():
            return model
        pairs = self._sigmoids(whole, functions) if self._is_calibrated else [(-1.0, 0.0)] * len(functions)
        return replace(model, sigmoids=np.array(pairs).T.copy())

    def _wants_probabilities(self) -> bool:
        # "deprecated" is scikit-learn's default, and arrives with its `get_params()`.
        return self.probability not in (False, "deprecated") or self.multiclass == "coupling"

    def _sigmoids(
        self, whole: SeveralClasses, functions: Sequence[DecisionFunction]
    ) -> list[tuple[float, float]]:
        """Return each function's A and B."""
        options = self._solve_options()
        keys = row_keys(whole.X, options["seed"])

        def calibrate(index: int, check: Callable[[], None]) -> list[tuple[float, float]]:
            def refit(fold: Part) -> DecisionFunction:
                problem = whole.formulate(fold)
                start = start_from(functions[index], None, fold, problem)
                return whole.function(
                    fold, solve(problem, start=start, progress=lambda _: check(), **options).model
                )

            return sigmoids(whole.parts[index], functions[index], keys, refit)

        found = side_by_side(calibrate, len(functions), self._is_worth_threads(whole.parts))
        return [pair for pairs in found for pair in pairs]

    def predict(self, X: Any) -> Labels:
        """Return the class with the largest decision value."""
        return self._piecewise(X, self._model.labels)

    def decision_function(self, X: Any) -> FloatArray:
        """Return one value for two classes, positive for the second; otherwise one for each class or pair."""
        by_pair = self._model.in_pairs and self.decision_function_shape == "ovo"
        return self._piecewise(X, np.asarray if by_pair else self.model_.scores)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> FloatArray:
        """Return each class's probability. The likeliest is sure to be `predict`'s only with coupling."""
        if self._model.sigmoids is None:
            raise _NotCalibratedError(
                "predict_proba is not available when fitted with probability=False: "
                "fit it again with probability=True"
            )
        return self._piecewise(X, self.model_.probabilities)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> FloatArray:
        return np.asarray(np.log(self.predict_proba(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        predicted = self.predict(X)  # scikit-learn's own metrics refuse fractions as labels.
        labels = check_labels(checked_targets(y), len(predicted))
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise InputError(
                f"y holds labels such as {labels.tolist()[0]!r}, but the classes are {self.classes_.tolist()}"
            )
        is_right = predicted == labels
        return float(np.average(is_right, weights=check_weights(sample_weight, len(predicted))))

    def _piecewise(self, X: Any, convert: Callable[[FloatArray], Labels]) -> Labels:
        X = self._new_rows(X)
        with limit_threads(self.n_jobs):
            return np.asarray(self.model_.piecewise(X, convert))


def _class_weights(class_weight: Any, classes: Labels, totals: FloatArray) -> FloatArray:
    """Return each class's weight. `totals` are the classes' summed sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict of labels, not {class_weight!r}")
    labels = classes.tolist()
    # A fold may lack a class, so a spare key is a mistake only if some class is left without one.
    spare = [label for label in class_weight if label not in labels]
    if spare and any(label not in class_weight for label in labels):
        raise InputError(f"class_weight names {spare[0]!r}, which is not among the classes {labels}")
    return np.array(
        [
            check_positive(f"class_weight[{label!r}]", class_weight.get(label, 1), zero=True)
            for label in labels
        ]
    )
