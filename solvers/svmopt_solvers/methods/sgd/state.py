"""What `sgd` keeps from step to step, and where it starts."""

from typing import Any, NamedTuple

import numpy as np

from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.projection import project
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints
from svmopt_solvers.methods.sgd.tuning import TUNING
from svmopt_solvers.methods.typical_box import typical_box
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, dot

Records = np.ndarray[Any, Any]
_VARIABLE = np.dtype([(name, np.float64) for name in ("p", "lower", "upper", "mean_beta")])
"""All that a visit needs of a variable, side by side in memory."""
_SMOOTH = np.dtype([(name, np.float64) for name in ("d", "width", "squared_length")])


class State(NamedTuple):
    variables: Records
    group: IntArray
    c_over_n: FloatArray
    """c_k over the size of group k: each variable's share of the term λᵀc."""
    w: FloatArray
    multipliers: FloatArray
    """λ, and a 0 for the variables that are in no group."""
    batch_beta: FloatArray
    """Room for one batch's subgradient coefficients."""
    decay_every: int


def smooth_records(form: StandardForm) -> Records | None:
    """Return each variable's d, typical width and ‖φ‖². Given None, the loop is compiled without them."""
    if form.d is None:
        return None
    lower, upper = typical_box(form)
    return np.column_stack([form.d, upper - lower, form.gram.diagonal]).view(_SMOOTH).ravel()


def starting_state(form: StandardForm, hints: Hints, batch_size: int) -> tuple[State, float]:
    """Return the state at the warm start or the shortest feasible β, and Σ width·|g| there."""
    Z, groups = form.gram.features, len(form.sums)
    beta = hints.start.beta if hints.start else np.zeros(form.size)
    if not hints.start and form.sums.any():
        beta = project(form, beta)
    w = Z.transposed_times(beta) if beta.any() else np.zeros(Z.shape[1])
    gradient = Z.times(w) + form.p if beta.any() else form.p
    multipliers = best_multipliers(form, gradient) if hints.start or beta.any() else np.zeros(groups)
    visits_for_w = TUNING.entries_per_decay * len(w) * form.size // max(Z.entries, 1)
    lower, upper = typical_box(form)
    state = State(
        variables=np.column_stack([form.p, form.lower, form.upper, beta]).view(_VARIABLE).ravel(),
        group=form.group.astype(np.uint8),
        c_over_n=np.append(form.sums / [len(members) for members in form.members], 0.0),
        w=w,
        multipliers=np.append(multipliers, 0.0),
        batch_beta=np.empty(batch_size),
        decay_every=TUNING.least_visits_per_decay + visits_for_w,
    )
    return state, dot(upper - lower, np.abs(gradient + form.spread(multipliers)))
