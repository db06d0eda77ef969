"""`cd`: dual coordinate descent for a linear kernel, with shrinking and an unpenalised bias.

Keeping w = Σβφ makes one variable's exact step cost one row (Hsieh et al., ICML 2008). One variable cannot
move alone under a group sum, so the sums enter by the method of multipliers. With r_k = Σβ − c_k, a sweep
descends the augmented Lagrangian ½βᵀGβ + pᵀβ + λᵀr + ½σ‖r‖² in random order:

    g = ⟨w, φ_t⟩ + p_t + λ_k + σ·r_k          β_t ← clip(β_t − g / (‖φ_t‖²/ω + σ))

and then λ ← λ + σ·r. At the fixed point r = 0 and λ is the true bias, whatever σ is. The over-relaxation
ω is below 2, so every step descends. Variables that rest at a bound drop out of the sweeps, and a look at
all of them, each time the gap has fallen enough, brings back those that want to move.
"""

import numpy as np

from svmopt_solvers.arrays import FloatArray, dot, largest
from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.projection import add_evenly, project
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, solver
from svmopt_solvers.methods.cd.pace import Pace
from svmopt_solvers.methods.cd.sweeps import VARIABLE, State, choose_active, descend
from svmopt_solvers.methods.refusals import needs_linear_kernel
from svmopt_solvers.runtime.rows import random_state, rows_of

_RELAXATION = 1.3
"""ω."""
_PENALTY = 0.02
"""σ, as a share of the mean ‖φ‖²."""


@solver(refusal=needs_linear_kernel, max_iter=50_000, patience=128)
def cd(form: StandardForm, hints: Hints) -> Iterates:
    """An iteration is an epoch: n visits, which shrinking spends on several sweeps over fewer variables."""
    rows, state, pace = rows_of(form.gram.factor), _start(form, hints), Pace(form, hints)
    w, multipliers, reach = state.w, state.multipliers[: len(form.sums)], 1.0
    active = choose_active(rows, state, reach, pace.caution)[0] if hints.start else form.size
    if hints.every_step or hints.start:
        info = {"multiplier": multipliers, "active": active}
        yield Iterate(state.variables["beta"], w, iterations=0, info=info)

    while True:
        excess_before = state.excess.copy()
        active, visits, active_gap = descend(
            rows, state, active, pace.goal, reach, pace.caution, pace.allowed_visits
        )
        if form.hard_margin:
            _stretch(form, state)
        if len(multipliers) and (stuck := state.excess == excess_before).any():
            # No variable answers λ, which would only creep toward the next kink of P. Put it there.
            multipliers[stuck] = best_multipliers(form, form.gram.factor @ w + form.p)[stuck]
        beta = _balanced(form, state, active)

        reach = 4 * largest(beta) or 1.0
        active, gap, linear = choose_active(rows, state, reach, pace.caution)
        gap += state.penalty * dot(state.excess, state.excess)
        pace.record_look(
            visits, active_gap, gap, dot(w, w) / 2 + linear + dot(state.multipliers, state.excess)
        )
        info = {"multiplier": multipliers, "active": active}
        if point := (yield Iterate(beta, w, estimate=pace.estimate, iterations=pace.epochs, info=info)):
            pace.record_certificate(point.error)


def _start(form: StandardForm, hints: Hints) -> State:
    Z, n, diagonal = form.gram.factor, form.size, form.gram.diagonal
    beta = hints.start.beta if hints.start else np.clip(0.0, form.lower, form.upper)
    if not hints.start and form.sums.any():
        beta = project(form, beta)
    w, multipliers = np.zeros(Z.shape[1]), np.zeros(max(len(form.sums), 1))
    if beta.any():
        w = Z.T @ beta
        multipliers[: len(form.sums)] = best_multipliers(form, Z @ w + form.p)
    # σ is small beside the rows' own curvature, yet large enough to carry λ across p when the box is tiny.
    across_p = largest(form.p) / float((form.upper - form.lower).sum())
    penalty = (max(_PENALTY * float(diagonal.mean()), across_p) or 1.0) if len(form.sums) else 0.0

    variables = np.zeros(n, VARIABLE)
    variables["beta"], variables["p"], variables["group"] = beta, form.p, form.group
    variables["lower"], variables["upper"] = form.lower, form.upper
    variables["step"] = 1 / np.maximum(diagonal / _RELAXATION + penalty, 1e-50)
    excess = np.zeros(len(multipliers))
    excess[: len(form.sums)] = form.group_sums(beta) - form.sums
    active, restless = np.arange(n, dtype=np.uint32), np.empty(n, np.uint32)
    return State(
        variables, w, multipliers, excess, penalty, active, restless, np.empty(n), random_state(hints.seed)
    )


def _stretch(form: StandardForm, state: State) -> None:
    """Under a hard margin, jump to the best multiple of β if that is far.

    Where the classes overlap, β then grows geometrically, and soon proves it.
    """
    beta = state.variables["beta"]
    squared_norm = dot(state.w, state.w) + state.penalty * dot(state.excess, state.excess)
    fall = -dot(form.p, beta) - dot(state.multipliers, state.excess)
    if fall > 2 * squared_norm and largest(beta) < 1e100:
        factor = min(fall / max(squared_norm, 1e-100), 10.0)
        for part in (beta, state.w, state.excess):
            part *= factor


def _balanced(form: StandardForm, state: State, count: int) -> FloatArray:
    """Return β with its group sums met by the free variables alone, whose g ≈ 0 leaves D as it is."""
    beta: FloatArray = state.variables["beta"].copy()
    active = state.active[:count].astype(np.intp)
    free = active[(beta[active] > form.lower[active]) & (beta[active] < form.upper[active])]
    for k in range(len(form.sums)):
        add_evenly(beta, form.lower, form.upper, free[form.group[free] == k], -state.excess[k])
    return beta
