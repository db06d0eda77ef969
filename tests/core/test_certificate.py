from dataclasses import astuple, replace

import cvxpy as cp
import numpy as np
import pytest

from reference import ROWS, reference_problem
from svmopt import Iterate, problems, project, solve
from svmopt_solvers.certificate.primal import best_multipliers, primal_value
from svmopt_solvers.certificate.standard import certify


def small_form(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(30, 3)), np.arange(30) % 2, rng.uniform(0.1, 3, 30)
    kind = [problems.CSVC, problems.NuSVC, problems.NuSVR, problems.HardMarginSVC][seed % 4]
    return kind(X, y, sample_weight=weights).form, rng


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_any_point_brackets_the_optimum(row):
    problem, optimum = reference_problem(*row)
    near, rng = solve(problem).beta, np.random.default_rng(0)
    for noise in (0, 1e-6, 1e-3, 1, 1e3):
        w = problem.form.gram.factor.T @ near + noise * rng.normal() if row[1] == "linear" else None
        certificate = certify(problem.form, Iterate(near + noise * rng.normal(size=len(near)), w)).certificate
        assert certificate.dual - 3e-8 * abs(optimum) <= optimum <= certificate.primal + 3e-8 * abs(optimum)
        if np.isfinite(certificate.primal):
            gap = (certificate.primal - certificate.dual) / max(
                abs(certificate.primal), abs(certificate.dual)
            )
            assert certificate.relative_gap == pytest.approx(gap, rel=1e-6, abs=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_projection_is_the_nearest_feasible_point(seed):
    form, rng = small_form(seed)
    point, beta = 3 * rng.normal(size=form.size), cp.Variable(form.size)
    constraints = [beta >= np.maximum(form.lower, -1e3), beta <= np.minimum(form.upper, 1e3)]
    constraints += [
        cp.sum(beta[members]) == total for members, total in zip(form.members, form.sums, strict=True)
    ]
    cp.Problem(cp.Minimize(cp.sum_squares(beta - point)), constraints).solve(solver="CLARABEL")
    projected = project(form, point)
    assert projected == pytest.approx(beta.value, abs=1e-4)
    assert form.group_sums(projected) == pytest.approx(form.sums, abs=1e-12)
    assert project(form, projected) == pytest.approx(projected, abs=1e-14)


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 6])
def test_no_multiplier_gives_a_lower_primal(seed):
    form, rng = small_form(seed)
    gradient = rng.normal(size=form.size)

    def value(multipliers):
        return primal_value(form, 0.0, multipliers, gradient + form.spread(multipliers))

    best = best_multipliers(form, gradient)
    assert all(
        value(best) <= value(best + step * rng.normal(size=len(best))) + 1e-12
        for step in np.logspace(-4, 1, 40)
    )


def test_each_residual_sees_its_own_fault():
    form, _ = small_form(0)
    rng = np.random.default_rng(0)
    optimum = solve(
        problems.CSVC(rng.normal(size=(30, 3)), np.arange(30) % 2, sample_weight=rng.uniform(0.1, 3, 30))
    )
    point = optimum.point
    g = point.gradient + point.multipliers[0]
    exact = Iterate(point.beta, point.w, point.multipliers, np.maximum(g, 0), np.maximum(-g, 0))
    assert max(astuple(certify(form, exact).certificate)[2:7]) < 1e-9

    def residuals(**changes):
        return certify(form, replace(exact, **changes)).certificate

    def both_plus(amount):
        s, t = exact.lower_multipliers + amount, exact.upper_multipliers + amount
        return residuals(lower_multipliers=s, upper_multipliers=t)

    assert residuals(w=point.w + 0.5).stationarity > 0.01
    assert residuals(multipliers=point.multipliers + 0.5).stationarity > 0.01
    assert residuals(beta=1.5 * point.beta).primal_feasibility > 0.01
    assert both_plus(-0.5).dual_feasibility > 0.01
    assert both_plus(0.5).complementarity > 0.01 > both_plus(0.5).stationarity


def test_residuals_do_not_change_with_the_units():
    rng = np.random.default_rng(0)
    X, y, beta = rng.normal(size=(30, 3)), np.arange(30) % 2, rng.normal(size=30)
    plain = certify(problems.CSVC(X, y, C=1.0).form, Iterate(beta)).certificate
    scaled = certify(problems.CSVC(1e3 * X, y, C=1e-6).form, Iterate(1e-6 * beta)).certificate
    assert astuple(scaled)[2:7] == pytest.approx(astuple(plain)[2:7], rel=1e-9, abs=1e-14)
