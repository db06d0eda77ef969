"""A model that takes data as its user has it: files or frames in, the user's own labels out."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from svmopt.estimators.rankers import KernelRanker
from svmopt.io.columns.kinds import Column, number_text
from svmopt.io.examples import (
    CLASSIFICATION,
    ONE_CLASS,
    RANKING,
    REGRESSION,
    Examples,
    Schema,
    read_examples_like,
)
from svmopt.io.libsvm.kernel_file import KernelColumns
from svmopt.io.libsvm.model import CLASSIFIERS, LibsvmModel
from svmopt.io.preparation import Preparation, select_columns
from svmopt.io.rows.unlabelled import zero_as_unlabelled
from svmopt.io.spelling import matches
from svmopt.io.table import ReadOptions
from svmopt.training.scores import Score, score
from svmopt_solvers.forms.results import Certificate
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """How the training data was read and prepared, and the estimator that was fitted to it.

    ``data`` is always a path, a DataFrame, an array or a sparse matrix.
    """

    schema: Schema
    preparation: Preparation | KernelColumns | None
    estimator: Any
    cross_validation: Score | None = None
    notes: list[str] = field(default_factory=list)
    """What training reported about the data and the search."""

    @classmethod
    def of(cls, fitted: Any, target: str | None = None) -> "Model":
        """Wrap an estimator or a LIBSVM model, which take their features unprepared."""
        model = fitted if isinstance(fitted, Model) else cls(_plain_schema(fitted), None, fitted)
        if target is None:
            return model
        column = replace(model.schema.target or Column(""), name=target)
        return replace(model, schema=replace(model.schema, target=column))

    @property
    def certificate(self) -> Certificate:
        certificate: Certificate = self.estimator.certificate_
        return certificate

    @property
    def classes(self) -> Any:
        """The labels, in the order of the columns of ``predict_proba``. None unless it is a classifier."""
        return getattr(self.estimator, "classes_", None)

    def read(self, data: Any, options: ReadOptions | None = None) -> Examples:
        """Read data as the training data was read, with its labels spelled as they were then."""
        examples = data if isinstance(data, Examples) else read_examples_like(data, self.schema, options)
        if examples.y is None or self.classes is None:
            return examples
        if hasattr(self.estimator, "transduction_") and self.classes.tolist() == [-1, 1]:
            examples = zero_as_unlabelled(examples)
        distinct, codes = np.unique(examples.y, return_inverse=True)
        given, known = distinct.tolist(), self.classes.tolist()
        found = matches(list(map(_label_text, given)), list(map(_label_text, known)))
        labels = [known[i] if i >= 0 else label for i, label in zip(found, given, strict=True)]
        return replace(examples, y=np.array(labels, dtype=object)[codes])

    def prepare(self, data: Any) -> Any:
        """The matrix that the estimator sees."""
        features = self.read(data).features
        if self.preparation is not None:
            return self.preparation.transform(features)
        if sparse.issparse(features) and not isinstance(self.estimator, LibsvmModel):
            return select_columns(features, np.arange(self.schema.width))
        return features

    def predict(self, data: Any) -> Any:
        return self.estimator.predict(self.prepare(data))

    def decision_function(self, data: Any) -> FloatArray:
        return np.asarray(self.estimator.decision_function(self.prepare(data)))

    def predict_proba(self, data: Any) -> FloatArray:
        if self.classes is None:
            raise InputError(
                f"only a classifier has probabilities, and this model's task is {self.schema.task}"
            )
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError("this model has no probabilities. Train it again with --probabilities")
        return np.asarray(self.estimator.predict_proba(self.prepare(data)))

    def score(self, data: Any) -> float:
        """The accuracy, R² or NDCG@10, on the rows that have a target."""
        examples = self.read(data)
        if not examples.labelled.any():
            raise InputError(f"{examples.table.source} has no target values to score against")
        examples = examples.take(examples.labelled)
        return score(self.schema.task, examples.y, self.predict(examples), examples.queries).value

    def __repr__(self) -> str:
        target = f" of {self.schema.target.name!r}" if self.schema.target else ""
        return f"Model({self.schema.task}{target}, {self.estimator!r})"


def _label_text(label: Any) -> str:
    return number_text(label) if isinstance(label, float) else str(label)


def _plain_schema(fitted: Any) -> Schema:
    if isinstance(fitted, LibsvmModel):
        tasks = dict.fromkeys(CLASSIFIERS, CLASSIFICATION) | {"one_class": ONE_CLASS}
        task = tasks.get(fitted.svm_type, REGRESSION)
        precomputed = fitted.serial is not None
        return Schema(task, Column("label"), (), fitted.width, fitted.first_index, precomputed=precomputed)
    task = CLASSIFICATION if is_classifier(fitted) else REGRESSION if is_regressor(fitted) else ONE_CLASS
    task = RANKING if isinstance(fitted, KernelRanker) else task
    is_text = task == CLASSIFICATION and fitted.classes_.dtype.kind not in "iuf"
    target = Column("label", is_text, literal=tuple(map(str, fitted.classes_)) if is_text else ())
    if get_tags(fitted).input_tags.pairwise:
        return Schema(task, target, width=fitted.n_features_in_, precomputed=True)
    names = tuple(getattr(fitted, "feature_names_in_", ()))
    return Schema(task, target, tuple(map(Column, names)), fitted.n_features_in_, all_names=names)
