import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from svmopt import InputError, Iterate, UnsupportedError, kernels, problems, solve
from svmopt_solvers.forms.solver import Hints
from svmopt_solvers.methods.newton import coefficients, newton
from svmopt_solvers.methods.newton.tuning import Tuning


def blobs(n=60, d=2):
    y = np.where(np.arange(n) % 3, 1, -1)
    return np.random.default_rng(0).normal(size=(n, d)) + y[:, None] / np.sqrt(d), y


X, y = blobs()
KERNELS = [kernels.Linear(), kernels.RBF(0.5), kernels.Polynomial(3, 0.5, 1)]


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_it_matches_the_textbook_primal(kernel):
    values, vectors = np.linalg.eigh(kernel(X, X))
    features = vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])
    w, b, weights = cp.Variable(features.shape[1]), cp.Variable(), 1 + np.arange(60) % 2
    f = features @ w + b
    textbook = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 3 * weights @ cp.logistic(-cp.multiply(y, f))))
    textbook.solve("CLARABEL")
    solution = solve(problems.KernelLogistic(X, y, 3, kernel=kernel, sample_weight=weights), tol=1e-9)
    assert (solution.status, solution.solver) == ("optimal", "newton")
    assert solution.certificate.primal == pytest.approx(textbook.value, rel=1e-7)
    assert solution.certificate.dual == pytest.approx(textbook.value, rel=1e-7)
    np.testing.assert_allclose(solution.model.decision_function(X), f.value, atol=2e-3)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_any_point_brackets_the_optimum_and_p_is_that_of_its_model(kernel):
    problem = problems.KernelLogistic(X, y, 2, kernel=kernel)
    point = problem.certify(Iterate(np.random.default_rng(1).normal(size=60) / 10))
    bounds, model = point.certificate, problem.model(point)
    assert bounds.dual < solve(problem).certificate.primal < bounds.primal
    assert bounds.relative_gap == pytest.approx(
        (bounds.primal - bounds.dual) / max(bounds.primal, -bounds.dual)
    )
    loss = -np.log(model.predict_proba(X)[np.arange(60), (y > 0).astype(int)]).sum()
    assert bounds.primal == pytest.approx(model.norm**2 / 2 + 2 * loss)


@pytest.mark.parametrize("d", [5, 1200])
def test_a_linear_kernel_is_logistic_regression(d):
    rows, labels = blobs(80, d)
    peer = LogisticRegression(C=2, tol=1e-10, max_iter=1000).fit(rows, labels)
    for given in (rows, sparse.csr_array(rows)):
        model = solve(problems.KernelLogistic(given, labels, 2), tol=1e-12).model
        np.testing.assert_allclose(model.predict_proba(rows), peer.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("C", [1, 1e6])
def test_conjugate_gradients_agree_with_the_factorisation(C, monkeypatch):
    problem = problems.KernelLogistic(*blobs(300, 4), C, kernel=kernels.RBF(0.2))
    exact = solve(problem, tol=1e-8)
    monkeypatch.setattr(coefficients, "TUNING", Tuning(factored_rows=0, stored_bytes=0))
    iterative = solve(problem, "newton", tol=1e-8)
    assert iterative.status == "optimal"
    assert iterative.certificate.primal == pytest.approx(exact.certificate.primal, rel=2e-8)


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=str)
@pytest.mark.parametrize("C", [1e-5, 1e8])
@pytest.mark.parametrize(
    "rows", [X, X + 9 * y[:, None], X * [1, 1e6], 0 * X], ids=["plain", "apart", "wide", "equal"]
)
def test_extreme_inputs_are_solved(rows, C, kernel):
    assert solve(problems.KernelLogistic(rows, y, C, kernel=kernel)).status == "optimal"


@pytest.mark.parametrize(("kernel", "offset"), [(kernels.Linear(), 1e4), (kernels.RBF(0.5), 1e8)])
def test_an_offset_changes_nothing(kernel, offset):
    near, far = (solve(problems.KernelLogistic(X + shift, y, kernel=kernel)).model for shift in (0, offset))
    np.testing.assert_allclose(far.decision_function(X + offset), near.decision_function(X), atol=1e-6)


def test_budgets_and_warm_starts():
    problem = problems.KernelLogistic(X, y, 100, kernel=kernels.RBF(1))
    assert solve(problem, max_iter=1).status == "iteration_limit"
    assert solve(problem, time_limit=1e-9).status == "time_limit"
    assert solve(problem, start=solve(problem)).iterations == 0


@pytest.mark.parametrize("allowed", range(2, 12))
def test_at_most_one_product_begins_after_the_time_is_up(allowed, monkeypatch):
    monkeypatch.setattr(coefficients, "TUNING", Tuning(stored_bytes=0))
    form = problems.KernelLogistic(*blobs(300, 4), 1e4, kernel=kernels.RBF(0.2)).form
    product, calls = form.gram.block_product, []
    monkeypatch.setattr(form.gram, "block_product", lambda *args: calls.append(1) or product(*args))
    assert list(newton(form, Hints(time_left=lambda: allowed - len(calls))))
    assert allowed <= len(calls) <= allowed + 1


def test_what_it_cannot_solve_is_refused():
    with pytest.raises(InputError, match="scale the data"):
        solve(problems.KernelLogistic(100 * X, y, kernel=kernels.Polynomial(10)))
    with pytest.raises(InputError, match="not positive semidefinite"):
        problems.KernelLogistic(X, y, kernel=kernels.Sigmoid(1, -1))
    with pytest.raises(InputError, match="C must be"):
        problems.KernelLogistic(X, y, np.inf)
    with pytest.raises(UnsupportedError, match=r"These can: .*newton"):
        solve(problems.KernelLogistic(X, y), "smo")
    with pytest.raises(UnsupportedError, match="smo"):
        solve(problems.CSVC(X, y), "newton")
