"""What classifiers share: class weights, several classes, one decision rule, and probabilities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from svmopt.estimators.base import KernelEstimator
from svmopt.estimators.calibration import row_keys, sigmoids
from svmopt.estimators.class_parts import ClassParts
from svmopt.estimators.inputs import Labels, checked_classes, checked_targets
from svmopt.estimators.layout import is_in_pairs
from svmopt.estimators.parts import Machine, Part, side_by_side
from svmopt.estimators.probability import coupled
from svmopt.estimators.starts import start_from_machine
from svmopt.estimators.voting import votes
from svmopt.problems.validation import check_labels, check_positive, check_weights
from svmopt.solving import solve
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix
from svmopt_solvers.errors import InputError, unknown_name

_VALUES_AT_ONCE = 2**22


def _has_probabilities(estimator: "KernelClassifier") -> bool:
    if not estimator._wants_probabilities():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelEstimator):
    """A classifier whose subclass states the problem of one part, in which y is ±1.

    `multiclass_` is the scheme that was fitted: "binary" for two classes, and otherwise `multiclass`.
    """

    class_weight: Any = None
    multiclass = "ovo"
    probability = False
    decision_function_shape = "ovr"

    _schemes: tuple[str, ...] = ("ovo", "ovr", "coupling")
    _gamma_counts_class_weights = False
    _is_calibrated = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Solve, and certify. A row of weight w counts as w equal rows."""
        return super().fit(X, y, sample_weight)

    def _parts(self, X: Matrix, y: Any, weights: FloatArray) -> Sequence[Part]:
        if self.multiclass not in self._schemes:
            raise unknown_name("multiclass scheme", self.multiclass, self._schemes)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise unknown_name("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        classes, class_of = checked_classes(y, X.shape[0])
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
        self.classes_, self.class_weight_ = classes[present], class_weights[present]
        self.multiclass_ = "binary" if len(self.classes_) == 2 else self.multiclass
        class_of = np.where(row_weights > 0, (np.cumsum(present) - 1)[class_of], -1)
        sample = self._sample(X, row_weights if self._gamma_counts_class_weights else weights)
        cache_bytes = 0 if self._path else self.cache_size * 2**20  # A search shares its own matrices.
        return ClassParts(self.multiclass_, self.classes_, class_of, sample, row_weights, cache_bytes)

    def _keep(self, X: Matrix, parts: Sequence[Part], machines: Sequence[Machine]) -> None:
        assert isinstance(parts, ClassParts)
        self._keep_machines(X, machines, parts.class_of)
        pairs = self._sigmoids(X, parts, machines) if self._wants_probabilities() else []
        self.probA_, self.probB_ = np.array(pairs).reshape(-1, 2).T.copy()
        self.follows_probabilities_ = self.multiclass == "coupling" and self._is_calibrated

    def _wants_probabilities(self) -> bool:
        # "deprecated" is scikit-learn's default, and arrives with its `get_params()`.
        return self.probability not in (False, "deprecated") or self.multiclass == "coupling"

    def _sigmoids(
        self, X: Matrix, parts: Sequence[Part], machines: Sequence[Machine]
    ) -> list[tuple[float, float]]:
        """Return each function's A and B: its positive side has the probability 1 / (1 + exp(A·f + B))."""
        options = self._solve_options()
        keys = row_keys(X, options["seed"])

        def calibrate(index: int, check: Callable[[], None]) -> list[tuple[float, float]]:
            def refit(fold: Part) -> Machine:
                problem = self._problem(fold)
                start = start_from_machine(machines[index], None, fold, problem)
                return self._machine(fold, solve(problem, start=start, progress=lambda _: check(), **options))

            return sigmoids(parts[index], machines[index], keys, refit)

        found = side_by_side(calibrate, len(parts), self._is_worth_threads(parts))
        return [pair for pairs in found for pair in pairs]

    def predict(self, X: Any) -> Labels:
        """Return the class with the largest decision value."""
        winners = self._piecewise(X, lambda values: _winners(self._scores(values)))
        return np.asarray(self.classes_[winners])

    def decision_function(self, X: Any) -> FloatArray:
        """Return one value for two classes, positive for the second; otherwise one for each class or pair."""
        self._check_fitted()
        if self.decision_function_shape == "ovo" and is_in_pairs(self):
            return self._piecewise(X, lambda values: values)
        return self._piecewise(X, self._scores)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> FloatArray:
        """Return each class's probability. The likeliest is sure to be `predict`'s only with "coupling"."""
        self._check_fitted()
        if len(self.probA_) == 0:
            raise InputError(
                "this model was fitted without probabilities: fit it again with probability=True"
            )
        return self._piecewise(X, self._probabilities)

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
        """Convert the functions' values a few rows at a time, since there may be thousands to a row."""
        X = self._new_rows(X)
        step = max(1, _VALUES_AT_ONCE // len(self.classes_) ** 2)
        if X.shape[0] <= step:
            return convert(self._values(X))
        return np.concatenate([convert(self._values(X[i : i + step])) for i in range(0, X.shape[0], step)])

    def _scores(self, values: FloatArray) -> FloatArray:
        if self.multiclass_ == "ovo":
            return np.asarray(votes(np.ascontiguousarray(values), len(self.classes_)))
        if self.multiclass_ == "coupling":
            return np.asarray(np.log(self._probabilities(values)))
        if getattr(self, "follows_probabilities_", False):  # Two classes: the log-odds of the second.
            return np.asarray(-(self.probA_ * values + self.probB_)[:, 0])
        return values[:, 0] if self.multiclass_ == "binary" else values

    def _probabilities(self, values: FloatArray) -> FloatArray:
        z = self.probA_ * values + self.probB_
        if is_in_pairs(self):
            return coupled(expit(-z), len(self.classes_))
        p = np.maximum(expit(np.hstack([z, -z]) if self.multiclass_ == "binary" else -z), 1e-300)
        return np.asarray(p / p.sum(axis=1, keepdims=True))


def _winners(scores: FloatArray) -> IntArray:
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else np.asarray(scores.argmax(axis=1))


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
