"""A case's `problem` and `kernel`. Their keys are read from the classes' own signatures."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from svmopt import kernels, problems
from svmopt.estimators.kernel_choice import scaled_gamma
from svmopt.experiment.config import CaseOptions, Multiclass
from svmopt.experiment.grid import axis
from svmopt.experiment.records import Task
from svmopt.experiment.split import Split
from svmopt.problems.base import Problem
from svmopt.problems.sample import Sample
from svmopt_solvers.errors import InputError, unknown_name

KERNELS = {
    "linear": kernels.Linear,
    "rbf": kernels.RBF,
    "poly": kernels.Polynomial,
    "sigmoid": kernels.Sigmoid,
    "precomputed": kernels.Precomputed,
}

_GIVEN_BY_US = ("X", "y", "X_unlabeled", "kernel", "sample_weight")
_REGRESSION = ("EpsilonSVR", "NuSVR")
_ANY_CLASSES = ("MulticlassHinge",)


@dataclass(frozen=True)
class Formulation:
    """A problem without its data."""

    problem: str
    kernel: str
    parameters: dict[str, Any]
    kernel_parameters: dict[str, Any]
    multiclass: Multiclass | None = None
    given: list[str] = field(default_factory=list, repr=False)
    """The parameters that the config sets, in its order."""

    @property
    def task(self) -> Task:
        if "y" not in _keywords(_problems()[self.problem]):
            return "one-class"
        return "regression" if self.problem in _REGRESSION else "classification"

    @property
    def transductive(self) -> bool:
        return "X_unlabeled" in _keywords(_problems()[self.problem])

    @property
    def settings(self) -> dict[str, Any]:
        scheme = {"multiclass": self.multiclass} if self.multiclass else {}
        return (
            {"problem": self.problem, "kernel": self.kernel}
            | self.parameters
            | self.kernel_parameters
            | scheme
        )

    def fitted_to(self, split: Split) -> "Formulation":
        """Settle what depends on the rows: γ = 1 / (features × variance), and the scheme for many classes."""
        own = dict(self.kernel_parameters)
        if own.get("gamma") == "scale":
            own["gamma"] = scaled_gamma(split.training_features(), np.ones(split.rows))
        scheme = self.multiclass or ("ovr" if self.transductive else "ovo")
        in_parts = len(split.classes) > 2 and self.problem not in _ANY_CLASSES
        if in_parts and self.transductive and scheme == "ovo":
            raise InputError("unlabelled rows belong to no pair of classes: use multiclass = 'ovr'")
        return replace(self, kernel_parameters=own, multiclass=scheme if in_parts else None)

    def inductive(self) -> "Formulation":
        """The SVM that a transductive one is compared with."""
        return replace(self, problem="CSVC", parameters={"C": self.parameters["C"]})

    def build(self, split: Split) -> Problem:
        data = [split.X] if self.task == "one-class" else [split.X, split.y]
        if self.transductive:
            data.append(split.X_hidden)
        elif split.precomputed and split.X_hidden is not None:  # the model keeps the hidden rows' columns
            data[0] = Sample.of(split.training_features(), kernels.Precomputed()).take(
                np.arange(len(split.X))
            )
        try:
            kernel = KERNELS[self.kernel](**self.kernel_parameters)
            problem: Problem = _problems()[self.problem](*data, kernel=kernel, **self.parameters)
        except TypeError as error:
            raise InputError(f"a parameter has the wrong type: {error}") from None
        return problem


def check_keys(table: Mapping[str, Any], own: Collection[str]) -> None:
    """Refuse a key that neither a case, nor any of this table's problems and kernels, takes."""
    parameters = [name for kind in (*_problems().values(), *KERNELS.values()) for name in _defaults(kind)]
    for key in table:
        if key not in own and key not in parameters:
            raise unknown_name("key", key, [*own, *parameters])
    if "problem" not in table:
        raise InputError(f"the key 'problem' is missing. Choose from: {', '.join(_problems())}")
    names = [_problem_name(name) for name in axis("problem", table["problem"])]
    forms = [_kernel_name(name) for name in axis("kernel", table.get("kernel", "linear"))]
    kinds = [*(_problems()[name] for name in names), *(KERNELS[name] for name in forms)]
    taken = dict.fromkeys(name for kind in kinds for name in _defaults(kind))
    for key in table:
        if key not in own and key not in taken:
            raise InputError(
                f"{key} has no effect on {' or '.join(names)} with the {' or '.join(forms)} kernel, "
                f"which takes {', '.join(taken) or 'no parameters'}"
            )


def formulate(options: CaseOptions, values: Mapping[str, Any]) -> Formulation:
    """The formulation at one point of a grid. It takes those of `values` that apply to it."""
    problem, kernel = _problem_name(options.problem), _kernel_name(options.kernel)
    defaults = [_defaults(_problems()[problem]), _defaults(KERNELS[kernel])]
    defaults[1] |= {"gamma": "scale"} if "gamma" in defaults[1] else {}
    parameters, kernel_parameters = (
        {key: value for key, default in own.items() if (value := _like(default, key, values)) is not None}
        for own in defaults
    )
    given = [key for key in values if key in parameters or key in kernel_parameters]
    return Formulation(problem, kernel, parameters, kernel_parameters, options.multiclass, given)


def _like(default: Any, key: str, values: Mapping[str, Any]) -> Any:
    """The config's value, with C = 1 read as C = 1.0, so that both name the same run."""
    value = values.get(key, default)
    if isinstance(value, bool) and not isinstance(default, bool):
        raise InputError(f"{key} cannot be true or false")
    if key == "gamma" and isinstance(value, str) and value != "scale":
        raise InputError(f'gamma must be a number, with no quotes, or "scale", not {value!r}')
    return (
        float(value) if isinstance(value, int) and (isinstance(default, float) or key == "gamma") else value
    )


@cache
def _problems() -> dict[str, Any]:
    found = {name: getattr(problems, name) for name in problems.__all__}
    classes = {
        name: kind for name, kind in found.items() if inspect.isclass(kind) and issubclass(kind, Problem)
    }
    return {name: kind for name, kind in classes.items() if "X" in _keywords(kind)}


@cache
def _keywords(kind: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters


def _defaults(kind: type) -> dict[str, Any]:
    return {name: given.default for name, given in _keywords(kind).items() if name not in _GIVEN_BY_US}


def _problem_name(name: object) -> str:
    if not isinstance(name, str) or name not in _problems():
        raise unknown_name("problem", name, _problems())
    return name


def _kernel_name(name: object) -> str:
    """The classes' own names, RBF and Polynomial, are welcome too."""
    for short, kind in KERNELS.items():
        if str(name).lower() in (short, kind.__name__.lower()):
            return short
    raise unknown_name("kernel", name, KERNELS)
