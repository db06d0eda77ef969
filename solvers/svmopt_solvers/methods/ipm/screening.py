"""Tall problems: only the rows near the margin need the interior-point method.

A solve on a sample shows roughly where the margin is. Rows far from it are tied together in a few lumps,
which leaves a small problem whose every feasible point is one of the whole problem. If its optimum leaves
each tied row on the side that was expected, it is the whole problem's optimum. If not, more rows are
untied. Portnoy and Koenker, Statistical Science 12, 1997, do this for quantile regression.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import BoolArray, FloatArray, IntArray, Matrix, dot
from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.gram.linear import LinearMatrix
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.methods.ipm.low_rank import LowRankSystem
from svmopt_solvers.methods.ipm.standard import Guess, solve_standard

_LEAST_ROWS = 25_000
_LEAST_SAVING = 5
_SAMPLE_TOL = 3e-3
_DOUBTS = 3
"""Rows within this many standard errors of the margin are untied."""
_ROUNDS = 6

_Model = tuple[FloatArray, FloatArray]
"""y = (w, λ), and g there for every variable."""


def solve_low_rank(form: StandardForm, hints: Hints) -> Iterates:
    """Screen the rows if that can pay, and solve the whole problem if it does not."""
    steps = 0
    if _is_tall(form):
        for iterate in _screened(form, hints):
            steps += 1
            yield replace(iterate, iterations=steps)
    for iterate in solve_standard(form, LowRankSystem(form), hints):
        yield replace(iterate, iterations=steps + (iterate.iterations or 0))


def rows_per_step(form: StandardForm) -> int:
    """Guess how many rows' worth of work a step takes, on average."""
    return min(4 * _working_size(form), form.size) if _is_tall(form) else form.size


def _working_size(form: StandardForm) -> int:
    """A sample of m rows misplaces the margin by about √(d/m). This m leaves about m rows in doubt."""
    n, d = form.gram.features.shape
    return int((2 * n * np.sqrt(d + 4)) ** (2 / 3))


def _is_tall(form: StandardForm) -> bool:
    if form.hard_margin or not form.gram.linear or form.size < _LEAST_ROWS:
        return False
    return form.size >= _LEAST_SAVING * _working_size(form) and not (form.lower * form.upper).any()


def _screened(form: StandardForm, hints: Hints) -> Iterates:
    size, kinds = _working_size(form), 2 * form.group + (form.upper > 0)
    random = np.random.default_rng(hints.seed)
    first = yield from _rough_model(form, _sampled(form, kinds, 2 * size // 5, random))
    second = yield from _rough_model(form, _sampled(form, kinds, 2 * size // 5, random))

    # The two samples' disagreement near the margin is the standard error of their mean.
    y: FloatArray = (first[0] + second[0]) / 2
    g: FloatArray = (first[1] + second[1]) / 2
    band = float(np.partition(np.abs(g), size)[size])
    band = max(band, _DOUBTS * float(np.sqrt(np.mean((g - first[1])[np.abs(g) <= band] ** 2))))
    is_untied, shift = np.zeros(form.size, dtype=bool), 0.0
    for _ in range(_ROUNDS):
        is_untied |= np.abs(g) <= band
        if 2 * np.count_nonzero(is_untied) > form.size or not band > 0:
            return
        band /= 2
        lumps = _Lumps(form, kinds, is_untied, g)
        better = yield from _until_misplaced(form, lumps, Guess(y, max(band, shift)), hints)
        if better is None:
            return
        is_untied |= lumps.misplaced(better[1])
        shift = _DOUBTS * float(np.abs(better[1] - g)[is_untied].mean())  # How unsure the model still is.
        y, g = better


def _rough_model(form: StandardForm, sample: StandardForm) -> Generator[Iterate, Point | None, _Model]:
    for iterate in solve_standard(sample, LowRankSystem(sample), Hints(tol=0.0)):
        yield Iterate(w=iterate.w, estimate=1.0, info=iterate.info)
        if iterate.estimate is None or iterate.estimate <= _SAMPLE_TOL:
            break
    return _model(form, iterate)


def _until_misplaced(
    form: StandardForm, lumps: "_Lumps", guess: Guess, hints: Hints
) -> Generator[Iterate, Point | None, _Model | None]:
    """Solve the small problem. Stop with its model once the tied rows hold more of the gap than it does."""
    next_look = 1e-2
    for iterate in solve_standard(lumps.form, LowRankSystem(lumps.form), hints, guess):
        assert iterate.beta is not None
        beta, estimate = lumps.spread(iterate.beta), iterate.estimate or 0.0
        if estimate <= next_look:
            y, g = _model(form, iterate)
            w, rows = y[: len(y) - len(form.sums)], np.flatnonzero(lumps.misplaced(g))
            lost = dot(np.abs(g[rows]), form.upper[rows] - form.lower[rows])
            if lost > max(estimate, hints.tol / 2) * abs(dot(w, w) / 2 + dot(form.p, beta)):
                return y, g
            next_look = estimate / 30
        yield replace(iterate, beta=beta, lower_multipliers=None, upper_multipliers=None)
    return None


def _model(form: StandardForm, iterate: Iterate) -> _Model:
    w = np.zeros(form.gram.features.shape[1]) if iterate.w is None else iterate.w
    gradient = form.gram.features.times(w) + form.p
    multipliers = best_multipliers(form, gradient) if iterate.multipliers is None else iterate.multipliers
    return np.concatenate([w, multipliers]), gradient + form.spread(multipliers)


def _linear_form(
    Z: Matrix, p: FloatArray, limits: FloatArray, group: IntArray, sums: FloatArray
) -> StandardForm:
    """Make the problem in which each variable lies between 0 and its limit."""
    gram = RowGram(LinearMatrix(Z, centre=False), np.arange(len(p)))
    return StandardForm(gram, p, np.minimum(limits, 0), np.maximum(limits, 0), group, sums)


def _sampled(form: StandardForm, kinds: IntArray, size: int, random: np.random.Generator) -> StandardForm:
    """Draw about `size` variables, favouring the heavy and the rare, and keep each kind's weight."""
    widths = form.upper - form.lower
    totals = np.bincount(kinds, widths)
    chances = np.minimum(widths * (size / np.count_nonzero(totals) / totals[kinds]), 1)
    rows = np.flatnonzero(random.random(form.size) < chances)
    limits, kinds = (form.lower + form.upper)[rows] / chances[rows], kinds[rows]
    limits *= totals[kinds] / np.bincount(kinds, np.abs(limits))[kinds]
    return _linear_form(
        form.gram.features.take(rows).array, form.p[rows], limits, form.group[rows], form.sums
    )


class _Lumps:
    """The untied variables, and one more for each kind and side, whose members share it by their widths."""

    def __init__(self, form: StandardForm, kinds: IntArray, is_untied: BoolArray, g: FloatArray) -> None:
        self._expected_g = g
        self._untied = untied = np.flatnonzero(is_untied)
        lump = 2 * kinds + (g > 0)
        limits = (form.lower + form.upper) * ~is_untied
        totals = np.bincount(lump, limits)
        used = np.flatnonzero(totals)
        self._lump = np.maximum(np.cumsum(totals != 0) - 1, 0)[lump]
        share = limits / totals[used][self._lump]
        means = sparse.csc_array((share, self._lump, np.arange(form.size + 1)), (len(used), form.size))
        Z = form.gram.features.array
        if sparse.issparse(Z):
            Z = sparse.vstack([Z[untied], means.tocsr() @ Z], format="csr")
        else:
            Z = np.vstack([Z[untied], means @ Z])
        self.form = _linear_form(
            Z,
            np.concatenate([form.p[untied], means @ form.p]),
            np.concatenate([form.lower[untied] + form.upper[untied], totals[used]]),
            np.concatenate([form.group[untied], used // 4]),
            form.sums,
        )
        self._limits, self._totals = limits, totals[used]

    def spread(self, beta: FloatArray) -> FloatArray:
        """Return the whole problem's β. A lump at a bound puts its members exactly at theirs."""
        own, lumped = np.split(beta, [len(self._untied)])
        whole: FloatArray = (lumped / self._totals)[self._lump]
        whole *= self._limits
        whole[self._untied] = own
        return whole

    def misplaced(self, g: FloatArray) -> BoolArray:
        return np.asarray((g * self._expected_g < 0) & (self._limits != 0))
