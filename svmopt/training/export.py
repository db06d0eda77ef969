"""Our models in LIBSVM's terms."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmopt.estimators.base import KernelEstimator
from svmopt.estimators.classifiers import NuSVC
from svmopt.estimators.outliers import SVDD, OneClassSVM
from svmopt.estimators.regressors import SVR, NuSVR
from svmopt.io.kernel_file import KernelColumns
from svmopt.io.libsvm_model import LibsvmModel, serial_vectors
from svmopt.io.libsvm_model_file import write_libsvm_model
from svmopt.io.preparation import Preparation
from svmopt.io.table import listed
from svmopt.io.writing import write_atomically
from svmopt.kernels import RBF, Precomputed
from svmopt.training.claims import by_position
from svmopt.training.model import Model
from svmopt_solvers.arrays import dense, largest
from svmopt_solvers.errors import InputError

_SVM_TYPES = {
    NuSVC: "nu_svc",
    SVR: "epsilon_svr",
    NuSVR: "nu_svr",
    OneClassSVM: "one_class",
    SVDD: "one_class",
}


def export_libsvm(model: Any, path: str | Path, range_path: str | Path | None = None) -> dict[Any, int]:
    """Write a `Model` or a fitted estimator as a LIBSVM model file. Return each class's number there.

    That file cannot hold scaling, so a model that scales needs `range_path` too, for `svm-scale -r`.
    """
    model = getattr(model, "best_estimator_", model)
    estimator = model.estimator if isinstance(model, Model) else model
    exported = estimator if isinstance(estimator, LibsvmModel) else _as_libsvm(estimator)
    ranges = None
    preparation = model.preparation if isinstance(model, Model) else None
    if isinstance(preparation, KernelColumns):
        exported = replace(exported, vectors=serial_vectors(preparation.columns[exported.serial]))
    elif preparation:
        exported, ranges = _in_the_files_indices(exported, preparation, model.schema.first_index)
    if ranges and range_path is None:
        raise InputError(
            "the model scales its features, and a LIBSVM model file cannot. Pass --range FILE to get the "
            "scaling for svm-scale too, or train with --scale none"
        )
    if range_path is not None and not ranges:
        raise InputError("the model does not scale its features, so there is no range file to write")
    labels = [] if exported.labels is None else exported.labels.tolist()
    numbers = _class_numbers(labels)
    if labels:
        exported = replace(exported, labels=np.array([numbers[label] for label in labels]))
    if ranges and range_path is not None:
        write_atomically(range_path, ranges)
    write_libsvm_model(exported, path)
    return numbers


def _class_numbers(labels: list[Any]) -> dict[Any, int]:
    """LIBSVM's labels are 32-bit integers. Any others are numbered from 1, in sorted order."""
    if all(isinstance(label, int | float) and label % 1 == 0 and abs(label) < 2**31 for label in labels):
        return {label: int(label) for label in sorted(labels)}
    return {label: number for number, label in enumerate(sorted(labels), 1)}


def _as_libsvm(estimator: Any) -> LibsvmModel:
    if not isinstance(estimator, KernelEstimator) or not hasattr(estimator, "dual_coef_"):
        raise InputError(
            f"only a fitted svmopt estimator can be exported, not this {type(estimator).__name__}"
        )
    scheme, kernel = getattr(estimator, "multiclass_", None), estimator.kernel_
    scheme = "coupling" if getattr(estimator, "follows_probabilities_", False) else scheme
    if scheme not in (None, "binary", "ovo"):
        raise InputError(f"LIBSVM decides by votes among pairs of classes, and this model by {scheme!r}")
    if isinstance(estimator, SVDD) and not isinstance(kernel, RBF):
        raise InputError(
            f"a LIBSVM model file cannot hold a {type(estimator).__name__} with the kernel {kernel}"
        )
    svm_type = _SVM_TYPES.get(type(estimator), "c_svc")
    vectors, coefficients = sparse.csr_matrix(estimator.support_vectors_), dense(estimator.dual_coef_).T
    rho, first_index = -estimator.intercept_, 1
    if isinstance(kernel, Precomputed):
        vectors, first_index = serial_vectors(estimator.support_), 0
    if isinstance(estimator, SVDD):  # its decision value is 2·(Σβ·K + b) − 1
        return LibsvmModel(svm_type, kernel, vectors, 2 * coefficients, 2 * rho + 1)

    # LIBSVM lists the class of positive values first.
    order = [1, 0] if scheme == "binary" else list(range(len(estimator.n_support_)))
    class_of = np.repeat(order, estimator.n_support_)
    for i, column, rest in _rest_of_the_weights(estimator):
        vectors, class_of = sparse.vstack([vectors, rest], format="csr"), np.append(class_of, i)
        coefficients = np.vstack([coefficients, np.eye(coefficients.shape[1])[column]])
    rows = np.argsort(class_of, kind="stable")
    model = LibsvmModel(svm_type, kernel, vectors[rows], coefficients[rows], rho, first_index=first_index)
    if scheme is None:
        return model
    sigmoids = (estimator.probA_, estimator.probB_) if len(getattr(estimator, "probA_", ())) else None
    sizes = np.bincount(class_of, minlength=len(order))
    return replace(model, labels=estimator.classes_[order], class_sizes=sizes, sigmoids=sigmoids)


def _rest_of_the_weights(estimator: Any) -> list[tuple[int, int, Any]]:
    """A linear model keeps its solver's own w. What Σβx lacks of it becomes one more support vector.

    Each comes with the class and the column of coefficients that put it into its own pair's function.
    """
    machines = by_position(estimator.machines(), estimator.support_)
    first, second = np.triu_indices(max(len(estimator.n_support_), 2), 1)
    found = []
    for i, j, machine in zip(first, second, machines, strict=True):
        if machine.w is not None:
            w = dense(machine.w)[0]
            rest = w - estimator.support_vectors_[machine.support].T @ machine.coefficients
            if largest(rest) > 1e-12 * largest(w):
                found.append((int(i), int(j) - 1, sparse.csr_matrix(rest)))
    return found


def _in_the_files_indices(
    exported: LibsvmModel, preparation: Preparation, first_index: int
) -> tuple[LibsvmModel, str | None]:
    """Give the features their indices in the training file again, and write the scaling as svm-scale does."""
    if preparation.categories_:
        names = listed(list(preparation.categories_))
        raise InputError(f"a LIBSVM model takes only numbers, and these columns hold text: {names}")
    scaling, vectors = preparation.scaling_, exported.vectors
    if not scaling.is_affine:
        raise InputError(
            "the model sets wild values aside or compresses heavy tails, and svm-scale cannot. "
            "Train it with --scale standard, minmax or none"
        )
    used = np.arange(vectors.shape[1]) if preparation.used_ is None else preparation.used_
    shape = (vectors.shape[0], used[-1] + 1)
    vectors = sparse.csr_matrix((vectors.data, used[vectors.indices], vectors.indptr), shape=shape)
    exported = replace(exported, vectors=vectors, first_index=first_index)
    if not scaling.offset.any() and (scaling.divisor == 1).all():
        return exported, None
    # svm-scale sends each feature's two numbers to 0 and 1, along a line that goes on beyond them.
    ends = zip(
        (used + first_index).tolist(),
        scaling.offset.tolist(),
        (scaling.offset + scaling.divisor).tolist(),
        strict=True,
    )
    return exported, "x\n0 1\n" + "".join(f"{index} {low!r} {high!r}\n" for index, low, high in ends)
