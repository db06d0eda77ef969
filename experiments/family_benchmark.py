"""Measure transduction, the multiclass hinge and kernel logistic regression on public data.

    SVMOPT_DATA=FOLDER python experiments/family_benchmark.py [g50c] [text1] [joint] [logistic]

Each time covers everything from the rows to the model, the kernel matrix included, after a warm-up.
"""

import os
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from svmopt import kernels, problems, solve
from svmopt.io.formats.libsvm_text import read_libsvm

Result = tuple[float, Callable[[], Any]]
"""The objective, and a function that gives the model's labels for the unlabelled rows."""


def ours(X: Any, y: Any, hidden: Any, gamma: float, C: float, **options: Any) -> Result:
    solution = solve(
        problems.Transductive(X, y, hidden, C, positive_fraction=0.5, kernel=kernels.RBF(gamma), **options)
    )
    return solution.certificate.primal, partial(solution.model.predict, hidden)


def plain_switching(X: Any, y: Any, hidden: Any, gamma: float, C: float) -> Result:
    """Double C* from C/1024, and at each stage swap labels and refit with LIBSVM until no swap helps."""
    K, n, u = rbf_kernel(sparse.vstack([X, hidden]), gamma=gamma), len(y), hidden.shape[0]
    f = SVC(C=C, kernel="precomputed").fit(K[:n, :n], y).decision_function(K[:, :n])
    labels = np.concatenate([y, np.where(f[n:] > np.median(f[n:]), 1, -1)])
    for share in 2.0 ** np.arange(-10, 1):
        gain = np.inf
        while gain > 1e-6:
            fitted = SVC(C=C, kernel="precomputed").fit(K, labels, np.repeat([1, share], [n, u]))
            beta, support = fitted.dual_coef_[0], fitted.support_
            f = beta @ K[support] + fitted.intercept_
            loss = np.maximum(1 - labels * f, 0).sum()
            labels = np.concatenate([y, np.where(f[n:] > np.median(f[n:]), 1, -1)])
            gain = loss - np.maximum(1 - labels * f, 0).sum()
    return beta @ (f - fitted.intercept_)[support] / 2 + C * loss, lambda: np.sign(f[n:])


METHODS: dict[str, Callable[..., Result]] = {
    "inductive SVM": partial(ours, C_unlabeled=0),
    "plain switching, LIBSVM": plain_switching,
    "switching, 1 start": partial(ours, starts=1),
    "switching, 2 starts (default)": ours,
    "cccp, 2 starts": partial(ours, method="cccp"),
}


def transduction(name: str, gamma: float, C: float, folder: Path) -> None:
    X, y = read_libsvm(folder / f"{name}.xz")
    splits = np.loadtxt(folder / f"{name}.labelled.csv", delimiter=",", dtype=int)
    print(f"{name}, {len(splits)} splits: mean error, mean objective, median seconds")
    for label, method in METHODS.items():
        results = []
        for known in splits:
            hidden = np.setdiff1d(np.arange(len(y)), known)
            began = perf_counter()
            objective, predict = method(X[known], y[known], X[hidden], gamma, C)
            results.append((perf_counter() - began, objective, np.mean(predict() != y[hidden])))
        seconds, objectives, errors = np.transpose(results)
        print(
            f"  {label:<30}{errors.mean():7.2%}{objectives.mean():9.1f}{np.median(seconds):8.3f}", flush=True
        )


def large(name: str, formulation: Callable[..., Any], gamma: float, folder: Path) -> None:
    X, y = read_libsvm(folder / f"{name}.xz")
    solve(formulation(X[::30], y[::30], 10, kernel=kernels.RBF(gamma)), tol=0.1)
    tracemalloc.start()
    began = perf_counter()
    solution = solve(formulation(X, y, 10, kernel=kernels.RBF(gamma)))
    seconds, peak = perf_counter() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = solution.problem.form.size
    print(f"{formulation.__name__} on {name}, C 10, γ {gamma}, {size:,} variables: {solution.status}")
    print(
        f"  gap {solution.certificate.relative_gap:.1e}, {solution.iterations:,} iterations, {seconds:.1f} s"
    )
    print(
        f"  arrays peak at {peak / 2**20:,.0f} MiB; G would take {8 * size**2 / 2**20:,.0f} MiB", flush=True
    )


CASES: dict[str, Callable[[Path], None]] = {
    "g50c": partial(transduction, "g50c", 0.000346, 19),
    "text1": partial(transduction, "text1", 0.0408, 31),
    "joint": partial(large, "letter", problems.MulticlassHinge, 2),
    "logistic": partial(large, "magic", problems.KernelLogistic, 0.1),
}

if __name__ == "__main__":
    if "SVMOPT_DATA" not in os.environ or not set(sys.argv[1:]) <= CASES.keys():
        sys.exit(__doc__)
    for case in sys.argv[1:] or CASES:
        CASES[case](Path(os.environ["SVMOPT_DATA"]))
