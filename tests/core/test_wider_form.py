"""The core on the wider form: terms, multipliers, constraints, the polish and the reductions."""

from dataclasses import replace

import numpy as np
import pytest

import svmopt
from svmopt import Iterate, UnsupportedError, kernels, problems, project, solve
from svmopt.testing import wider_problem
from svmopt_solvers.certificate.estimate import estimate_gap
from svmopt_solvers.certificate.primal import best_multipliers, primal_value
from svmopt_solvers.certificate.standard import certify
from svmopt_solvers.forms.narrowing import narrowed
from svmopt_solvers.forms.qp import Widening
from svmopt_solvers.forms.terms import Box, Entropy, Quadratic
from svmopt_solvers.linalg.active_set import DiagonalFace, Face, FeatureFace
from svmopt_solvers.linalg.polyhedron import Polyhedron
from svmopt_solvers.polish.free_set import polish
from svmopt_solvers.presolve.duplicates import MergedDuplicates
from svmopt_solvers.presolve.wild_targets import ClippedTargets

ROWS = [
    *("SquaredHingeSVC-linear", "LeastSquaresSVR-rbf", "HuberSVR-rbf-weighted", "SquaredHingeSVC-linear-l1"),
    *("CSVC-linear-l1", "CSVC-linear-nonnegative", "HuberSVR-linear-l1-nonnegative"),
]


def table(n=40, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X[:, 0] - X[:, 1] + rng.uniform(-0.5, 0.5, n)


@pytest.mark.parametrize("kind", ["box", "quadratic", "entropy"])
def test_a_term_agrees_with_its_definition(kind):
    lower, upper = np.array([0, -2, -1, -3.0]), np.array([3, 0, 2, 0.5])
    term = {
        "box": Box(lower, upper),
        "quadratic": Quadratic(lower, upper, np.array([0.5, 2, 0, 1])),
        "entropy": Entropy(lower, upper),
    }[kind]
    grid, every = np.linspace(lower, upper, 2001), np.arange(4)
    values = np.array([term.value(beta) for beta in grid])
    for g, beta in zip(2 * np.random.default_rng(0).normal(size=(5, 4)), grid[100::400], strict=True):
        gains = -grid * g - values
        assert term.conjugate(g) == pytest.approx(gains.max(axis=0), abs=1e-4)
        assert term.best_response(g) == pytest.approx(grid[gains.argmax(axis=0), every], abs=2e-3)
        assert term.gap_terms(beta, g) == pytest.approx(term.value(beta) + term.conjugate(g) + beta * g)
        fall = term.best_response(g - 1e-6) - term.best_response(g + 1e-6)
        assert term.curvature(g) == pytest.approx(fall / 2e-6, abs=1e-6)
        assert term.slope(beta) == pytest.approx((term.value(beta + 1e-6) - term.value(beta - 1e-6)) / 2e-6)
        nearest = (values + (grid - g) ** 2 / 0.6).argmin(axis=0)
        assert term.prox(g, 0.3) == pytest.approx(grid[nearest, every], abs=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_the_multiplier_is_the_best_for_any_mixture_of_losses(seed):
    rng = np.random.default_rng(seed)
    X, y = table()
    form = problems.CSVC(X, y > 0, sample_weight=10 ** rng.uniform(-2, 2, 40)).form
    d = 10 ** rng.uniform(-3, 3, 40) * (rng.random(40) < seed / 19)
    upper = np.where((d > 0) & (rng.random(40) < 0.5), np.inf, form.upper)
    form = replace(form, d=d, upper=upper, group=(rng.random(40) < 0.2).astype(np.intp))
    gradient = rng.normal(size=40) + 100 * (seed % 3 - 1)

    def value(multipliers):
        return primal_value(form, 0.0, multipliers, gradient + form.spread(multipliers))

    best = best_multipliers(form, gradient)
    others = [value(best + sign * step) for step in np.logspace(-6, 1, 8) for sign in (-1, 1)]
    assert value(best) <= min(others) * (1 + 1e-13)


@pytest.mark.parametrize("row", ROWS)
def test_any_point_brackets_the_optimum_and_the_polish_finds_it(row):
    problem, optimum = wider_problem(row)
    form, rng = problem.form, np.random.default_rng(0)
    near = solve(problem, "ipm", tol=1e-5, finish=False).beta
    for noise in (1e-5, 1e-2, 10):
        beta = project(form, near + noise * rng.normal(size=form.size))
        bounds = certify(form, Iterate(beta)).certificate
        assert bounds.dual - 1e-7 < optimum < bounds.primal + 1e-7 < np.inf  # The optimum has 9 digits.
        gap = (bounds.primal - bounds.dual) / max(bounds.primal, -bounds.dual)
        assert bounds.relative_gap == pytest.approx(gap, rel=1e-6)
        if not form.gram.further:
            assert estimate_gap(form, beta, form.gram.product(beta)) == pytest.approx(gap, rel=1e-6)
    exact = certify(form, polish(form, near)).certificate
    assert max(exact.relative_gap, exact.stationarity, exact.dual_feasibility, exact.complementarity) < 1e-10


def test_the_polish_takes_a_diagonal_that_is_lost_beside_the_features():
    X, y = table(450, 3)
    form = problems.LeastSquaresSVR(X * [1, 1e2, 1e5], y, 1e6).form
    assert certify(form, polish(form, np.zeros(450))).error < 1e-10


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_faces_take_the_same_newton_step(count):
    rng = np.random.default_rng(count)
    Z, g, group = rng.normal(size=(30, 5)), rng.normal(size=30), np.arange(30) % (count + 1)
    d = rng.uniform(0.5, 2, 30) * (np.arange(30) > 3)
    G, A = Z @ Z.T + np.diag(d), 1.0 * (group == np.arange(count)[:, None])
    expected = np.linalg.solve(np.block([[G, A.T], [A, np.zeros((count, count))]]), np.r_[-g, [0] * count])
    wide = np.hstack([Z, np.diag(d**0.5)])
    for face in (Face(G, group, count), FeatureFace(wide, group, count), DiagonalFace(Z, group, count, d)):
        assert face.newton_step(g, 1e-12) == pytest.approx(expected[:30], abs=1e-8)


@pytest.mark.parametrize("solver", ["ipm", "cd", "osqp", "gsvm"])
def test_zeros_and_bounds_are_exact_at_a_loose_gap(solver):
    problem, _ = wider_problem("HuberSVR-linear-l1-nonnegative")
    tight, loose = solve(problem, tol=1e-12).model.w, solve(problem, solver, tol=1e-5).model.w
    assert 0 < np.count_nonzero(tight) < len(tight)
    assert np.array_equal(np.sign(loose), np.sign(tight))


def test_a_model_meets_its_constraints_however_early_the_run_ends_and_keeps_its_zeros():
    X, y = table(d=12)
    A = np.random.default_rng(1).normal(size=(2, 12)) * [[1e-9], [1e6]]
    problem = problems.CSVC(X, y > 0, l1=3, constraints=(np.vstack([A, -A[1]]), [2e-9, 1e6, -1e6]))
    near, rng = solve(problem), np.random.default_rng(0)
    assert near.status == "optimal"
    for w in (
        problem.certify(Iterate()).w,
        solve(problem, "cd", max_iter=1).model.w,
        problem.certify(Iterate(near.beta * (1 + 1e-5 * rng.normal(size=len(near.beta))))).w,
    ):
        assert A[0] @ w >= 2e-9
        assert A[1] @ w == pytest.approx(1e6, rel=1e-14)
    assert 0 < np.count_nonzero(w) == np.count_nonzero(near.model.w) < 12


def test_the_nearest_point_of_a_polyhedron():
    ordered, everywhere = Polyhedron(np.diff(np.eye(4), axis=0), np.zeros(3)), np.ones(4, dtype=bool)
    w, _ = ordered.nearest(np.array([3.0, 1, 2, 5]), everywhere)
    assert w == pytest.approx([2, 2, 2, 5]) and (np.diff(w) >= 0).all()
    only_zero = Polyhedron(np.vstack([np.diff(np.eye(4), axis=0), [1, 0, 0, 0], [-0.3] * 4]), np.zeros(5))
    assert not only_zero.nearest(np.array([0.3, -1, 2, 0.7]), everywhere)[0].any()


@pytest.mark.parametrize(
    ("A", "h"),
    [
        ([[1, 0], [-1, 0]], [1, -0.5]),
        ([[1, 1], [-3e-9, -3e-9]], [1, -2.9999e-9]),
        ([[1, -1], [0, 1], [-1, 0]], [1, 0, 0]),
        ([[0, 0]], [1]),
    ],
)
def test_constraints_that_conflict_have_a_proof(A, h):
    X, y = table(d=2)
    problem = problems.CSVC(X, y > 0, l1=1, constraints=(A, h))
    solution, A, h = solve(problem), problem.weight_terms.A, problem.weight_terms.h  # The rows as scaled.
    weights = solution.beta[40 : 40 + len(h)]
    assert solution.status == "infeasible" and "constraints" in solution.message
    assert weights.min() >= 0 and weights @ h > 0
    assert (np.abs(weights @ A) <= 1e-14 * (weights @ np.abs(A))).all()


@pytest.mark.parametrize("solver", ["auto", "smo", "ipm"])
@pytest.mark.parametrize(("kernel", "epsilon"), [(None, 0.5), (kernels.RBF(0.5), 0.1), (kernels.RBF(0.5), 0)])
def test_a_hard_tube_holds_every_row(kernel, epsilon, solver):
    X, y = table()
    hard = solve(problems.EpsilonSVR(X, y, np.inf, epsilon, kernel=kernel), solver, finish=False)
    soft = solve(problems.EpsilonSVR(X, y, 1e3, epsilon, kernel=kernel), tol=1e-8)
    assert hard.status == "optimal"
    assert hard.certificate.primal == pytest.approx(soft.certificate.primal, rel=2e-5)
    assert np.abs(hard.model.predict(X) - y).max() <= epsilon + 1e-12


def test_a_tube_that_holds_a_constant_is_optimal_at_any_point_with_no_weights():
    problem = problems.EpsilonSVR(*table(), np.inf, 9, l1=1)
    assert problem.certify(Iterate(np.repeat([1e-9, -1e-9, 0], [40, 40, 6]))).error == 0


def test_a_tube_that_is_too_narrow_is_infeasible():
    X, y = table()
    assert solve(problems.EpsilonSVR(X, y, np.inf, 0.2)).status == "infeasible"
    X[1], y[1] = X[0], y[0] + 0.2000001
    assert solve(problems.EpsilonSVR(X, y, np.inf, 0.1, kernel=kernels.RBF(1))).status == "infeasible"


def test_a_hard_margin_takes_a_penalty_and_constraints():
    X, _ = table()
    y = X[:, 0] > X[:, 1]
    for options in ({"l1": 5.0}, {"constraints": (np.outer([1, -1], np.ones(6)), [1, -1])}):
        hard, soft = (solve(problems.CSVC(X, y, C, **options), tol=1e-8) for C in (np.inf, 1e4))
        assert hard.certificate.primal == pytest.approx(soft.certificate.primal, rel=1e-7)
    assert solve(problems.CSVC(X, y, np.inf, constraints=(np.eye(6), 0))).status == "infeasible"


@pytest.mark.parametrize("size", [1e18, 1e37])
def test_a_runaway_point_never_hides_two_rows_in_conflict(size):
    """The scores are so large that the margins of ±1 are lost in them."""
    form = problems.HardMarginSVC([[1.0], [1.0], [0.0], [0.0], [0.0]], [1, 0, 0, 0, 0]).form
    point = certify(form, Iterate(size * np.array([3.0, -2, -1, 0, 0])))
    assert point.certificate.primal == point.error == np.inf


def test_merged_rows_add_their_weights_under_a_quadratic_loss():
    X, y = table(100)
    weights, kernel = 1 + np.arange(600) % 7, kernels.RBF(0.2)
    copies = problems.HuberSVR(
        np.tile(X, (6, 1)), np.tile(y, 6), 1, 0.1, kernel=kernel, sample_weight=weights
    )
    once = problems.HuberSVR(X, y, 1, 0.1, kernel=kernel, sample_weight=weights.reshape(6, 100).sum(axis=0))
    merged = MergedDuplicates.apply(copies.form)
    assert merged.reduced.d == pytest.approx(once.form.d)
    assert copies.certify(merged.restore(Iterate(solve(once, tol=1e-12).beta))).error < 1e-11


def test_a_wild_target_is_clipped_only_where_its_pull_is_bounded():
    X, y = table()
    y[0] = 1e9
    assert ClippedTargets.apply(problems.LeastSquaresSVR(X, y).form) is None
    clipped = ClippedTargets.apply(problems.HuberSVR(X, y, constraints=(np.ones(6), 1e5)).form)
    assert np.abs(clipped.reduced.p[:40]).max() < 1e3 and clipped.reduced.p[40] == -1e5


@svmopt.solver(refusal=lambda form: "it needs finite bounds" if form.hard_margin else None)
def narrow_solver(form, hints):
    """It declares nothing, and relies on all that it may then take for granted."""
    assert form.d is None and np.isfinite(form.upper - form.lower).all()
    assert sum(map(len, form.members)) == form.size
    yield from svmopt.solving.find_solver("ipm")(form, hints)


@pytest.mark.parametrize("row", ROWS[:5])
def test_a_solver_that_declares_nothing_gets_an_equivalent_form(row):
    problem, optimum = wider_problem(row)
    solution = solve(problem, narrow_solver, tol=1e-7, start=np.ones(problem.form.size))
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, rel=2e-7)
    gram = narrowed(problem.form, Widening.NONE).gram
    beta, G = np.cos(np.arange(gram.size)), gram.to_array()
    assert gram.diagonal == pytest.approx(G.diagonal())
    assert gram.product(beta) == pytest.approx(G @ beta)
    assert gram.factor @ (gram.factor.T @ beta) == pytest.approx(G @ beta, abs=1e-6)


def test_a_solver_that_declares_nothing_is_spared_constraints_and_the_entropy():
    X, y = table()
    for problem in (wider_problem(ROWS[5])[0], problems.KernelLogistic(X, y > 0)):
        with pytest.raises(UnsupportedError, match="narrow_solver cannot"):
            solve(problem, narrow_solver)


def test_a_slow_method_is_not_stalled_while_the_penalty_holds_w_at_zero():
    def accelerated(form, hints):
        G = form.gram.to_array()
        step, beta, ahead = 1 / np.linalg.norm(G, 2), np.zeros(form.size), np.zeros(form.size)
        for age in range(hints.max_iter):
            previous, beta = beta, project(form, ahead - step * (G @ ahead + form.p))
            ahead = beta + age / (age + 3) * (beta - previous)
            yield Iterate(beta)

    assert solve(wider_problem("CSVC-linear-l1")[0], accelerated, max_iter=100).status == "iteration_limit"
