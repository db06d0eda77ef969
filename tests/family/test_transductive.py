from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.svm import SVC

from svmopt import InputError, kernels, problems, solve
from svmopt.io.formats.libsvm_text import read_libsvm
from svmopt_solvers.gram.mean import MeanGram
from svmopt_solvers.runtime.arrays import dense

METHODS = ["switching", "cccp"]
RBF = kernels.RBF(0.5)


def blobs(seed=0, n=70, labelled=10):
    y = np.resize([1, -1], n)
    X = np.random.default_rng(seed).normal(size=(n, 2)) + 0.8 * y[:, None]
    return X[:labelled], y[:labelled], X[labelled:]


X, y, U = blobs()


def objective(model, C, C_unlabeled):
    def hinge(rows, labels):
        return np.maximum(1 - model.functional_margins(rows, labels), 0).sum()

    return model.norm**2 / 2 + C * hinge(X, y) + C_unlabeled * hinge(U, model.transduction)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("solver", "kernel"),
    [("auto", None), ("smo", RBF), ("ipm", None), ("ipm", RBF), ("gsvm", RBF), ("cvxpy", None)],
)
def test_it_ends_at_a_balanced_local_optimum(solver, kernel, method):
    problem = problems.Transductive(X, y, U, 2, 0.5, 0.4, method=method, starts=1, kernel=kernel)
    solution = solve(problem, solver, tol=1e-7)
    model, f = solution.model, solution.model.decision_function(U)
    assert solution.status == "locally_optimal"
    assert (model.transduction == 1).sum() == 24
    assert f[model.transduction == 1].min() >= f[model.transduction == -1].max() - 1e-4
    assert solution.certificate.primal == pytest.approx(objective(model, 2, 0.5))
    weights = np.repeat([2, 0.5], [10, 60])
    convex = problems.CSVC(np.vstack([X, U]), [*y, *model.transduction], kernel=kernel, sample_weight=weights)
    assert solve(convex).certificate.primal == pytest.approx(solution.certificate.primal, rel=1e-5)


@pytest.mark.parametrize("C", [10, 100])
def test_two_moons_from_one_label_a_class(C):
    errors = []
    for seed in range(10):
        rows, labels = make_moons(200, noise=0.05, random_state=seed)
        known = [np.random.default_rng(seed).choice(np.flatnonzero(labels == k)) for k in (0, 1)]
        hidden = np.delete(rows, known, axis=0)
        model = solve(
            problems.Transductive(rows[known], labels[known], hidden, C, kernel=kernels.RBF(2))
        ).model
        errors.append(np.mean(model.predict(hidden) != np.delete(labels, known)))
    assert sum(error <= 0.02 for error in errors) >= 9


def lowest_objective(K, y, C):
    """Try every balanced labelling of ten rows, with LIBSVM's dual value as a lower bound on each."""
    bounds = []
    for positive in combinations(range(10), 5):
        labels = [*y, *np.where(np.isin(np.arange(10), positive), 1, -1)]
        fitted = SVC(C=C, kernel="precomputed", tol=1e-7).fit(K, labels)
        beta, support = fitted.dual_coef_[0], fitted.support_
        bounds.append(np.abs(beta).sum() - beta @ K[np.ix_(support, support)] @ beta / 2)
    return min(bounds)


def test_many_starts_reach_the_global_optimum():
    reached = 0
    for seed in range(10):
        rows, labels, hidden = blobs(seed, n=14, labelled=4)
        kernel, everything = RBF if seed % 2 else kernels.Linear(), np.vstack([rows, hidden])
        lowest = lowest_objective(kernel(everything, everything), labels, C=5)
        found = solve(
            problems.Transductive(rows, labels, hidden, 5, starts=50, kernel=kernel)
        ).certificate.primal
        assert found >= lowest * (1 - 1e-12)
        reached += found <= lowest * (1 + 1e-5)
    assert reached >= 9


@pytest.mark.parametrize(
    ("name", "gamma", "C", "most_error", "plain_objective"),
    [("g50c", 0.000346, 19, 0.055, 1662.8), ("text1", 0.0408, 31, 0.065, 3588.9)],
)
def test_the_published_splits(shared_data, name, gamma, C, most_error, plain_objective):
    rows, labels = read_libsvm(shared_data / f"{name}.xz")
    results = []
    for known in np.loadtxt(shared_data / f"{name}.labelled.csv", delimiter=",", dtype=int):
        hidden = np.setdiff1d(np.arange(len(labels)), known)
        problem = problems.Transductive(
            rows[known], labels[known], rows[hidden], C, C, 0.5, kernel=kernels.RBF(gamma)
        )
        solution = solve(problem)
        results.append(
            (np.mean(solution.model.predict(rows[hidden]) != labels[hidden]), solution.certificate.primal)
        )
    error, mean_objective = np.mean(results, axis=0)
    assert error <= most_error
    assert mean_objective <= 1.005 * plain_objective


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [None, 20])
def test_every_way_to_pass_the_rows_gives_one_model(method, limit):
    def values(rows, hidden, kernel):
        problem = problems.Transductive(rows, y, hidden, method=method, max_unlabeled=limit, kernel=kernel)
        return solve(problem, tol=1e-9).model.decision_function(hidden)

    expected, everything = values(X, U, RBF), np.vstack([X, U])
    np.testing.assert_allclose(values(sparse.csr_array(X), U, RBF), expected, atol=1e-5)
    np.testing.assert_allclose(values(X + 1e8, U + 1e8, RBF), expected, atol=1e-5)
    np.testing.assert_allclose(values(X, U, lambda A, B: RBF(A, B)), expected, atol=1e-5)
    precomputed = values(RBF(X, everything), RBF(U, everything), kernels.Precomputed())
    np.testing.assert_allclose(precomputed, expected, atol=1e-5)


def test_a_limit_draws_rows_by_the_seed_and_predicts_the_rest():
    problem = problems.Transductive(X, y, U, max_unlabeled=20, kernel=RBF)
    model, same, other = (solve(problem, seed=seed).model for seed in (1, 1, 2))
    left_out = np.isnan(model.labelling)
    assert left_out.sum() == 40
    assert not np.isin(model.support, 10 + np.flatnonzero(left_out)).any()
    np.testing.assert_array_equal(model.support_vectors, np.vstack([X, U])[model.support])
    np.testing.assert_array_equal(model.transduction[left_out], model.predict(U[left_out]))
    np.testing.assert_array_equal(model.labelling, same.labelling)
    assert not np.array_equal(left_out, np.isnan(other.labelling))


def test_weights_stand_for_repeated_rows_even_where_the_balance_divides_one():
    counts, hidden_counts = np.arange(10) % 3, np.full(12, 4)
    options = {"positive_fraction": 0.45, "kernel": RBF, "C_unlabeled": 0.1, "starts": 1}
    weighted = solve(problems.Transductive(X, y, U[:12], sample_weight=[*counts, *hidden_counts], **options))
    repeated = solve(
        problems.Transductive(X.repeat(counts, 0), y.repeat(counts), U[:12].repeat(4, 0), **options)
    )
    assert 0.5 in weighted.model.labelling
    assert weighted.certificate.primal == pytest.approx(repeated.certificate.primal)
    np.testing.assert_allclose(
        weighted.model.decision_function(U), repeated.model.decision_function(U), atol=1e-5
    )


@pytest.mark.parametrize("options", [{"X_unlabeled": U[:0]}, {"X_unlabeled": U, "C_unlabeled": 0}])
def test_without_unlabelled_rows_it_is_the_convex_svm(options):
    solution = solve(problems.Transductive(X, y, **options))
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.model.w, solve(problems.CSVC(X, y)).model.w, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.95])
def test_a_spent_budget_is_reported_with_the_true_objective(method, share):
    problem = problems.Transductive(X, y, U, 5, method=method, kernel=RBF)
    budget = 1 + int(share * solve(problem, "smo").iterations)
    solution = solve(problem, "smo", max_iter=budget)
    assert (solution.status, solution.iterations) == ("iteration_limit", budget)
    assert solution.certificate.primal == pytest.approx(objective(solution.model, 5, 5))
    assert solve(problem, time_limit=1e-9).status == "time_limit"


def test_the_trace_has_every_refit():
    problem, heard = problems.Transductive(X, y, U, starts=3), []
    solution = solve(problem, trace="steps", progress=heard.append)
    trace = solution.trace
    assert {"inductive", "propagation", "best"} <= {step.info["start"] for step in trace}
    alone = solve(problems.Transductive(X, y, U, starts=1), trace="steps").trace
    assert [(step.info["start"], step.info["C_unlabeled"]) for step in alone[-2:]] == [
        ("inductive", 1),
        ("best", 1),
    ]
    for step in trace:
        model = problem.model(step.point)
        assert step.certificate.primal == pytest.approx(objective(model, 1, step.info["C_unlabeled"]))
    assert (np.diff([now.iterations for now in heard]) >= 0).all()
    assert solution.certificate.primal == min(part.certificate.primal for part in solution.parts)


def test_an_earlier_solution_is_the_first_start():
    best = solve(problems.Transductive(X, y, U, 10, starts=8, kernel=RBF))
    again = solve(problems.Transductive(X, y, U, 10, starts=1, kernel=RBF), start=best)
    np.testing.assert_array_equal(again.model.transduction, best.model.transduction)


def test_an_interruption_gets_through():
    def interrupt(now):
        if now.iterations > 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(problems.Transductive(X, y, U, kernel=RBF), "smo", progress=interrupt)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("scale", "options", "status"),
    [
        ([1, 1e6], {}, "locally_optimal"),
        (0, {}, "locally_optimal"),
        (1, {"C": 1e-5}, "locally_optimal"),
        (1, {"C": 1e8}, "locally_optimal"),
        (1, {"positive_fraction": 0}, "locally_optimal"),
        (1, {"kernel": kernels.Sigmoid(1, -1)}, "not_convex"),
    ],
)
def test_hard_inputs(scale, options, status, method):
    problem = problems.Transductive(X * scale, y, U[:20] * scale, method=method, starts=4, **options)
    assert solve(problem).status == status


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X_unlabeled": U[:, :1]}, "X_unlabeled has 1 columns"),
        ({"X_unlabeled": [[1, 2], [1]]}, "X_unlabeled must hold numbers"),
        ({"X_unlabeled": U * np.nan}, "X_unlabeled contains NaN"),
        ({"kernel": kernels.Precomputed()}, "needs 70 columns"),
        ({"positive_fraction": 50}, "between 0 and 1"),
        ({"method": "ccp"}, "Did you mean 'cccp'"),
        ({"starts": 0}, "starts must be"),
        ({"max_unlabeled": 0.5}, "max_unlabeled must be"),
        ({"C_unlabeled": -1}, "C_unlabeled must be"),
        ({"y": np.ones(10)}, "only one class"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        problems.Transductive(**{"X": X, "y": y, "X_unlabeled": U} | options)


@pytest.mark.parametrize("kernel", [None, RBF])
def test_the_mean_variable_is_the_mean_of_the_rows(kernel):
    base, shares = problems.CSVC(X, y, kernel=kernel).form.gram, np.arange(10) / 45
    gram, lift = MeanGram(base, shares), np.vstack([np.eye(10), shares])
    G, some = lift @ base.to_array() @ lift.T, np.array([10, 3, 0])
    np.testing.assert_allclose(gram.to_array(), G, atol=1e-12)
    np.testing.assert_allclose(dense(gram.factor @ gram.factor.T), G, atol=1e-10)
    np.testing.assert_allclose(
        gram.block_product(some[::-1], some, X[:3, 0]), G[some[::-1]][:, some] @ X[:3, 0]
    )
