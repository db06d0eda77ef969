"""Kernel logistic regression."""

from dataclasses import dataclass
from typing import Any

from svmopt import problems
from svmopt.estimators.shared.classification import KernelClassifier
from svmopt.estimators.shared.parameters import ClassParameters
from svmopt.problems.parts import Part


@dataclass(kw_only=True, eq=False, repr=False)
class KernelLogisticRegression(KernelClassifier, ClassParameters):
    """A kernel classifier whose decision values are log-odds, so that its probabilities need no calibration.

    The parameters are `SVC`'s. Every training row has a coefficient, so prediction costs more than an SVM's.

    Args:
        multiclass: "coupling" joins the probabilities of class pairs, "ovo" votes among the pairs,
            and "ovr" fits each class against the rest.
    """

    C: float = 1.0
    multiclass: str = "coupling"
    decision_function_shape: str = "ovr"
    _is_calibrated = False

    def _problem(self, part: Part) -> Any:
        return problems.KernelLogistic(part.sample, part.y, self.C, sample_weight=part.weights)

    def _wants_probabilities(self) -> bool:
        return True
