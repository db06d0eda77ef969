"""A fitted model of any origin, as the functions that it has and the problems that they claim to solve."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import svm

import svmopt
from svmopt.estimators.base import KernelEstimator
from svmopt.estimators.kernel_choice import chosen_kernel
from svmopt.estimators.layout import unpacked
from svmopt.estimators.parts import Machine
from svmopt.io.libsvm_model import LibsvmModel
from svmopt.problems.catalog import LIBSVM_ESTIMATORS, libsvm_parameters
from svmopt_solvers.arrays import IntArray, dense, largest
from svmopt_solvers.errors import InputError

FOREIGN_TOL = 1e-3
"""LIBSVM stops on another measure than the gap. With its defaults the gap is seldom above this."""

_SCIKIT_LEARN = {getattr(svm, name): svm_type for svm_type, name in LIBSVM_ESTIMATORS.items()}


@dataclass(frozen=True)
class Claim:
    estimator: Any
    """States the problems. Its kernel is a fixed one, so that γ does not depend on the data."""
    machines: list[Machine]
    """One for each problem. Their `support` counts among `vectors`."""
    vectors: Any
    rows: IntArray | None
    """Where the model says that its vectors stood in the training data."""
    classes: Any
    tol: float


def claim_of(fitted: Any, given: dict[str, Any]) -> Claim:
    """`given` holds the problem's parameters. A LIBSVM model needs them; they override any other's."""
    if isinstance(fitted, LibsvmModel):
        claim = _of_libsvm(fitted, given)
    elif isinstance(fitted, (KernelEstimator, *_SCIKIT_LEARN)):
        if not hasattr(fitted, "support_"):
            raise InputError(f"this {type(fitted).__name__} is not fitted yet")
        claim = _of_ours(fitted) if isinstance(fitted, KernelEstimator) else _of_sklearn(fitted)
    else:
        raise InputError(
            f"verify takes a kernel SVM of svmopt, scikit-learn or LIBSVM, not a {type(fitted).__name__}"
        )
    if spare := [name for name in given if name not in claim.estimator.get_params()]:
        raise InputError(f"this model's problem, that of {type(claim.estimator).__name__}, has no {spare[0]}")
    claim.estimator.set_params(**given)
    return claim


def _of_ours(fitted: Any) -> Claim:
    estimator = copy(fitted).set_params(kernel=fitted.kernel_)
    machines = by_position(fitted.machines(), fitted.support_)
    return Claim(
        estimator,
        machines,
        fitted.support_vectors_,
        fitted.support_,
        getattr(fitted, "classes_", None),
        fitted.tol,
    )


def by_position(machines: list[Machine], support: IntArray) -> list[Machine]:
    """Count each machine's support among the estimator's support vectors, in place of its training rows."""
    order = np.argsort(support)
    return [replace(m, support=order[np.searchsorted(support, m.support, sorter=order)]) for m in machines]


def _estimator_of(svm_type: str) -> tuple[Any, list[str]]:
    """Our estimator for one of LIBSVM's types, and the parameters that state its problem."""
    return getattr(svmopt, LIBSVM_ESTIMATORS[svm_type]), libsvm_parameters(svm_type)


def _of_sklearn(fitted: Any) -> Claim:
    if callable(fitted.kernel):
        raise InputError(
            "scikit-learn keeps no support vectors for a kernel function: fit it with kernel='precomputed'"
        )
    ours, names = _estimator_of(
        next(name for kind, name in _SCIKIT_LEARN.items() if isinstance(fitted, kind))
    )
    kernel = chosen_kernel(fitted.kernel, fitted.degree, float(fitted._gamma), fitted.coef0, None, np.ones(0))
    estimator = ours(kernel=kernel, **{name: getattr(fitted, name) for name in names})
    classes = getattr(fitted, "classes_", None)
    if classes is not None:
        estimator.class_weight = dict(zip(classes.tolist(), fitted.class_weight_, strict=True))
    layout = SimpleNamespace(
        support_=np.arange(len(fitted.support_)),
        dual_coef_=dense(fitted.dual_coef_),
        intercept_=fitted.intercept_,
        n_support_=fitted.n_support_,
        multiclass_="ovo" if classes is not None and len(classes) > 2 else None,
    )
    return Claim(estimator, unpacked(layout), fitted.support_vectors_, fitted.support_, classes, FOREIGN_TOL)


def _of_libsvm(model: LibsvmModel, given: dict[str, Any]) -> Claim:
    ours, names = _estimator_of(model.svm_type)
    if absent := [name for name in names if name not in given]:
        hint = f" Its largest coefficient is {largest(model.coefficients):.10g}, so C was at least that." * (
            "C" in absent
        )
        raise InputError(
            f"a LIBSVM model does not store its parameters: give --{' and --'.join(absent)}.{hint}"
        )
    if model.labels is None:
        machines = [Machine(np.arange(len(model.coefficients)), model.coefficients[:, 0], -model.rho[0])]
        return Claim(ours(kernel=model.kernel), machines, model.vectors, model.serial, None, FOREIGN_TOL)

    # LIBSVM has its classes in the order in which it met them, and our problems have them sorted.
    order, rho = np.argsort(model.labels).tolist(), dict(zip(model.pairs, model.rho, strict=True))
    machines = []
    for positive, negative in combinations(order if len(order) > 2 else order[::-1], 2):
        i, j = sorted((positive, negative))
        sign, first, second = 1 if positive == i else -1, model.members(i), model.members(j)
        coefficients = sign * np.r_[model.coefficients[first, j - 1], model.coefficients[second, i]]
        used = coefficients != 0
        machines.append(Machine(np.r_[first, second][used], coefficients[used], -sign * rho[i, j]))
    return Claim(
        ours(kernel=model.kernel), machines, model.vectors, model.serial, model.labels[order], FOREIGN_TOL
    )
