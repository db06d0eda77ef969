"""`auto` picks a method from the problem, and hands over to another when that one makes too little progress.

Costs are counted in predicted seconds and never read from a clock, so the same input takes the same route.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from math import inf, log10
from typing import Any

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import dot
from svmopt_solvers.driver.stall import Stalled
from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.solver import Hints, Iterates, WarmStart, solver
from svmopt_solvers.gram.cholesky import pivoted_cholesky
from svmopt_solvers.methods.cd import cd
from svmopt_solvers.methods.ipm import ipm
from svmopt_solvers.methods.ipm.cost import expected_seconds
from svmopt_solvers.methods.smo.loop import CACHE_MEGABYTES, smo
from svmopt_solvers.presolve.duplicates import with_twins_merged
from svmopt_solvers.runtime.machine import memory_shortage

_Method = Callable[[Any, Hints], Iterates]

_SMALL = 400
"""Up to this many variables, `smo` on one stored block is quickest whatever the kernel."""

_TINY = 300
"""Up to this many, `smo` usually reaches the exact optimum in one round."""

_RELAXATION = 1.4
"""Going this multiple of the way to each pair's minimum saves up to a third of the steps."""

_STEPS_PER_VARIABLE, _RANK_SAMPLE, _LOW_RANK = 30, 2000, 450
"""After this many pair steps, the kernel's rank is measured on a sample of this size, and counts as low."""


@dataclass(frozen=True)
class _Stage:
    name: str
    method: _Method
    is_spent: Callable[[int, int], bool]
    """Whether to hand over, given the method's iterations and the number of its iterates."""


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
    pace = {"sprint": True} if form.size <= _TINY else {"relaxation": _RELAXATION}
    tuned_smo = partial(smo, newton=True, shrinking=shrinking, cache_size=cache_size, **pace)
    pair_steps = partial(with_twins_merged, tuned_smo)
    stages = _plan(form, hints.tol, pair_steps) if isinstance(form, StandardForm) else [_interior(ipm)]
    done, best, start = 0, inf, hints.start
    for stage in stages:
        own = count = 0
        point, goes_on = None, True
        with closing(
            stage.method(form, replace(hints, start=start, max_iter=hints.max_iter - done))
        ) as iterates:
            while goes_on:
                try:
                    iterate, count = iterates.send(point), count + 1
                except StopIteration:
                    break
                own = count if iterate.iterations is None else iterate.iterations
                iterate.iterations, iterate.solver = done + own, stage.name
                if not (goes_on := not stage.is_spent(own, count)):
                    iterate.estimate = None  # Have it certified, so that its work is not lost.
                try:
                    point = yield iterate
                except Stalled:  # `ipm` shows no progress while it screens rows, and ends by itself.
                    point, goes_on = None, goes_on and stage.name == "ipm"
                if point and point.error < best:
                    best, start = point.error, WarmStart(point.beta)
        done += own


def _plan(form: StandardForm, tol: float, pair_steps: _Method) -> Iterator[_Stage]:
    """Try the method that is quick on easy problems for about as long as `ipm`, which is sure, would take."""
    if not form.gram.matrix.semidefinite:
        yield _Stage("smo", pair_steps, _after(inf))
        return
    seconds = 3e-3 + 5e-7 * form.size + expected_seconds(form)
    steps, rounds = seconds / (1.5e-9 * (100 + min(form.size, 3000))), 40 + seconds / 2e-4
    uses_cd = form.gram.linear and form.size > _SMALL
    epochs = _epochs_for_cd(form, tol, seconds) if uses_cd else 0
    path = "auto"

    def smo_is_spent(own: int, count: int) -> bool:
        nonlocal path
        if path == "auto" and form.size > _RANK_SAMPLE and own > _STEPS_PER_VARIABLE * form.size:
            path = "low_rank" if _has_low_rank(form) else "dense"
        return path == "low_rank" or own >= steps or count >= rounds

    if not uses_cd:
        yield _Stage("smo", pair_steps, smo_is_spent)
    elif epochs:
        yield _Stage("cd", cd, _after(epochs))

    if ipm_fits := ipm.mismatch(form, None, {"path": path}) is None:
        yield _interior(partial(with_twins_merged, partial(ipm, path=path)))
    if uses_cd and not epochs:
        yield _Stage("cd", cd, _after(2000))
    yield _Stage("smo", pair_steps, _after(10 * steps if ipm_fits else inf))


def _after(iterations: float) -> Callable[[int, int], bool]:
    return lambda own, _: own >= iterations


def _interior(method: _Method) -> _Stage:
    return _Stage("ipm", method, _after(ipm.max_iter))


def _has_low_rank(form: StandardForm) -> bool:
    """A smooth kernel on few features has a low rank. That makes pair steps zigzag, and `ipm` cheap."""
    gram, sample = form.gram, np.random.default_rng(0).permutation(form.size)[:_RANK_SAMPLE]
    factor = pivoted_cholesky(gram.diagonal[sample], lambda a, b: gram.block(sample[a], sample[b]), _LOW_RANK)
    return factor is not None and memory_shortage(64.0 * form.size * factor.shape[1]) is None


def _stiffness(form: StandardForm) -> float:
    """The mean of C·‖φ‖² in units of the margin. Where p gives no margin, the box sets its own scale."""
    if form.hard_margin:
        return inf
    margin = float(np.abs(form.p).mean())
    return dot(form.upper - form.lower, form.gram.diagonal) / form.size / margin if margin else 1.0


def _epochs_for_cd(form: StandardForm, tol: float, ipm_seconds: float) -> float:
    """Return how long `cd` may try, or 0 if `ipm` should go first.

    On tall data `cd` slows down in proportion to the stiffness. Wide data are separable, so it does not.
    """
    Z = form.gram.factor
    epoch_seconds = 3.4e-8 * form.size + float(Z.size) * (3.4e-9 if sparse.issparse(Z) else 8e-10)
    expected = 6 + max(-log10(tol) / 2 - 1, 0.5) * _stiffness(form)
    as_costly_as_ipm = ipm_seconds / epoch_seconds
    if expected > as_costly_as_ipm and (form.size > 2 * Z.shape[1] or as_costly_as_ipm < 100):
        return 0
    return min(as_costly_as_ipm + 10, cd.max_iter)
