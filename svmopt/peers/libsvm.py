"""LIBSVM, as scikit-learn ships it (Chang and Lin, ACM TIST 2, 2011)."""

from typing import Any

import numpy as np

from svmopt import problems
from svmopt.peers.library import KERNEL_NAMES, estimator_name, tightening_runs
from svmopt.problems.base import StandardProblem
from svmopt_solvers.arrays import largest
from svmopt_solvers.forms.solver import Hints, Iterates, solver
from svmopt_solvers.runtime.machine import memory_shortage


def _refusal(problem: Any) -> str | None:
    if estimator_name(problem) is None:
        return "LIBSVM does not have this formulation"
    diagonal = problem.form.gram.diagonal
    if isinstance(problem, problems.SVDD) and (
        problem.form.gram.linear or np.ptp(diagonal) > 1e-12 * largest(diagonal)
    ):
        return "LIBSVM's one-class problem equals SVDD only where K(x, x) is constant, as with an RBF kernel"
    return None if type(problem.kernel) in KERNEL_NAMES else memory_shortage(8.0 * len(problem.sample) ** 2)


@solver(takes_problem=True, takes_indefinite=True, refusal=_refusal, max_iter=10_000_000)
def libsvm(
    problem: StandardProblem, hints: Hints, *, shrinking: bool = True, cache_size: float = 2000.0
) -> Iterates:
    """SMO with second-order pair selection, a cache of `cache_size` megabytes, and one thread."""
    from sklearn import svm

    yield from tightening_runs(svm, problem, hints, 2000, shrinking=shrinking, cache_size=cache_size)
