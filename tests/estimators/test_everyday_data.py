"""Data as it arrives from people's own code."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context, get_config, svm
from sklearn.model_selection import GridSearchCV

from svmopt import SVC, SVDD, SVR, InputError, PathSearchCV, TransductiveSVC, kernels, problems, solve
from svmopt_solvers.runtime.errors import NoModelError

X = np.random.default_rng(0).normal(size=(120, 3))
Y = (X[:, 0] + X[:, 1] ** 2 > 1).astype(int)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kernel", [kernels.RBF(0.5), kernels.Polynomial(2)])
def test_changing_the_rows_later_changes_neither_problem_nor_model(kernel, form):
    expected = solve(problems.CSVC(X, Y, kernel=kernel)).model.decision_function(X)
    rows = form(X)
    problem = problems.CSVC(rows, Y, kernel=kernel)
    solution = solve(problem)
    rows *= 3
    for model in (solution.model, solve(problem).model):
        np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-6)


@pytest.mark.parametrize("problem", [problems.CSVC, lambda X, y, kernel: problems.SVDD(X, kernel=kernel)])
def test_a_row_that_overflows_a_models_kernel_is_refused(problem):
    model = solve(problem(X, Y, kernel=kernels.Polynomial(3))).model
    with pytest.raises(InputError, match="overflows"):
        model.predict([[1e160, 0, -1e160]])


def test_a_frame_of_sparse_columns_is_sparse_data():
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0))
    expected = SVC().fit(X, Y).decision_function(X)
    np.testing.assert_allclose(SVC().fit(frame, Y).decision_function(frame), expected, atol=1e-6)


def test_sparse_attributes_multiply_as_scikit_learns_do():
    ours, theirs = (kind(kernel="linear").fit(sparse.csr_matrix(X), Y) for kind in (SVC, svm.SVC))
    for name in ("coef_", "dual_coef_", "support_vectors_"):
        assert type(getattr(ours, name)) is type(getattr(theirs, name))
    if "sparse_interface" in get_config():
        with config_context(sparse_interface="sparray"):
            assert type(SVC().fit(sparse.csr_matrix(X), Y).dual_coef_) is sparse.csr_array


def test_a_changed_intercept_counts_even_after_a_prediction():
    model = SVC().fit(X, Y)
    before = model.decision_function(X)
    model.intercept_ = model.intercept_ + 1
    np.testing.assert_allclose(model.decision_function(X), before + 1, atol=1e-12)


def by_name(A, B):
    return np.outer(A["size"], B["size"]) + np.equal.outer(A["kind"].to_numpy(), B["kind"].to_numpy())


def shared_words(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], dtype=float)


def without_gaps(A, B):
    return np.nan_to_num(A) @ np.nan_to_num(B).T


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        (by_name, pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 1, "a", "b")})),
        (shared_words, [[f"x{round(a)}", f"y{round(b)}"] for a, b, _ in X]),
        (without_gaps, np.where(X > 2, np.nan, X)),
    ],
)
def test_a_kernel_function_gets_rows_that_only_it_understands(kernel, rows):
    K = kernel(rows, rows)
    expected = SVC(kernel="precomputed").fit(K, Y).decision_function(K)
    np.testing.assert_allclose(SVC(kernel=kernel).fit(rows, Y).decision_function(rows), expected)
    expected = SVDD(kernel="precomputed").fit(K).decision_function(K, np.diag(K))
    np.testing.assert_allclose(SVDD(kernel=kernel).fit(rows).decision_function(rows), expected, atol=1e-9)
    grid = {"C": [0.1, 10]}
    ours, theirs = (
        kind(SVC(kernel=kernel), grid, cv=2).fit(rows, Y) for kind in (PathSearchCV, GridSearchCV)
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_a_gap_in_a_list_of_names_is_no_class():
    names = ["a", "b", np.nan] * 40
    for fit in (SVC().fit, problems.CSVC):
        with pytest.raises(InputError, match="no label in row 2"):
            fit(X, names)
    assert TransductiveSVC().fit(X, names).classes_.tolist() == ["a", "b"]


def test_a_diagonal_has_one_value_for_each_row():
    K = X @ X.T
    model = SVDD(kernel="precomputed").fit(K)
    np.testing.assert_array_equal(model.predict(K, np.diag(K)[:, None]), model.predict(K, np.diag(K)))
    with pytest.raises(InputError, match="diagonal must have one value"):
        model.predict(K, np.ones(3))


def test_rows_without_weight_play_no_part_however_far_they_lie():
    rows, labels, weights = np.r_[X + 1e12, X + 1e12, X], np.tile(Y, 3), np.repeat([0, 0, 1], len(X))
    for model in (SVC(kernel="linear"), SVR(kernel="linear")):
        expected = model.fit(X, Y).coef_
        np.testing.assert_allclose(model.fit(rows, labels, weights).coef_, expected, atol=1e-6)
    rows[0] = 1e200
    assert SVC().fit(rows, labels, weights).kernel_ == SVC().fit(X, Y).kernel_


def test_a_pair_of_classes_far_from_the_rest_is_solved_as_if_alone():
    model = SVC(kernel="linear").fit(np.r_[X + 1e9, X + 1e9, X], np.r_[np.full(2 * len(X), 2), Y])
    assert model.status_ == "optimal"
    np.testing.assert_allclose(model.coef_[0], -SVC(kernel="linear").fit(X, Y).coef_[0], atol=1e-6)


def test_a_fold_may_count_its_rows_from_the_end():
    folds, grid = [(np.arange(-80, 0), np.arange(40))], {"C": [0.1, 10]}
    ours, theirs = (kind(SVC(gamma=1), grid, cv=folds).fit(X, Y) for kind in (PathSearchCV, GridSearchCV))
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_a_run_that_was_cut_short_does_not_blame_nu():
    solution = solve(problems.NuSVC(X, Y, 0.1, kernel=kernels.RBF(0.01)), "smo", max_iter=1)
    with pytest.raises(NoModelError, match="no model yet"):
        _ = solution.model
    assert solve(solution.problem).model.geometric_margin > 0


@pytest.mark.parametrize("wild", [1e9, -1e30])
@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.3)])
@pytest.mark.parametrize("problem", [problems.EpsilonSVR, problems.NuSVR])
def test_a_wild_target_does_not_hide_the_other_rows(problem, kernel, wild):
    rows = np.random.default_rng(1).normal(size=(600, 3))
    targets = rows[:, 0] + np.sin(3 * rows[:, 1])
    targets[0] = np.sign(wild) * 20
    expected = solve(problem(rows, targets, kernel=kernel), tol=1e-9).model.predict(rows)
    targets[0] = wild
    solution = solve(problem(rows, targets, kernel=kernel))
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(abs(wild), rel=1e-5)
    np.testing.assert_allclose(solution.model.predict(rows), expected, atol=0.03)


def test_a_huge_target_that_the_model_can_reach_is_not_clipped():
    rows = np.r_[X, [[1e7, 0, 0]]]
    model = SVR(kernel="linear").fit(rows, 2 * rows[:, 0])
    assert model.predict(rows[-1:]) == pytest.approx(2e7, rel=1e-6)
