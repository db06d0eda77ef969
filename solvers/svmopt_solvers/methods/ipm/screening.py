"""Tall problems: only the rows near the margin need the interior-point method.

Solves on two samples show roughly where the margin is. The rows far from it are merged, which leaves a small
problem. If its optimum has each merged row on the expected side, it is the whole problem's. If not, more rows
are kept. Portnoy and Koenker, Statistical Science 12, 1997, do this for quantile regression.
"""

from collections.abc import Generator

import numpy as np

from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.standard import solve_standard, warm_start
from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.presolve.screening import ScreenedRows, can_screen, sample_of, variable_kinds
from svmopt_solvers.runtime.arrays import FloatArray, dot

_Model = tuple[FloatArray, FloatArray]
"""y = (w, λ), and g there for every variable."""


def kept_size(form: StandardForm) -> int:
    """A sample of m rows misplaces the margin by about √(d/m). Return the m that leaves m rows in doubt."""
    n, d = form.gram.features.shape
    return int((2 * n * np.sqrt(d + 4)) ** (2 / 3))


def is_worth_screening(form: StandardForm) -> bool:
    is_large = form.size >= TUNING.screened_from and can_screen(form)
    return is_large and form.size >= TUNING.least_saving * kept_size(form)


def solve_screened(form: StandardForm, hints: Hints) -> Iterates:
    """Yield iterates of the whole problem. End if too many rows must be kept."""
    size, random = kept_size(form), np.random.default_rng(hints.seed)
    kinds, sample_size = variable_kinds(form), int(TUNING.sample_share * size)
    first = yield from _rough_model(form, sample_of(form, kinds, sample_size, random))
    second = yield from _rough_model(form, sample_of(form, kinds, sample_size, random))

    # The two samples' disagreement near the margin is the standard error of their mean.
    y: FloatArray = (first[0] + second[0]) / 2
    g: FloatArray = (first[1] + second[1]) / 2
    band = float(np.partition(np.abs(g), size)[size])
    band = max(band, TUNING.standard_errors * float(np.sqrt(np.mean((g - first[1])[np.abs(g) <= band] ** 2))))
    is_kept, doubt = kinds == 0, 0.0
    for _ in range(TUNING.screening_rounds):
        is_kept |= np.abs(g) <= band
        if 2 * np.count_nonzero(is_kept) > form.size or not band > 0:
            return
        band /= 2
        screened = ScreenedRows(form, kinds, is_kept, g)
        better = yield from _until_misplaced(screened, y, max(band, doubt), hints)
        if better is None:
            return
        is_kept |= screened.misplaced(better[1])
        doubt = TUNING.standard_errors * float(np.abs(better[1] - g)[is_kept].mean())
        y, g = better


def _rough_model(form: StandardForm, sample: StandardForm) -> Generator[Iterate, Point | None, _Model]:
    iterate = Iterate()
    for iterate in solve_standard(sample, LowRankSystem(sample), Hints(tol=0.0)):
        yield Iterate(w=iterate.w, estimate=1.0, iterations=iterate.iterations, info=iterate.info)
        if iterate.estimate is None or iterate.estimate <= TUNING.sample_tol:
            break
    return _model(form, iterate)


def _until_misplaced(
    screened: ScreenedRows, y: FloatArray, doubt: float, hints: Hints
) -> Generator[Iterate, Point | None, _Model | None]:
    """Solve the small problem. Stop with its model once the merged rows hold more of the gap than it does."""
    form, small, next_check = screened.form, screened.reduced, TUNING.first_check
    system = LowRankSystem(small)
    start = warm_start(small, system, y, doubt)
    for iterate in map(screened.restore, solve_standard(small, system, hints, start=start)):
        if (estimate := iterate.estimate or 0.0) <= next_check and iterate.beta is not None:
            y, g = _model(form, iterate)
            w, rows = y[: system.rank], np.flatnonzero(screened.misplaced(g))
            lost = dot(np.abs(g[rows]), form.upper[rows] - form.lower[rows])
            if lost > max(estimate, hints.tol / 2) * abs(dot(w, w) / 2 + dot(form.p, iterate.beta)):
                return y, g
            next_check = estimate / TUNING.fall_between_checks
        yield iterate
    return None


def _model(form: StandardForm, iterate: Iterate) -> _Model:
    w = np.zeros(form.gram.features.shape[1]) if iterate.w is None else iterate.w
    gradient = form.gram.features.times(w) + form.p
    multipliers = best_multipliers(form, gradient) if iterate.multipliers is None else iterate.multipliers
    return np.concatenate([w, multipliers]), gradient + form.spread(multipliers)
