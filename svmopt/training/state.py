"""Models as plain data: JSON values that refer to NumPy arrays. Loading builds only the types listed here."""

from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

import svmopt
from svmopt.io.columns import Column
from svmopt.io.examples import Schema
from svmopt.io.kernel_file import KernelColumns
from svmopt.io.preparation import Preparation, Scaling
from svmopt.kernels import RBF, Linear, Polynomial, Precomputed, Sigmoid
from svmopt.problems.catalog import BY_ESTIMATOR
from svmopt.training.model import Model
from svmopt.training.scores import Score
from svmopt_solvers.errors import InputError
from svmopt_solvers.forms.results import Certificate, Status

# These names, and the names of their fields and fitted attributes, are part of the file format.
ESTIMATORS = tuple(BY_ESTIMATOR)
_PARTS = (Model, Schema, Column, Preparation, KernelColumns, Scaling, Score, Certificate)
_TYPES: dict[str, Any] = {
    kind.__name__: kind for kind in (*_PARTS, Linear, Polynomial, RBF, Sigmoid, Precomputed)
}

Arrays = dict[str, NDArray[Any]]


def _type_named(name: str) -> Any:
    return getattr(svmopt, name) if name in ESTIMATORS else _TYPES.get(name)


def _is_fitted_attribute(name: str) -> bool:
    return name == "_coef" or (name.endswith("_") and not name.startswith("_"))


def encode(value: Any, arrays: Arrays) -> Any:
    """Return a JSON value, and add the arrays that it refers to. A JSON object always has a "type"."""

    def each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays) for name, item in values.items()}

    name = type(value).__name__
    if isinstance(value, np.generic):
        return encode(value.item(), arrays)
    if isinstance(value, Status) or (isinstance(value, float) and not isfinite(value)):
        return {"type": name, "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"type": "dict", "items": encode([list(item) for item in value.items()], arrays)}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"type": "objects", "items": encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays[file := f"arrays/{len(arrays)}.npy"] = value
        return {"type": "array", "file": file}
    if sparse.issparse(value):
        csr = value.tocsr()
        return {
            "type": "csr",
            **each({part: getattr(csr, part) for part in ("data", "indices", "indptr", "shape")}),
        }
    if type(value) is not _type_named(name):
        what = "a function" if callable(value) else f"a {type(value).__module__}.{name}"
        raise InputError(
            f"{what} cannot go into a model file, which holds only data and svmopt's own estimators"
        )
    if is_dataclass(value):
        return {
            "type": name,
            "fields": each({field.name: getattr(value, field.name) for field in fields(value)}),
        }
    fitted = {key: item for key, item in vars(value).items() if _is_fitted_attribute(key)}
    return {"type": name, "fields": each(_parameters(value)), "fitted": each(fitted)}


def _parameters(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters, without the two live objects that play no part once the fit is over."""
    parameters: dict[str, Any] = estimator.get_params(deep=False)
    if not isinstance(parameters.get("solver", ""), str):
        parameters |= {"solver": "auto", "solver_options": None}
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None
    return parameters


def decode(value: Any, arrays: Arrays) -> Any:
    def each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: decode(item, arrays) for name, item in values.items()}

    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "float":
            return float(value["value"])
        case "Status":
            return Status(value["value"])
        case "tuple":
            return tuple(decode(value["items"], arrays))
        case "dict":
            return dict(decode(value["items"], arrays))
        case "objects":
            return np.array(decode(value["items"], arrays), dtype=object)
        case "array":
            return arrays[value["file"]]
        case "csr":
            parts = each(value)
            matrix = sparse.csr_array(
                (parts["data"], parts["indices"], parts["indptr"]), shape=parts["shape"]
            )
            matrix.check_format()  # compiled code trusts the indices
            return matrix
    kind = _type_named(value["type"])
    if kind is None:
        raise ValueError(f"it asks for the unknown type {value['type']!r}")
    built = kind(**each(value["fields"]))
    vars(built).update(
        {key: item for key, item in each(value.get("fitted", {})).items() if _is_fitted_attribute(key)}
    )
    return built
