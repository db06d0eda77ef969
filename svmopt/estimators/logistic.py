"""Kernel logistic regression."""

from typing import Any

from svmopt import problems
from svmopt.estimators.classification import KernelClassifier
from svmopt.problems.parts import Part


class KernelLogisticRegression(KernelClassifier):
    """A kernel classifier whose decision values are log-odds, so that its probabilities need no calibration.

    The parameters are `SVC`'s. Every training row has a coefficient, so prediction costs more than an SVM's.

    Args:
        multiclass: "coupling" joins the probabilities of class pairs, "ovo" votes among the pairs,
            and "ovr" fits each class against the rest.
    """

    C: float
    _is_calibrated = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-5,
        max_iter: int = -1,
        multiclass: str = "coupling",
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        solver: Any = "auto",
        solver_options: dict[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _problem(self, part: Part) -> Any:
        return problems.KernelLogistic(part.sample, part.y, self.C, sample_weight=part.weights)

    def _wants_probabilities(self) -> bool:
        return True
