"""The certificate of one function of a finished model, recomputed from the training data.

P is taken at the function exactly as it predicts, with its own bias, and D at its coefficients once they are
projected onto the feasible set. So both bounds hold whatever the model is, and only a nearly optimal one
has a small gap.
"""

from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any

import numpy as np

from svmopt import problems
from svmopt.peers.coefficients import dual_point
from svmopt.problems.models import squared_distances
from svmopt_solvers.arrays import FloatArray, dot
from svmopt_solvers.certificate.primal import best_multipliers, primal_value
from svmopt_solvers.forms.results import Certificate
from svmopt_solvers.forms.solver import Iterate


@dataclass(frozen=True)
class Function:
    """f(x) = ⟨w, φ(x)⟩ + b on the rows of one problem. A joint model has a column for each class."""

    coefficients: FloatArray
    """One for each row; 0 where it is no support vector."""
    values: FloatArray
    b: float
    squared_norm: float
    w: FloatArray | None
    """Where the kernel is linear."""
    squared_radius: float | None = None


def audit(problem: Any, f: Function) -> Certificate:
    if isinstance(problem, problems.KernelLogistic):
        iterate, primal = Iterate(f.coefficients, f.w), f.squared_norm / 2 + problem.form.loss(f.values)
    elif isinstance(problem, problems.MulticlassHinge):
        iterate, primal = _joint(problem, f)
    elif isinstance(problem, problems.SVDD):
        iterate, primal = _sphere(problem, f)
    else:
        iterate, primal = _hyperplane(problem, f)
    certificate: Certificate = problem.certify(iterate).certificate
    size = max(abs(primal), abs(certificate.dual))
    if not isfinite(size) or primal - certificate.dual < -certificate.allowance - 1e-12 * size:
        gap = inf
    else:
        gap = abs(primal - certificate.dual) / size if size > certificate.allowance else 0.0
    return replace(certificate, primal=primal, relative_gap=gap)


def _hyperplane(problem: Any, f: Function) -> tuple[Iterate, float]:
    form = problem.form
    beta = dual_point(problem, f.coefficients)
    # A ν-SVC model was divided by its margin ρ.
    is_divided = isinstance(problem, problems.NuSVC) and f.coefficients.any()
    rho = float(np.abs(beta).sum() / np.abs(f.coefficients).sum()) if is_divided else 1.0
    offset = getattr(problem, "offset", 0.0)
    g = np.tile(rho * f.values - offset, form.size // len(f.values)) + form.p

    apart = np.zeros(len(form.sums))  # how far each group's multiplier lies from the bias
    if isinstance(problem, problems.NuSVC):
        apart = np.array([-rho, rho])
    elif isinstance(problem, problems.NuSVR):  # ε is not part of the model, so any value gives a bound
        best = best_multipliers(form, g)
        apart = best - best.mean()
    multipliers = apart + rho * f.b - offset
    primal = _primal(form, rho**2 * f.squared_norm, multipliers, g + form.spread(apart))
    if f.w is None:
        return Iterate(beta, multipliers=multipliers), primal
    return Iterate(beta, rho * f.w, multipliers + rho * dot(f.w, problem.sample.matrix.shift)), primal


def _sphere(problem: Any, f: Function) -> tuple[Iterate, float]:
    """P = R²/2 + the loss, and g is half of R² − ‖φ(x) − w‖²."""
    form, beta = problem.form, dual_point(problem, f.coefficients)
    if f.w is None or f.squared_radius is None:
        primal = _primal(form, 2 * f.b + f.squared_norm, np.zeros(1), f.values + form.p)
        return Iterate(beta, multipliers=np.array([f.b])), primal
    g = (f.squared_radius - squared_distances(problem.X, f.w)) / 2
    w = f.w - problem.sample.matrix.shift
    return Iterate(beta, w, np.array([(f.squared_radius - dot(w, w)) / 2])), _primal(
        form, f.squared_radius, np.zeros(1), g
    )


def _joint(problem: Any, f: Function) -> tuple[Iterate, float]:
    is_right = problem.y[:, None] == np.arange(f.values.shape[1])
    margins = (f.values[is_right][:, None] - f.values)[~is_right]
    primal = _primal(problem.form, f.squared_norm, np.zeros(0), margins + problem.form.p)
    w = f.w.T.ravel() if f.w is not None and problem.form.gram.linear else None
    return Iterate(-f.coefficients[~is_right], w), primal


def _primal(form: Any, squared_norm: float, multipliers: FloatArray, g: FloatArray) -> float:
    if not form.hard_margin:
        return primal_value(form, squared_norm, multipliers, g)
    # Dividing by the smallest margin makes the model feasible, and changes no prediction.
    smallest = float((1 - g / form.p).min())
    return squared_norm / (2 * smallest**2) if smallest > 0 else inf
