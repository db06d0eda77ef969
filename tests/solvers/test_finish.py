import tracemalloc

import numpy as np
import pytest

from reference import ROWS, reference_problem
from svmopt import kernels, problems, solve
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.linalg.active_set import Face, FeatureFace, UpdatedFace, descend
from svmopt_solvers.polish.free_set import polish


def noisy(n, d, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, np.sign(X[:, 0] + random.normal(size=n))


def finished(problem, solver="smo", tol=1e-4):
    point = solve(problem, solver, tol=tol, finish=False).point
    assert point.error > 1e-12
    return problem.certify(polish(problem.form, point.beta, point.gradient))


@pytest.mark.parametrize(("name", "kernel"), ROWS)
def test_reference_rows_become_exact(name, kernel):
    assert finished(reference_problem(name, kernel)[0]).error < 1e-11


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.3)])
@pytest.mark.parametrize("C", [0.03, 1.0, 100.0])
def test_singular_free_sets(C, kernel):
    X, y = noisy(400, 4)
    assert finished(problems.CSVC(np.round(X), y, C, kernel=kernel), "gsvm").error < 1e-11


def test_an_interior_point_with_a_huge_column_gets_exact_zeros_and_its_own_w():
    X, y = noisy(200, 3)
    problem = problems.CSVC(X * [1, 1e6, 1], y)
    point = finished(problem, "cvxpy")
    assert point.error < 1e-12
    assert np.count_nonzero((point.beta > problem.form.lower) & (point.beta < problem.form.upper)) <= 4


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.3)])
@pytest.mark.parametrize("seed", range(4))
def test_weights_equal_repeated_rows(seed, kernel):
    X, y = noisy(30, 10, seed)
    counts = np.random.default_rng(seed).integers(0, 5, 30)
    weighted = problems.CSVC(X, y, kernel=kernel, sample_weight=counts)
    repeated = problems.CSVC(X.repeat(counts, axis=0), y.repeat(counts), kernel=kernel)
    first, second = (solve(problem, "smo", finish=True).model for problem in (weighted, repeated))
    np.testing.assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-10)


def test_a_linear_kernel_needs_no_square_matrix():
    problem = problems.CSVC(*noisy(20_000, 5))
    point = solve(problem, "cd", tol=1e-6).point
    tracemalloc.start()
    exact = polish(problem.form, point.beta, point.gradient)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.certify(exact).error < 1e-12
    assert peak < 20 * 2**20


def test_it_gives_up_on_a_free_set_that_is_too_large():
    problem = problems.OneClass(noisy(5000, 5)[0], kernel=kernels.RBF(1.0))
    middle = solve(problem, middle_of_the_box, max_iter=1).point
    assert polish(problem.form, middle.beta) is None


def middle_of_the_box(form, hints):
    yield Iterate((form.lower + form.upper) / 2)


@pytest.mark.parametrize("size", [0.0, 1e9], ids=["zero", "far too large"])
def test_a_hard_margin_from_any_start(size):
    X, y = noisy(40, 60)
    problem = problems.HardMarginSVC(X, y)
    start = size * y / np.where(y > 0, np.sum(y > 0), np.sum(y < 0))
    assert problem.certify(polish(problem.form, start)).error < 1e-12


@pytest.mark.parametrize("seed", range(4))
def test_an_optimum_at_which_w_vanishes(seed):
    problem = problems.NuSVC(*noisy(200, 3, seed), nu=0.2)
    start = solve(problem, "gsvm", tol=1e-2, max_iter=300, finish=False).beta
    assert problem.certify(polish(problem.form, start)).error == 0


@pytest.mark.parametrize("seed", range(10))
def test_a_start_with_every_variable_on_a_bound(seed):
    X, _ = noisy(60, 2, seed)
    problem = problems.EpsilonSVR(X, np.sin(3 * X[:, 0]), C=3e-3)
    assert problem.certify(polish(problem.form, np.zeros(120))).error < 1e-12


@pytest.mark.parametrize("groups", [0, 1, 2])
@pytest.mark.parametrize("rank", [4, 40], ids=["singular", "regular"])
@pytest.mark.parametrize("kind", [Face, UpdatedFace, FeatureFace])
def test_a_descent_ends_at_the_minimum_of_its_last_face(kind, rank, groups):
    random = np.random.default_rng(0)
    Z, gradient = random.normal(size=(30, rank)), 10 * random.normal(size=30)
    group, start = np.arange(30) % max(groups, 1), random.uniform(-0.5, 0.5, 30)
    face = kind(Z if kind is FeatureFace else Z @ Z.T, group, groups)
    x, step, faces = descend(face, start, gradient, (-np.ones(30), np.ones(30)), 1e-13, refactorings=30)
    is_free = np.abs(x) < 1
    np.testing.assert_allclose(x - start, step, atol=1e-13)
    assert np.abs(x).max() == 1
    assert gradient @ step + np.sum((step @ Z) ** 2) / 2 < 0
    assert (faces <= 3) == (kind is UpdatedFace)
    there = gradient + Z @ (step @ Z)
    for k in range(groups):
        assert step[group == k].sum() == pytest.approx(0, abs=1e-13)
        there[group == k] -= there[is_free & (group == k)].mean()
    np.testing.assert_allclose(there[is_free], 0, atol=1e-11)
