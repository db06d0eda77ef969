"""A form with the same optimum and fewer widenings, for a solver that does not take them all."""

from dataclasses import replace

import numpy as np

from svmopt_solvers.forms.projection import project
from svmopt_solvers.forms.qp import StandardForm, Widening
from svmopt_solvers.gram.extended import ExtendedGram
from svmopt_solvers.runtime.arrays import dot


def narrowed(form: StandardForm, taken: Widening) -> StandardForm | None:
    """Return an equivalent form with only the widenings `taken`, or None if there is none.

    It starts with the same variables, groups and features, and may have more of each.
    """
    lacking = form.widenings & ~taken
    if Widening.INFINITE_BOUNDS in lacking and not len(form.constraints):
        form = _with_finite_bounds(form)
    if Widening.DIAGONAL in lacking:
        form = replace(form, gram=ExtendedGram(form.gram, form.term.modulus), d=None)
    if Widening.UNGROUPED in lacking and len(form.sums) == 1:
        form = _with_second_group(form)
    return form if form.widenings in taken else None


def _with_finite_bounds(form: StandardForm) -> StandardForm:
    """Set bounds that the optimum does not reach: from any feasible β, Σ ½d·(β* − β)² is at most P − D."""
    beta = project(form, np.zeros(form.size))
    gap = abs(dot(beta, form.gram.product(beta))) / 2 + form.term.gap_terms(beta, form.p).sum()  # At w = 0.
    with np.errstate(divide="ignore"):
        reach = 2 * np.sqrt(2 * (gap or 1) / form.term.modulus)
    lower = np.where(np.isinf(form.lower), beta - reach, form.lower)
    return replace(form, lower=lower, upper=np.where(np.isinf(form.upper), beta + reach, form.upper))


def _with_second_group(form: StandardForm) -> StandardForm:
    """Group the other variables with a slack that has φ = 0. It is never at a bound, so their λ is 0."""
    room = 2 * np.maximum(np.abs(form.lower), np.abs(form.upper))[form.group == 1].sum()
    return replace(
        form,
        gram=ExtendedGram(form.gram, np.zeros(form.size + 1)),
        p=np.append(form.p, 0),
        lower=np.append(form.lower, -room),
        upper=np.append(form.upper, room),
        group=np.append(form.group, 1),
        sums=np.append(form.sums, 0),
        d=None if form.d is None else np.append(form.d, 0),
    )
