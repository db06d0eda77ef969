"""The central path of the standard form: its starts, its estimate of the gap, and its polish."""

from math import inf, sqrt

import numpy as np

from svmopt_solvers.certificate.cancellation import VANISHING
from svmopt_solvers.certificate.standard import certify
from svmopt_solvers.forms.projection import free_mask, project, restore_sums
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.forms.terms import Quadratic
from svmopt_solvers.methods.ipm.dense import DenseSystem
from svmopt_solvers.methods.ipm.interior import FAR, InteriorPoint
from svmopt_solvers.methods.ipm.mehrotra import PathPoint
from svmopt_solvers.methods.ipm.path import Path
from svmopt_solvers.methods.ipm.system import StandardSystem
from svmopt_solvers.methods.ipm.tuning import TUNING
from svmopt_solvers.methods.typical_box import typical_box
from svmopt_solvers.polish.free_set import polish, settled
from svmopt_solvers.runtime.arrays import FloatArray, dot, largest


def solve_standard(
    form: StandardForm,
    system: StandardSystem,
    hints: Hints,
    textbook: bool = False,
    start: InteriorPoint | None = None,
) -> Iterates:
    """Follow the path from any given start, and then from ever more cautious ones, until one comes near."""
    if not textbook and is_optimal_at_zero(form):
        yield Iterate(np.zeros(form.size), claim=True)
    if start and (yield from StandardPath(form, system, start).follow(hints, textbook)):
        return
    for caution in TUNING.cautions if has_few_constraints(form) else TUNING.cautions[:1]:
        if (
            yield from StandardPath(form, system, _cold_start(form, system, caution)).follow(hints, textbook)
        ):
            return


def has_few_constraints(form: StandardForm) -> bool:
    """Whether it costs little to test the constraints beforehand. Otherwise the path may have no end."""
    return len(form.constraints) <= TUNING.few_constraints * form.size


class StandardPath(Path):
    system: StandardSystem

    def __init__(self, form: StandardForm, system: StandardSystem, start: InteriorPoint) -> None:
        super().__init__(system, start)
        self._form, self._first_mu = form, start.mean_product()
        self._next_try = self._first_mu * TUNING.fall_between_tries**2
        self._tries = self._steps_at_rounding = 0

    def measure(self, here: PathPoint) -> tuple[Iterate, bool]:
        form, point, rank = self._form, here.point, self.system.rank
        x, y = point.x, point.y
        drift, missed = here.primal_residual[:rank], here.primal_residual[rank:]  # w − Σβφ, and the sums'.
        gap = self._gap_of_bounds(here) + dot(drift, drift) / 2 + abs(dot(y[rank:], missed))
        objective = abs(self.system.quadratic(x, y, here.g) / 2 + dot(form.p, x))
        estimate, barrier_share = (
            (gap / objective, here.mu * form.size / objective) if objective else (inf, inf)
        )
        self._steps_at_rounding += barrier_share < TUNING.rounding_share

        iterate = Iterate(
            x, self.system.weights(x, y), y[rank:], point.duals[0], point.duals[1], estimate=estimate
        )
        if not has_few_constraints(form) and estimate > TUNING.ray_above_gap:
            iterate.ray = x
        # With p = 0 the optimum may be w = 0, where no gap is relatively small. The certificate can tell.
        if (
            not form.p.any()
            and objective + dot(drift, drift) <= (VANISHING * dot(np.abs(x), form.gram.lengths)) ** 2
        ):
            iterate.estimate = None
        return iterate, barrier_share < TUNING.near or here.mu < self._next_try

    def _gap_of_bounds(self, here: PathPoint) -> float:
        """Sum what each variable could gain by moving alone, at most twice as far as the largest β."""
        point, reach = here.point, 2 * largest(here.point.x)
        if self._form.d is None:
            return point.gap_at(here.g, reach)
        below, above = np.minimum(point.slacks, reach)
        return float(Quadratic(-below, above, self._form.d).conjugate(here.g).sum())

    def error(self, iterate: Iterate, is_near: bool) -> float:
        return certify(self._form, iterate).error if is_near else inf

    def polish(self, here: PathPoint, steps: int, tol: float) -> Iterate:
        """Use the shared polish. If that costs too much, take one Newton step on the guessed face."""
        form, least_flops = self._form, TUNING.least_polish_flops[: self._tries + 1][-1]
        self._next_try, self._tries = (
            min(self._next_try, here.mu * TUNING.fall_between_tries),
            self._tries + 1,
        )
        flops = max(TUNING.polish_share * steps * self.system.step_flops, least_flops)
        if exact := polish(form, here.point.x, here.g, flops):
            return exact
        beta, y = settled(form, here.point.x, here.g), here.point.y
        is_free = free_mask(form, beta)
        if all(is_free[members].any() for members in form.members):
            beta, y = self.solve_on_face(here, beta, is_free, is_exact=False)
            restore_sums(form, beta := np.clip(beta, form.lower, form.upper), here.g)
        return Iterate(beta, self.system.weights(beta, y))

    def is_over(self, here: PathPoint) -> bool:
        return (
            self._steps_at_rounding == TUNING.steps_at_rounding or here.mu > TUNING.runaway * self._first_mu
        )


def is_optimal_at_zero(form: StandardForm) -> bool:
    """Whether some λ holds every variable at 0, as when a tube is wide enough for all the targets."""
    if form.sums.any() or form.lower.max() > 0 or form.upper.min() < 0:
        return False
    rises, falls = np.where(form.upper > 0, form.p, inf), np.where(form.lower < 0, form.p, -inf)
    is_ungrouped = form.group == len(form.sums)
    is_held = rises[is_ungrouped].min(initial=0) >= 0 >= falls[is_ungrouped].max(initial=0)
    return bool(is_held) and all(rises[members].min() >= falls[members].max() for members in form.members)


def _cold_start(form: StandardForm, system: StandardSystem, caution: float) -> InteriorPoint:
    """Start amid the typical box with y = 0, and duals of the size that g will have."""
    gram, y = form.gram, np.zeros(system.rank + len(form.sums))
    slope, curvature = float(np.abs(form.p).mean()), float(gram.diagonal.mean()) or 1.0
    if gram.linear and not has_few_constraints(form):
        magnitudes = gram.features.magnitudes  # Iterates shrink readily but grow slowly, so take the least.
        curvature = float(magnitudes[magnitudes > 0].min(initial=sqrt(curvature))) ** 2
    lower, upper = typical_box(form, curvature)
    x = (lower + upper) / 2
    if has_few_constraints(form) and (isinstance(system, DenseSystem) or not slope):
        # Gβ is part of g here. Balance the groups to keep it small; most of the rest is yet to cancel.
        x += TUNING.balancing * (project(form, x) - x)
        share = TUNING.uncancelled if slope else TUNING.uncancelled_without_p
        slope += share * float(np.abs(system.product(x)).mean())
    size = float(np.minimum(np.minimum(x - form.lower, form.upper - x), (upper - lower) / 2).mean())
    return InteriorPoint.centred(x, y, form.lower, form.upper, caution * size * (slope or curvature * size))


def warm_start(form: StandardForm, system: StandardSystem, y: FloatArray, doubt: float) -> InteriorPoint:
    """Put each variable where the central path would have it at this y: s − t = g, and both products μ.

    `doubt` is how far from right y may leave g.
    """
    lower, upper = typical_box(form)
    widths = upper - lower
    g, mu = system.residuals(np.zeros(form.size), y)[0], doubt * float(np.median(widths))
    ratio = np.abs(g) * widths / (2 * mu)
    near = widths / (1 + ratio + np.hypot(1, ratio))
    x = np.where(g > 0, lower + near, upper - near)
    slacks = np.where(g > 0, [near, widths - near], [widths - near, near])
    slacks = np.minimum(slacks + np.array([lower - form.lower, form.upper - upper]), FAR)
    return InteriorPoint(x, y.copy(), slacks, mu / slacks)
