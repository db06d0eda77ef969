"""The generalised SVM, for labels, label matrices and output codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmopt import problems
from svmopt.estimators.class_parts import ClassParts
from svmopt.estimators.classification import KernelClassifier
from svmopt.estimators.inputs import Labels
from svmopt.estimators.parts import Machine, Part
from svmopt.problems.gsvm import is_label_matrix, signs_of
from svmopt.problems.solution import Solution
from svmopt.problems.validation import check_weights
from svmopt_solvers.arrays import FloatArray, IntArray, Matrix, dense
from svmopt_solvers.errors import InputError


@dataclass(frozen=True, kw_only=True)
class _Part(Part):
    class_of: IntArray
    """For each of the caller's rows, to group the support vectors."""


@dataclass(frozen=True, kw_only=True)
class _Machines(Machine):
    components: list[Machine]


class GeneralizedSVC(KernelClassifier):
    """A control function F(x) = Wx + B, with y ∘ F(x) ≥ 1 asked of every component.

    `y` may be two classes, as in the paper; a matrix of ±1 or of 0 and 1, with a column per label; or several
    classes, each of which stands for a row of `code`. The parameters not listed here are `SVC`'s.

    Args:
        C: The cost of a violation. Infinity is the paper's hard margin.
        code: A matrix of ±1 with a row per class. The prediction is the class whose row has the least hinge
            loss. By default each class has a component of its own.

    Attributes:
        W_: The weights with a row per component, where the kernel is linear. For two classes it is d × d.
        B_: The bias of each component.
    """

    C: float
    code: Any
    multiclass = "ovr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        code: Any = None,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        tol: float = 1e-5,
        max_iter: int = -1,
        solver: Any = "auto",
        solver_options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self._set_parameters(locals())

    @property
    def W_(self) -> Any:
        weights = self.coef_
        return np.broadcast_to(dense(weights), (len(self.B_), weights.shape[1])) if self._repeats else weights

    @property
    def B_(self) -> FloatArray:
        self._check_fitted()
        return np.repeat(self.intercept_, self.n_features_in_ if self._repeats else 1)

    @property
    def _repeats(self) -> bool:
        return self.multiclass_ == "binary" and self._coef is not None

    def predict(self, X: Any) -> Labels:
        """Return the class of each row, or after a label matrix its row of labels."""
        self._check_fitted()
        if self.multiclass_ == "multilabel":
            return self.classes_[(self.decision_function(X) > 0).astype(np.intp)]
        return super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. After a label matrix, a row counts only if all its labels are right."""
        self._check_fitted()
        if self.multiclass_ != "multilabel":
            return super().score(X, y, sample_weight)
        values = self.decision_function(X)
        _, signs = signs_of(y, len(values), "y")
        if signs.shape != values.shape:
            raise InputError(f"y has {signs.shape[1]} labels a row, but the model has {values.shape[1]}")
        is_right = ((signs > 0) == (values > 0)).all(axis=1)
        return float(np.average(is_right, weights=check_weights(sample_weight, len(values))))

    def training_problems(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> Iterator[tuple[Any, IntArray]]:
        """Yield the convex problem of each component, with the numbers of its rows."""
        for problem, rows in super().training_problems(X, y, sample_weight):
            first = problem.parts[0]
            for column in problem.y.reshape(len(rows), -1).T:
                yield problems.CSVC(first.sample, column, self.C, sample_weight=first.weights), rows

    def _parts(self, X: Matrix, y: Any, weights: FloatArray) -> Sequence[Part]:
        y = y if y is None or sparse.issparse(y) or isinstance(y, list) else np.asarray(y)
        if is_label_matrix(y):
            return [self._multilabel_part(X, y, weights)]
        by_class = super()._parts(X, y, weights)
        assert isinstance(by_class, ClassParts)
        first, k = by_class[0], len(self.classes_)
        labels = first.y
        if self.code is not None or k > 2:
            self.code_ = 2 * np.eye(k) - 1 if self.code is None else self._checked_code()
            self.multiclass_ = "ovr" if self.code is None else "code"
            labels = self.code_[by_class.class_of[first.rows]]
        return [_Part(first.rows, first.sample, labels, first.weights, class_of=by_class.class_of)]

    def _multilabel_part(self, X: Matrix, y: Any, weights: FloatArray) -> Part:
        if self.class_weight is not None or self.code is not None:
            raise InputError("class_weight and code are about classes, but y is a matrix of labels")
        labels, signs = signs_of(y, X.shape[0], "y")
        is_typed = hasattr(y, "dtype") and y.dtype != object
        self.classes_, self.multiclass_ = labels.astype(y.dtype) if is_typed else labels, "multilabel"
        rows, one_group = np.flatnonzero(weights), np.zeros(X.shape[0], dtype=np.intp)
        return _Part(
            rows, self._sample(X, weights).take(rows), signs[rows], weights[rows], class_of=one_group
        )

    def _checked_code(self) -> FloatArray:
        _, code = signs_of(self.code, len(self.classes_), "code")
        if len(np.unique(code, axis=0)) < len(code):
            raise InputError("two rows of code are equal, so their classes could not be told apart")
        return code

    def _problem(self, part: Part) -> Any:
        return problems.GSVM(part.sample, part.y, self.C, sample_weight=part.weights)

    def _machine(self, part: Part, solution: Solution) -> Machine:
        model, components = solution.model, []
        as_stored = sparse.csr_array if sparse.issparse(part.sample.matrix.X) else np.asarray
        for j in range(1 if model.one_label else len(model.signs)):
            function = model.component(j)
            w = None if function.w is None else as_stored(function.w[None])
            components.append(Machine(part.rows[function.support], function.coefficients, function.b, w))
        return _Machines(**vars(components[0]), components=components)

    def _keep(self, X: Matrix, parts: Sequence[Part], machines: Sequence[Machine]) -> None:
        assert isinstance(parts[0], _Part) and isinstance(machines[0], _Machines)
        self._keep_machines(X, machines[0].components, parts[0].class_of)
        self.probA_ = self.probB_ = np.empty(0)

    def _scores(self, values: FloatArray) -> FloatArray:
        if self.multiclass_ != "code":
            return super()._scores(values)
        positive = (self.code_ > 0).T
        scores = -(np.maximum(1 - values, 0) @ positive + np.maximum(1 + values, 0) @ ~positive)
        return np.asarray(scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
