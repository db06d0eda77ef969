"""The built-in formulations, looked up by what they declare."""

from collections.abc import Mapping

from svmopt import problems
from svmopt.problems.base import Problem

FORMULATIONS: Mapping[str, type[Problem]] = {
    name: kind for name in problems.__all__ if (kind := getattr(problems, name)).task
}
DEFAULTS: Mapping[str, type[Problem]] = {
    str(kind.task): kind for kind in (problems.CSVC, problems.EpsilonSVR, problems.OneClass)
}
"""The formulation of each task, when none is named."""

BY_ESTIMATOR: Mapping[str, type[Problem]] = {
    kind.estimator: kind
    for kind in sorted(FORMULATIONS.values(), key=lambda kind: not kind.estimator_settings)
    if kind.estimator
}
"""The formulation that each estimator fits by default."""

LIBSVM_ESTIMATORS = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
"""scikit-learn's name for each of LIBSVM's types, which our estimator of that type shares."""


def libsvm_parameters(svm_type: str) -> list[str]:
    """Those of LIBSVM's parameters that this type uses."""
    return [name for name in BY_ESTIMATOR[LIBSVM_ESTIMATORS[svm_type]].parameters() if name in _LIBSVM_HAS]


_LIBSVM_HAS = ("C", "nu", "epsilon")
