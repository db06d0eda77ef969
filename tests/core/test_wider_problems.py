"""The further losses, ranking, and the options `bias`, `l1` and `constraints`."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.metrics import ndcg_score

import svmopt
from svmopt import InputError, Iterate, UnsupportedError, kernels, problems, solve
from svmopt.problems.ranking import ndcg
from svmopt.testing import WIDER_ROWS, wider_problem
from svmopt_solvers.gram.pairs import PairFeatures

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 5)) * (RANDOM.random((40, 5)) < 0.8) + [3, 0, 0, 0, 0]
HEIGHTS = X @ [1, -2, 0, 0, 0.1] + 0.3 * RANDOM.normal(size=40) + 10
GRADES, QUERIES = np.digitize(HEIGHTS, [12, 14]) * 1.0, RANDOM.choice(["a", "b", "c"], 40)
WITH_OPTIONS = [kind for kind in map(vars(problems).get, problems.__all__) if "l1" in kind.options()]


def targets(kind):
    return {"classification": HEIGHTS > 13, "regression": HEIGHTS, "ranking": GRADES}[kind.task]


@pytest.mark.parametrize("row", [row for row in WIDER_ROWS if "l1" in row or "nonnegative" in row])
def test_zeros_are_exact_and_constraints_are_met(row):
    """The battery checks that these solvers certify every reference row."""
    problem, _ = wider_problem(row)
    tight = solve(problem, "cvxpy", tol=1e-10).model.w
    is_zero = np.abs(tight) < 1e-6
    assert is_zero.any()
    for solver, tol in [
        ("auto", 1e-7),
        ("ipm", 1e-7),
        ("cvxpy", 1e-7),
        ("osqp", 1e-5),
        ("gsvm", 1e-5),
        ("cd", 1e-5),
    ]:
        w = solve(problem, solver, tol=tol).model.w
        assert "l1" not in row or (w[is_zero] == 0).all(), solver
        assert "nonnegative" not in row or (w >= 0).all(), solver


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize("bias", [True, False])
def test_least_squares_is_ridge_and_with_l1_the_elastic_net(rows, bias):
    C, l1, n = 2.0, 15.0, len(X)
    net = ElasticNet((1 + l1) / (2 * C * n), l1_ratio=l1 / (1 + l1), fit_intercept=bias, tol=1e-12)
    for options, peer in (({}, Ridge(1 / (2 * C), fit_intercept=bias)), ({"l1": l1}, net)):
        model = solve(problems.LeastSquaresSVR(rows, HEIGHTS, C, bias=bias, **options), tol=1e-12).model
        peer.fit(X, HEIGHTS)
        np.testing.assert_allclose([*model.w, model.b], [*peer.coef_, peer.intercept_], atol=1e-5)


@pytest.mark.parametrize("kind", [kind for kind in WITH_OPTIONS if kind.parameters()])
def test_a_weight_repeats_a_row_and_the_model_verifies_and_warm_starts(kind):
    y, weights = targets(kind), np.arange(40) % 3
    options = {"l1": 0.5, "constraints": ([[0, 1, 1, 0, 0], [0, 0, 0, 1, 0]], [-0.5, 0.2])}
    copies = np.repeat(np.arange(40), weights)
    weighted = solve(problem := kind(X, y, sample_weight=weights, **options), tol=1e-8)
    repeated = solve(kind(X[copies], y[copies], **options), tol=1e-8)
    assert weighted.certificate.primal == pytest.approx(repeated.certificate.primal, rel=1e-7)
    assert svmopt.verify(repeated, X[copies], y[copies])
    assert not svmopt.verify(repeated, X[copies], y[copies], l1=5.0)
    start = problem.beta_of(problem.coefficients_of(weighted.beta))
    assert solve(problem, start=start).status == "optimal"


def test_the_units_of_a_constraint_do_not_matter():
    A, h = np.array([[0, 1, 1, 0, 0], [0, 0, 0, 1, 0]]), np.array([-0.5, 0.2])
    fits = [
        solve(problems.HuberSVR(X, HEIGHTS, constraints=(kind(unit * A), unit * h)), "gsvm")
        for unit, kind in ((1, np.array), (1e-6, sparse.csr_array), (1e6, np.array))
    ]
    assert [fit.status for fit in fits] == ["optimal"] * 3
    np.testing.assert_allclose([fit.model.w for fit in fits[1:]], [fits[0].model.w] * 2, atol=0.02)


def test_the_coefficients_give_the_variables_of_l1_back():
    problem = problems.CSVC(X, HEIGHTS > 13, l1=2.0)
    beta = solve(problem, tol=1e-12).beta
    np.testing.assert_allclose(problem.beta_of(problem.coefficients_of(beta)), beta, atol=1e-6)


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.3)], ids=str)
@pytest.mark.parametrize("rows", [X, sparse.csr_array(X * (np.abs(X) > 1.5))], ids=["dense", "sparse"])
def test_the_operator_of_pairs_equals_their_matrix(rows, kernel):
    problem = problems.RankSVM(rows, GRADES, groups=QUERIES, kernel=kernel)
    wanted = np.argwhere((QUERIES[:, None] == QUERIES) & (GRADES[:, None] > GRADES))
    assert sorted(zip(problem.better, problem.worse, strict=True)) == sorted(map(tuple, wanted))
    S = np.eye(40)[problem.better] - np.eye(40)[problem.worse]
    gram, G, beta = problem.form.gram, S @ kernel(rows, rows) @ S.T, np.cos(np.arange(len(S))) + 1
    Z = sparse.csr_array(gram.factor).toarray()
    for found, expected in [
        (gram.to_array(), G),
        (Z @ Z.T, G),
        (gram.diagonal, np.diagonal(G)),
        (gram.product(beta), G @ beta),
        (gram.features.weighted_gram(beta), Z.T * beta @ Z),
        (gram.features.weighted_squares(beta), beta @ Z**2),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_feature_of_the_query_alone_does_not_change_the_ranker():
    moved = X + 1e9 * (QUERIES == "a")[:, None]
    plain, offset = (solve(problems.RankSVM(rows, GRADES, groups=QUERIES), tol=1e-9) for rows in (X, moved))
    assert offset.status == "optimal"
    np.testing.assert_allclose(offset.model.w, plain.model.w, atol=1e-3)


def plug_in(form, hints):
    yield Iterate(np.full(form.size, 1e-5))


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.1)], ids=str)
@pytest.mark.parametrize(
    "solver", ["auto", "ipm", "cd", "smo", "sgd", "gsvm", "cutting_plane", "osqp", "cvxpy", plug_in]
)
def test_no_solver_builds_the_differences_of_pairs(solver, kernel, monkeypatch):
    def only_a_few(features, pairs):
        assert len(features.first[pairs]) < problem.form.size / 2
        return differences(features, pairs)

    differences = PairFeatures.differences
    monkeypatch.setattr(PairFeatures, "differences", only_a_few)
    rows = np.random.default_rng(0).normal(size=(70, 8))
    problem = problems.RankSVM(rows, rows[:, 0] + np.sin(rows[:, 1]), kernel=kernel)
    if problem.form.gram.linear or solver not in ("cd", "cutting_plane"):
        assert solve(problem, solver, max_iter=30).iterations > 0


def test_ndcg_agrees_with_scikit_learn_on_ties_and_on_queries_with_nothing_relevant():
    scores, y = X[:, 0].round(), GRADES * (QUERIES != "c")
    each = [ndcg_score([2 ** y[q == QUERIES] - 1], [scores[q == QUERIES]], k=5) for q in "abc"]
    assert ndcg(y, scores, QUERIES, k=5) == pytest.approx(np.mean(each))
    assert ndcg(1e4 * HEIGHTS, HEIGHTS) == 1


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("CSVC", {"l1": 1, "kernel": kernels.RBF(), "X": "not even read"}, "l1 .* needs a linear kernel"),
        ("HuberSVR", {"constraints": (np.eye(5), 0), "kernel": kernels.RBF()}, "needs a linear kernel"),
        ("CSVC", {"l1": -1}, "l1 must be a non-negative"),
        ("CSVC", {"bias": "no"}, "True or False"),
        ("CSVC", {"constraints": np.eye(5)}, "a pair"),
        ("CSVC", {"constraints": (np.eye(4), 0)}, "4 columns, but X has 5"),
        ("CSVC", {"constraints": (np.eye(5), [0, 0])}, "one value for each of the 5 rows"),
        ("CSVC", {"constraints": ([1, 1, np.nan, 1, 1], 0)}, "NaN"),
        ("QuantileSVR", {"tau": 1}, "below 1"),
        ("HuberSVR", {"delta": 0}, "delta must be a positive"),
        ("RankSVM", {"groups": np.arange(40)}, "no order to learn"),
        ("RankSVM", {"groups": [20, 20]}, "groups must have one value for each"),
        ("RankSVM", {"X": np.ones((400_000, 1)), "y": np.arange(400_000)}, "79,999,800,000 pairs"),
    ],
)
def test_bad_settings_are_named(kind, settings, message):
    kind = getattr(problems, kind)
    with pytest.raises(InputError, match=message):
        kind(**{"X": X, "y": targets(kind)} | settings)


@pytest.mark.parametrize("peer", ["libsvm", "onedal"])
def test_the_peers_refuse_what_they_do_not_solve(peer):
    y = HEIGHTS > 13
    for problem in (
        problems.CSVC(X, y, bias=False),
        problems.CSVC(X, y, l1=1),
        problems.EpsilonSVR(X, HEIGHTS, constraints=(np.eye(5), 0)),
        problems.SquaredHingeSVC(X, y),
        problems.RankSVM(X, GRADES),
    ):
        with pytest.raises(UnsupportedError):
            solve(problem, peer)
