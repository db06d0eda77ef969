"""The support vector classifiers."""

from typing import Any

from svmopt import problems
from svmopt.estimators.classification import KernelClassifier
from svmopt.estimators.parts import Part


class SVC(KernelClassifier):
    """Soft-margin classification, with the parameters and attributes of `sklearn.svm.SVC`.

    Args:
        C: The cost of a margin violation. Infinity asks for a hard margin.
        kernel: "linear", "poly", "rbf", "sigmoid", "precomputed", one of `svmopt.kernels`, or a function.
        tol: The certified relative gap between the model's objective and the optimum.
        probability: Fit Platt's sigmoids too. `predict` does not change, and `predict_proba` agrees with it.
        break_ties: Has no effect: tied votes always go to the larger decision value.
        multiclass: "ovo" votes among pairs, "ovr" fits each class against the rest, "coupling" takes
            the most probable class, and "joint" solves one multiclass hinge problem.
        solver: One of `svmopt.solving.SOLVER_NAMES`, or a generator function.
        solver_options: More arguments for `svmopt.solve`, such as {"time_limit": 10}.
        warm_start: Start from the last fit's coefficients.
        n_jobs: The number of threads. The default is every core.

    Attributes:
        certificate_: Bounds on the optimum, with the gap and the KKT residuals.
    """

    C: float
    _schemes = (*KernelClassifier._schemes, "joint")

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-5,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: Any = "auto",
        solver_options: dict[str, Any] | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _problem(self, part: Part) -> Any:
        problem = problems.MulticlassHinge if self.multiclass_ == "joint" else problems.CSVC
        return problem(part.sample, part.y, self.C, sample_weight=part.weights)


class NuSVC(KernelClassifier):
    """Classification in which `nu` bounds the share of margin errors. The other parameters are `SVC`'s."""

    nu: float
    _gamma_counts_class_weights = True

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-5,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: Any = "auto",
        solver_options: dict[str, Any] | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _problem(self, part: Part) -> Any:
        return problems.NuSVC(part.sample, part.y, self.nu, sample_weight=part.weights)
