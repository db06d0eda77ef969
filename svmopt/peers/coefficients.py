"""From a fitted model's coefficients back to the standard form's β."""

import numpy as np

from svmopt.problems.base import StandardProblem
from svmopt.problems.classification import NuSVC
from svmopt.problems.multiclass import MulticlassHinge
from svmopt.problems.one_class import SVDD
from svmopt.problems.regression import NuSVR, RegressionProblem
from svmopt_solvers.arrays import FloatArray


def dual_point(problem: StandardProblem, coefficients: FloatArray) -> FloatArray:
    """Return the β behind a model that has one signed coefficient for each of the problem's rows."""
    form = problem.form
    if isinstance(problem, NuSVC | SVDD):  # These models fix β only up to a factor.
        total = coefficients[form.members[0]].sum()
        beta = coefficients * (form.sums[0] / total) if total > 0 else coefficients
        # Rounding in the factor would make every variable at its bound look free.
        bound = np.where(beta > 0, form.upper, form.lower)
        return np.where(np.isclose(beta, bound, rtol=1e-12, atol=0), bound, beta)
    if isinstance(problem, MulticlassHinge):  # A row has one for each class; those of the wrong ones are −β.
        return np.asarray(-coefficients[problem.y[:, None] != np.arange(len(problem.classes))])
    if not isinstance(problem, RegressionProblem):
        return coefficients
    above, below = np.maximum(coefficients, 0), np.minimum(coefficients, 0)
    if isinstance(problem, NuSVR) and (missing := form.sums[0] - above.sum()) > 1e-9 * form.sums[0]:
        # In a tube of width 0 a row's two variables may cancel, and the model shows only their sum.
        room = np.maximum(problem.C * problem.weights - np.abs(coefficients), 0)
        shared = room * (missing / max(room.sum(), missing))
        above, below = above + shared, below - shared
    return np.concatenate([above, below])
