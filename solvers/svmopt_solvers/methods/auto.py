"""`auto` picks a method from the problem, and hands over to another when that one makes too little progress.

Costs are counted in predicted seconds and never read from a clock, so the same input takes the same route.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import dot
from svmopt_solvers.merging import with_twins_merged
from svmopt_solvers.methods.cd import cd
from svmopt_solvers.methods.ipm import ipm
from svmopt_solvers.methods.ipm.cost import expected_seconds
from svmopt_solvers.methods.smo.loop import CACHE_MEGABYTES, smo
from svmopt_solvers.qp import GeneralQP, StandardForm
from svmopt_solvers.solver import Hints, Iterates, WarmStart, solver
from svmopt_solvers.stall import Stalled

_Method = Callable[[Any, Hints], Iterates]

_SMALL = 400
"""Up to this many variables, `smo` on one stored block is quickest whatever the kernel."""

_TINY = 500
"""Up to this many, `smo` usually reaches the exact optimum in one round."""


@dataclass(frozen=True)
class _Stage:
    name: str
    method: _Method
    most_iterations: float
    most_iterates: float = inf


@solver(
    takes=(StandardForm, GeneralQP),
    takes_indefinite=True,
    max_iter=smo.max_iter,
    max_iter_per_variable=smo.max_iter_per_variable,
    patience=smo.patience,
)
def auto(
    form: StandardForm | GeneralQP,
    hints: Hints,
    *,
    shrinking: bool = True,
    cache_size: float = CACHE_MEGABYTES,
) -> Iterates:
    """Run the stages of `_plan` in turn. The driver stops pulling as soon as one of them is certified."""
    tuned_smo = partial(
        smo, newton=True, sprint=form.size <= _TINY, shrinking=shrinking, cache_size=cache_size
    )
    pair_steps = partial(with_twins_merged, tuned_smo)
    stages = _plan(form, pair_steps) if isinstance(form, StandardForm) else [_Stage("ipm", ipm, ipm.max_iter)]
    done, best, start = 0, inf, hints.start
    for stage in stages:
        own = count = 0
        point = None
        stage_hints = replace(hints, start=start, max_iter=hints.max_iter - done)
        with closing(stage.method(form, stage_hints)) as iterates:
            try:
                while own < stage.most_iterations and count < stage.most_iterates:
                    iterate, count = iterates.send(point), count + 1
                    own = count if iterate.iterations is None else iterate.iterations
                    iterate.iterations, iterate.solver = done + own, stage.name
                    if own >= stage.most_iterations or count >= stage.most_iterates:
                        iterate.estimate = None  # Have it certified, so that its work is not lost.
                    point = yield iterate
                    if point and point.error < best:
                        best, start = point.error, WarmStart(point.beta)
            except (StopIteration, Stalled):
                pass
        done += own


def _plan(form: StandardForm, pair_steps: _Method) -> Iterator[_Stage]:
    """Try the method that is quick on easy problems for about as long as `ipm`, which is sure, would take."""
    if not form.gram.matrix.semidefinite:
        yield _Stage("smo", pair_steps, inf)
        return
    seconds = 1e-3 + 5e-7 * form.size + expected_seconds(form)
    steps = seconds / (1.5e-9 * (100 + min(form.size, 3000)))
    uses_cd = form.gram.linear and form.size > _SMALL
    epochs = _epochs_for_cd(form, seconds) if uses_cd else 0
    if not uses_cd:
        yield _Stage("smo", pair_steps, steps, 40 + seconds / 2e-4)
    elif epochs:
        yield _Stage("cd", cd, epochs)

    if ipm_fits := ipm.mismatch(form, None) is None:
        yield _Stage("ipm", partial(with_twins_merged, ipm), ipm.max_iter)
    if uses_cd and not epochs:
        yield _Stage("cd", cd, 2000)
    yield _Stage("smo", pair_steps, 10 * steps if ipm_fits else inf)


def _stiffness(form: StandardForm) -> float:
    """The mean of C·‖φ‖² in units of the margin. Where p gives no margin, the box sets its own scale."""
    if form.hard_margin:
        return inf
    margin = float(np.abs(form.p).mean())
    return dot(form.upper - form.lower, form.gram.diagonal) / form.size / margin if margin else 1.0


def _epochs_for_cd(form: StandardForm, ipm_seconds: float) -> float:
    """Return how long `cd` may try, or 0 if `ipm` should go first.

    On tall data `cd` slows down in proportion to the stiffness. Wide data are separable, so it does not.
    """
    Z = form.gram.factor
    epoch_seconds = 3.4e-8 * form.size + float(Z.size) * (3.4e-9 if sparse.issparse(Z) else 8e-10)
    expected, as_costly_as_ipm = 6 + 1.5 * _stiffness(form), ipm_seconds / epoch_seconds
    if expected > as_costly_as_ipm and (form.size > 2 * Z.shape[1] or as_costly_as_ipm < 100):
        return 0
    return min(as_costly_as_ipm + 10, cd.max_iter)
