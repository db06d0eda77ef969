"""SMO's outer loop."""

from math import inf
from typing import Literal, get_args

import numpy as np

from svmopt_solvers.methods.smo.active import ActiveSet, Survey
from svmopt_solvers.methods.smo.blocks import BlockSolver
from svmopt_solvers.methods.smo.precision import PrecisionPlan
from svmopt_solvers.methods.smo.start import sparse_start
from svmopt_solvers.qp import StandardForm
from svmopt_solvers.solver import Hints, Iterate, Iterates, solver

Rule = Literal["second_order", "max_violation", "platt", "random"]

import os

T = dict(size=1024, margin=0.5, share=0.15, unshrink=10, red=0.1, steps=10, whole=1500)
T.update(eval(os.environ.get("SMO_T", "{}")))


@solver(takes_indefinite=True, max_iter=20_000_000, max_iter_per_variable=5000, patience=128)
def smo(
    form: StandardForm,
    hints: Hints,
    *,
    rule: Rule = "second_order",
    shrinking: bool = True,
    block_size: int | None = None,
) -> Iterates:
    """Sequential minimal optimisation. Each round:

    1. choose a block of variables that violate the KKT conditions most;
    2. take pair steps inside it until its violation has fallen tenfold (`pairs`);
    3. update the gradient, for the variables that changed and over the rows still active;
    4. shrink: set aside the variables that are pressed firmly against a bound.

    A small problem is one block, which makes this the textbook method. Only a block's part of G is ever
    held in memory. Blocks follow Joachims, Advances in Kernel Methods, 1999.
    """
    beta = hints.start.beta if hints.start else sparse_start(form, hints.seed)
    plan = PrecisionPlan(form, np.zeros(form.size))
    product = hints.start.product if hints.start else None
    if product is None:
        support = np.flatnonzero(beta)
        product = form.gram.block_product(np.arange(form.size), support, beta[support], plan.precision)
    active = ActiveSet(form, beta, product + form.p)
    blocks = BlockSolver(form, get_args(Rule).index(rule), hints.seed)
    steps, has_moved, was_checked, is_fresh = 0, True, False, False

    while True:
        survey = active.survey()
        estimate = _relative_gap(form, active, survey)
        if active.is_shrunk and not was_checked and estimate <= T["unshrink"] * hints.tol:
            active.unshrink(plan.precision)
            was_checked = True
            continue
        is_stuck = not has_moved or survey.violation <= 0
        wants_check = is_stuck or plan.needs_refinement(active.whole_beta, survey.violation)
        info = (
            {"pair": blocks.last_pair if steps else (), "active": active.variables}
            if hints.every_step
            else {}
        )
        point = yield Iterate(
            active.whole_beta, estimate=None if wants_check else estimate, iterations=steps, info=info
        )
        if point:
            if is_stuck and is_fresh and plan.precision is np.float64:
                return
            plan.refined(point)
            active = ActiveSet(form, point.beta, point.gradient)
            survey, estimate = active.survey(), point.error
        is_fresh = point is not None
        if survey.violation <= 0:
            has_moved = False
            continue

        if shrinking and (hints.every_step or len(active.variables) > 256):
            if active.shrink(survey, T["margin"] * survey.violation, T["share"]):
                pass
        size = block_size or (T["whole"] if len(active.variables) <= T["whole"] else T["size"])
        chosen = active.choose_block(survey, size - 1)
        most_steps = (
            1
            if hints.every_step
            else (100 if len(chosen) == len(active.variables) else T["steps"]) * len(chosen)
        )
        reduction = min(max(0.5 * hints.tol / estimate, T["red"]), 0.5) if estimate > 0 else T["red"]
        beta, taken = blocks.solve(
            active, chosen, survey, reduction, min(most_steps, hints.max_iter - steps), plan.precision
        )
        steps += taken
        has_moved = active.move(chosen, beta, plan.precision)
        if T.get("log"):
            print(
                f"{steps:8d} active {len(active.variables):6d} block {len(chosen):5d} taken {taken:6d} viol {survey.violation:.1e} est {estimate:.1e} {plan.precision.__name__} {'CERT' if point else ''}"
            )


def _relative_gap(form: StandardForm, active: ActiveSet, survey: Survey) -> float:
    """Estimate what the certificate would say, if the variables that were set aside are still settled."""
    gap, dual = survey.gap, -active.objective
    if form.margin_signs is not None and gap > survey.violation * abs(dual):
        mass = np.abs(active.whole_beta)
        if (
            mass.any() and not (2 * mass > form.upper - form.lower).any()
        ):  # Rescaling w would remove the loss.
            gap = min(gap, survey.violation * float(mass.sum()))
    scale = max(abs(dual), abs(dual + gap))
    return gap / scale if 0 < scale < inf else 0.0 if gap == 0 else inf
