import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import svmopt
from svmopt import InputError, LinearSVC, LinearSVR
from svmopt.problems.l1 import L1SVC

RAW, SICK = load_breast_cancer(return_X_y=True)
CANCER = scale(RAW)[:300], SICK[:300]
WINE = scale(load_wine().data), load_wine().target
DIABETES = tuple(map(scale, load_diabetes(return_X_y=True)))
WEIGHTS = 1.0 + np.arange(500) % 3
CASES = [
    ("LinearSVC", {}, CANCER),
    ("LinearSVC", {"loss": "hinge", "class_weight": "balanced"}, CANCER),
    ("LinearSVC", {"class_weight": {0: 0.1, 1: 3}, "C": 0.1}, WINE),
    ("LinearSVC", {"penalty": "l1", "C": 0.1}, WINE),
    ("LinearSVR", {"C": 0.1}, DIABETES),
    ("LinearSVR", {"C": 0.1, "epsilon": 0.3}, DIABETES),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive"}, DIABETES),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}, DIABETES),
]


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_the_defaults_are_scikit_learns(name):
    assert getattr(svm, name)().get_params().items() <= getattr(svmopt, name)().get_params().items()


@pytest.mark.parametrize(("name", "parameters", "data"), CASES)
def test_with_no_bias_the_model_is_scikit_learns(name, parameters, data):
    parameters, weights = parameters | {"fit_intercept": False, "tol": 1e-9}, WEIGHTS[: len(data[1])]
    theirs = getattr(svm, name)(max_iter=10**6, random_state=0, **parameters).fit(*data, weights)
    ours = getattr(svmopt, name)(**parameters).fit(*data, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4, strict=True)
    np.testing.assert_equal(ours.intercept_, theirs.intercept_)
    assert ours.status_ == "optimal" and 1 <= ours.n_iter_ < 1000


@pytest.mark.parametrize(("name", "parameters", "data"), CASES)
def test_verify_finds_the_dual_point_that_the_model_lacks(name, parameters, data):
    X, y = data[0] + 0.5, data[1]
    model = getattr(svmopt, name)(**parameters).fit(X, y)
    result = svmopt.verify(model, X[::-1], y[::-1])
    assert result and result.certificate.primal == pytest.approx(model.certificate_.primal, rel=1e-9)
    assert not svmopt.verify(model, X, y, C=model.C / 100)
    model.intercept_ = model.intercept_ + 0.2
    assert not svmopt.verify(model, X, y)

    theirs = getattr(svm, name)(intercept_scaling=2, tol=1e-7, max_iter=10**6, **parameters).fit(X, y)
    result = svmopt.verify(theirs, sparse.csr_array(X), y, tol=1e-5)
    assert result and "penalises the bias" in result.message
    theirs.coef_ *= 1.2
    assert not svmopt.verify(theirs, X, y)


def test_the_l1_optimum_has_exact_zeros():
    X, y = CANCER
    model = LinearSVC(penalty="l1", tol=1e-7).fit(X, y)
    assert model.certificate_.dual - 1e-7 <= 26.8886866 <= model.certificate_.primal + 1e-7
    w, b = cp.Variable(30), cp.Variable()
    loss = cp.sum_squares(cp.pos(1 - cp.multiply(2 * y - 1, X @ w + b)))
    cp.Problem(cp.Minimize(cp.norm1(w) + loss)).solve("CLARABEL")
    np.testing.assert_allclose(model.coef_[0], w.value, atol=1e-4)
    np.testing.assert_array_equal(model.coef_[0] == 0, abs(w.value) < 1e-5)


def test_the_l1_bounds_hold_at_any_point():
    problem, random = L1SVC(*CANCER), np.random.default_rng(0)
    best = svmopt.solve(problem, tol=1e-10).point
    for noise in 10.0 ** np.arange(-5, 2):
        w, beta = (each + noise * random.normal(size=len(each)) for each in (best.w, best.beta))
        for iterate in (svmopt.Iterate(w=w), svmopt.Iterate(beta, w)):
            found = problem.certify(iterate).certificate
            assert found.dual < best.certificate.dual < found.primal
            assert found.relative_gap == pytest.approx(1 - found.dual / found.primal)


@pytest.mark.parametrize("parameters", [{}, {"loss": "hinge"}, {"penalty": "l1"}])
@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
def test_the_default_fit_of_raw_data_is_a_tight_one(parameters, C):
    model = LinearSVC(C=C, **parameters).fit(RAW, SICK)
    with pytest.warns(ConvergenceWarning):
        tight = clone(model).set_params(tol=1e-300).fit(RAW, SICK).decision_function(RAW)
    assert model.status_ == "optimal"
    assert abs(model.decision_function(RAW) - tight).max() < 5e-3 * tight.std()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_l1_on_columns_with_a_large_offset(seed, fit_intercept):
    random = np.random.default_rng(seed)
    X = random.normal(size=(200, 3))
    y, X = X.sum(axis=1) + random.normal(size=200) > 0, X * [1e-3, 1e-2, 1] + 1e4
    model = LinearSVC("l1", C=100, fit_intercept=fit_intercept).fit(X, y)
    assert model.status_ == "optimal" and svmopt.verify(model, X, y)


@pytest.mark.parametrize("C", [1e-7, 3e-7, 7e-7])
def test_a_tiny_cost_leaves_w_at_zero_on_many_rows(C):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    model = LinearSVC("l1", C=C).fit(X, X[:, 0] > 0.5)
    assert model.status_ == "optimal" and not model.coef_.any()


def test_l1_on_wide_sparse_rows_with_equal_and_constant_columns():
    random = np.random.default_rng(0)
    X = random.poisson(0.05, size=(80, 400)).astype(float)
    X, y = np.c_[X, X[:, :20], np.ones(80)], X[:, :20].sum(axis=1) > 0
    models = [LinearSVC("l1", C=10, tol=1e-7).fit(rows, y) for rows in (X + 100, sparse.csr_array(X))]
    assert models[0].certificate_.primal == pytest.approx(models[1].certificate_.primal, rel=1e-7)
    assert all(model.status_ == "optimal" and model.coef_[0, -1] == 0 for model in models)


@pytest.mark.parametrize(
    "model", [LinearSVC(), LinearSVC(loss="hinge"), LinearSVC("l1"), LinearSVR()], ids=repr
)
def test_no_row_is_kept_and_few_passes_warn(model, tmp_path):
    X, y = load_digits(return_X_y=True)
    X, y = sparse.csr_array(X / 16), y % 3
    svmopt.save(model.fit(X, y), tmp_path / "m")
    assert max(len(pickle.dumps(model)), (tmp_path / "m").stat().st_size) < 8000
    assert not hasattr(model, "support_vectors_") and type(model.coef_) is np.ndarray
    with pytest.warns(ConvergenceWarning, match="above tol 0.0001"):
        assert clone(model).set_params(max_iter=2).fit(X, y).n_iter_ == 2


@pytest.mark.parametrize("data", [CANCER, WINE])
def test_a_sparsified_model_is_the_same_model(data, tmp_path):
    model = LinearSVC("l1", C=0.05).fit(*data)
    coef, values = model.coef_, model.decision_function(data[0])
    svmopt.save(model.sparsify(), tmp_path / "m")
    for each in (model, svmopt.load(tmp_path / "m")):
        assert each.coef_.nnz == np.count_nonzero(coef) < coef.size
        for rows in (data[0], sparse.csr_array(data[0])):
            np.testing.assert_allclose(each.decision_function(rows), values, atol=1e-12, strict=True)
        assert svmopt.verify(each, *data)
        np.testing.assert_array_equal(each.densify().coef_, coef, strict=True)


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(),
        LinearSVC("l1"),
        svmopt.SVC(loss="squared_hinge"),
        svmopt.SVR(loss="huber"),
        svmopt.as_estimator(svmopt.problems.CSVC, kernel="linear", l1=1.0, bias=False),
        svmopt.as_estimator(svmopt.problems.HuberSVR, kernel="linear", constraints=(np.eye(13), 0)),
    ],
    ids=range(6),
)
def test_a_path_scores_as_separate_fits_do(estimator):
    X, y = (each[np.random.default_rng(0).permutation(178)[:90]] for each in WINE)
    searches = (kind(estimator, {"C": [0.1, 1, 10]}, cv=2) for kind in (svmopt.PathSearchCV, GridSearchCV))
    ours, theirs = (search.fit(X, y).cv_results_["mean_test_score"] for search in searches)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearSVC(multi_class="crammer_singer"), "multiclass='joint'"),
        (LinearSVC("l1", "hinge"), "penalty='l1' and loss='hinge'"),
        (LinearSVC(penalty="none"), "penalty"),
        (LinearSVC(dual="yes"), "dual must be"),
        (LinearSVC(max_iter=0.5), "max_iter"),
        (LinearSVR(loss="huber"), "squared_epsilon_insensitive"),
        (LinearSVR(C=-1), "C must be .* not -1"),
        (svmopt.SVC(loss="least_squares", multiclass="joint"), "only the hinge"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(*WINE)


@pytest.mark.parametrize(
    ("estimator", "optimum"),
    [
        (svmopt.SVC(loss="squared_hinge"), 36.5827811),
        (svmopt.SVC(loss="least_squares"), 42.8470532),
        (svmopt.SVR(loss="least_squares"), 85.9382622),
        (svmopt.SVR(loss="squared_epsilon_insensitive", epsilon=0.3), 40.5871025),
        (svmopt.SVR(loss="huber", delta=0.5), 36.8985644),
        (svmopt.SVR(loss="quantile", tau=0.9), 27.2513411),
    ],
    ids=str,
)
def test_each_loss_states_its_problem(estimator, optimum):
    data = CANCER if isinstance(estimator, svmopt.SVC) else [each[:200] for each in DIABETES]
    assert estimator.set_params(gamma=0.03).fit(*data).certificate_.primal == pytest.approx(optimum, rel=1e-5)
    assert svmopt.verify(estimator, *data)


def test_a_hard_tube_holds_every_row_or_has_no_model():
    X, y = (each[:40] for each in DIABETES)
    model = svmopt.SVR(C=np.inf, epsilon=0.2).fit(X, y)
    assert abs(model.predict(X) - y).max() == pytest.approx(0.2, abs=1e-6)
    assert svmopt.verify(model, X, y)
    with pytest.raises(svmopt.NoModelError):
        model.set_params(kernel="linear").fit(X, y)
