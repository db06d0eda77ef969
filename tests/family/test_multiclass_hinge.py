import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from svmopt import InputError, kernels, problems, solve
from svmopt.problems.sample import Sample
from svmopt_solvers.gram import contrast
from svmopt_solvers.runtime.arrays import dense

X, y = make_blobs(40, 3, centers=4, cluster_std=4, random_state=1)
X = X / 4
KERNELS = [kernels.Linear(), kernels.RBF(0.4)]


def textbook(kernel, C, delta, weights):
    values, vectors = np.linalg.eigh(kernel(X, X))
    features = vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10])
    W, right = cp.Variable((features.shape[1], 4)), np.eye(4)[y]
    f = features @ W
    hinges = cp.pos(delta + f - cp.sum(cp.multiply(f, right), axis=1, keepdims=True))
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(W) / 2 + C * weights @ cp.multiply(hinges, 1 - right) @ np.ones(4))
    )
    problem.solve("CLARABEL", canon_backend="SCIPY")
    return problem.value, f.value


@pytest.mark.parametrize("solver", ["auto", "smo", "ipm"])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_it_matches_the_textbook_primal(kernel, solver):
    weights = 1 + np.arange(40) % 3
    optimum, values = textbook(kernel, 2, 0.5, weights)
    problem = problems.MulticlassHinge(X, y, 2, delta=0.5, kernel=kernel, sample_weight=weights)
    solution = solve(problem, solver, tol=1e-9)
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, rel=1e-7)
    np.testing.assert_allclose(solution.model.decision_function(X), values, atol=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_the_operator_is_the_kronecker_product(kernel):
    gram = problems.MulticlassHinge(X, y, kernel=kernel).form.gram
    rows, wrong = np.nonzero(y[:, None] != np.arange(4))
    codes = np.eye(4)[y[rows]] - np.eye(4)[wrong]
    G = kernel(X[rows], X[rows]) * (codes @ codes.T)
    some, others = np.random.default_rng(0).integers(120, size=(2, 30))
    np.testing.assert_allclose(gram.block(some, others), G[np.ix_(some, others)], atol=1e-10)
    np.testing.assert_allclose(
        gram.block_product(some, others, X[:30, 0]), G[some][:, others] @ X[:30, 0], atol=1e-9
    )
    np.testing.assert_allclose(dense(gram.factor @ gram.factor.T), G, atol=1e-9)
    np.testing.assert_allclose(gram.diagonal, np.diag(G))


def test_every_way_to_pass_the_rows_gives_one_model(monkeypatch):
    def values(rows, new=X, **options):
        return solve(problems.MulticlassHinge(rows, y, **options), tol=1e-11).model.decision_function(new)

    expected = values(X)
    np.testing.assert_allclose(values(sparse.csr_array(X)), expected, atol=1e-5)
    np.testing.assert_allclose(values(Sample.of(X, centre=True)), expected, atol=1e-5)
    np.testing.assert_allclose(values(X @ X.T, X @ X.T, kernel=kernels.Precomputed()), expected, atol=1e-5)
    monkeypatch.setattr(contrast, "_LARGEST_FACTOR", 0)
    np.testing.assert_allclose(values(X), expected, atol=1e-5)


def test_support_numbers_the_callers_rows():
    weights = np.arange(40) % 2
    model = solve(problems.MulticlassHinge(X, np.array(list("abcd"))[y], sample_weight=weights)).model
    assert weights[model.support].all()
    np.testing.assert_array_equal(model.support_vectors, X[model.support])
    np.testing.assert_allclose(model.W, model.coefficients.T @ model.support_vectors, atol=1e-6)
    assert set(model.predict(X)) <= set("abcd")


@pytest.mark.parametrize(("scale", "C"), [([1, 1e6, 1], 1), (1, 1e-5), (1, 1e8)])
def test_extreme_scales_are_solved(scale, C):
    assert solve(problems.MulticlassHinge(X * scale, y, C)).status == "optimal"


def test_a_hard_margin_on_overlapping_classes_is_infeasible():
    assert solve(problems.MulticlassHinge(X, y, np.inf)).status == "infeasible"


def test_one_class_is_refused():
    with pytest.raises(InputError, match="only one class"):
        problems.MulticlassHinge(X, np.zeros(40))


def test_memory_stays_far_below_the_gram_matrix():
    rows, labels = make_blobs(1500, 8, centers=20, random_state=0)
    problem = problems.MulticlassHinge(rows, labels, kernel=kernels.RBF(0.01))
    tracemalloc.start()
    try:
        solution = solve(problem, tol=1e-3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert solution.status == "optimal"
    assert peak < 8 * problem.form.size**2 / 20
