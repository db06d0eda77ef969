"""SMO's outer loop."""

from dataclasses import replace
from math import inf
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np

from svmopt_solvers.errors import InputError
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates, WarmStart, solver
from svmopt_solvers.gram.cached import COSTLY_ENTRY_SECONDS, CachedGram
from svmopt_solvers.methods.smo.active import ActiveSet
from svmopt_solvers.methods.smo.blocks import BlockSolver
from svmopt_solvers.methods.smo.selection import LARGEST_BLOCK, BlockChooser
from svmopt_solvers.methods.smo.start import sparse_start

Rule = Literal["second_order", "max_violation", "platt", "random"]

CACHE_MEGABYTES = 1024
_FEWEST_ACTIVE = 400
_SPRINT_STEPS = 8
_FAR_MULTIPLE = 5


@solver(takes_indefinite=True, max_iter=5_000_000, max_iter_per_variable=2000, patience=128)
def smo(
    form: StandardForm,
    hints: Hints,
    *,
    rule: Rule = "second_order",
    shrinking: bool = True,
    relaxation: float = 1.0,
    newton: bool = False,
    sprint: bool = False,
    block_size: int | None = None,
    cache_size: float = CACHE_MEGABYTES,
) -> Iterates:
    """Sequential minimal optimisation. Each round:

    1. shrink: set aside the variables that are pressed firmly against a bound (`active`);
    2. choose a block of variables that violate the KKT conditions (`selection`);
    3. take pair steps inside it until its violation has fallen severalfold (`pairs`);
    4. update the gradient, for the variables that changed and over those still active.

    A small problem is one block, which makes this the textbook method. Beyond a block and `cache_size`
    megabytes of rows, no part of G is held in memory. Blocks and shrinking follow Joachims, Advances in
    Kernel Methods, 1999.

    `newton` adds a Newton step on the free variables whenever pair steps zigzag. `sprint` works in
    float64 and aims its first round at the exact optimum: on a tiny problem, steps cost less than rounds.
    """
    _check_options(relaxation, block_size, cache_size)
    if form.gram.matrix.entry_seconds > COSTLY_ENTRY_SECONDS and not form.gram.linear:
        form = replace(form, gram=CachedGram(form.gram, cache_size))
    start = hints.start or WarmStart(sparse_start(form, hints.seed))
    active = ActiveSet(form, start.beta, start.product, not sprint)
    chooser = BlockChooser(form.size, block_size, hints.seed)
    blocks = BlockSolver(form, get_args(Rule).index(rule), relaxation, newton, hints.seed)
    has_moved, was_certified = True, False

    while True:
        gap = active.relative_gap()
        if active.is_shrunk and not active.has_unshrunk and gap <= max(30 * hints.tol, 3e-4):
            active.unshrink()  # The early guesses are checked once, before the last digits are earned.
            gap = active.relative_gap()
        info = {"pair": blocks.last_pair, "active": active.variables} if hints.every_step else {}
        # With no estimate the driver certifies, and so hands back an exact gradient.
        beta, estimate = active.whole_beta, 1.1 * gap if has_moved else None
        if form.hard_margin and not hints.every_step and (multiple := active.best_multiple()) > _FAR_MULTIPLE:
            # Where the classes overlap, β then grows geometrically, and soon proves it.
            beta, estimate = min(multiple, 100) * beta, None
        point = yield Iterate(beta, estimate=estimate, iterations=blocks.steps, info=info)
        if point:
            if not has_moved and was_certified and active.precision is np.float64:
                return
            active.adopt(point)
            gap = point.error
        was_certified = point is not None
        if active.survey.violation <= 0:
            has_moved = False
            continue

        if shrinking and (hints.every_step or not blocks.is_worth_keeping(active)):
            active.shrink(
                fewest=2 if hints.every_step else _FEWEST_ACTIVE,
                least_share=0.4 if blocks.holds_all(active) else 0.15,
            )
        chosen = chooser.choose(active, gap)
        reduction = _reduction(gap, hints.tol, is_whole_problem=len(chosen) == form.size)
        most_steps = 1 if hints.every_step else hints.max_iter - blocks.steps
        if sprint and blocks.steps == 0:
            reduction, most_steps = 1e-14, min(most_steps, _SPRINT_STEPS * form.size)
        has_moved = blocks.improve(active, chosen, reduction, most_steps)


def _reduction(gap: float, tol: float, is_whole_problem: bool) -> float:
    """How far a round cuts the violation. Beyond that, the variables outside a block would undo the work."""
    return min(max(0.5 * tol / max(gap, tol), 0.005 if is_whole_problem else 0.15), 0.5)


def _check_options(relaxation: object, block_size: object, cache_size: object) -> None:
    if not (isinstance(relaxation, Real) and 0 < float(relaxation) < 2):
        raise InputError(f"relaxation must be above 0 and below 2, not {relaxation!r}")
    most = 4 * LARGEST_BLOCK
    if block_size is not None and not (isinstance(block_size, Integral) and 2 <= int(block_size) <= most):
        raise InputError(f"block_size must be a whole number from 2 to {most}, not {block_size!r}")
    if not (isinstance(cache_size, Real) and 0 <= float(cache_size) < inf):
        raise InputError(f"cache_size must be a number of megabytes, not {cache_size!r}")
