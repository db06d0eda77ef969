"""Small inputs on which other SVM tools hang, or are wrong without a word."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from svmopt import SVC, SVDD, SVR, InputError, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
y = np.repeat([0, 1], [70, 50])
X = RNG.normal(size=(120, 2)) + y[:, None]
ALL = [SVC(), NuSVC(nu=0.7), SVR(), NuSVR(), OneClassSVM(), SVDD()]


def outputs(estimator, rows):
    return getattr(estimator, "decision_function", estimator.predict)(rows)


@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_one_column_a_million_times_the_other(estimator):
    assert estimator(kernel="linear").fit(X * [1e6, 1], y).status_ == "optimal"


def test_a_polynomial_of_one_feature():
    assert SVC(kernel="poly", degree=4, C=100).fit(X[:, :1], y).status_ == "optimal"


@pytest.mark.parametrize(
    ("rows", "degree", "gamma"), [(X * 100, 10, "scale"), (X * 100, 10, "auto"), (X + 5, 6, 50)]
)
def test_a_huge_kernel_is_solved_or_refused(rows, degree, gamma):
    try:
        outcome = SVC(kernel="poly", degree=degree, gamma=gamma).fit(rows, y).status_
    except InputError as error:
        outcome = str(error)
    assert outcome == "optimal" or ("the kernel's values reach" in outcome and "scale the data" in outcome)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kernel", "offset"), [("rbf", 1e8), ("linear", 1e4)])
@pytest.mark.parametrize("estimator", [SVC, SVR, SVDD])
def test_an_offset_changes_nothing(estimator, kernel, offset, form):
    expected = outputs(estimator(kernel=kernel).fit(X, y), X)
    moved = form(X + offset)
    np.testing.assert_allclose(outputs(estimator(kernel=kernel).fit(moved, y), moved), expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("C", [1e-5, 1e3, 1e8])
def test_any_C(C, kernel):
    assert SVC(C=C, kernel=kernel).fit(X, y).status_ == "optimal"


def test_a_hard_margin():
    with pytest.raises(InputError, match="not separable"):
        SVC(C=np.inf, kernel="linear").fit(X, y)
    apart = X + 9 * y[:, None]
    margins = (2 * y - 1) * SVC(C=np.inf, kernel="linear").fit(apart, y).decision_function(apart)
    assert margins.min() == pytest.approx(1)


def test_the_bounds_of_nu():
    with pytest.raises(InputError, match=r"the largest nu is 0\.833333"):
        NuSVC(nu=0.9).fit(X, y)
    assert np.isfinite(NuSVC(nu=100 / 120).fit(X, y).decision_function(X)).all()
    assert np.isfinite(OneClassSVM(nu=1).fit(X).decision_function(X)).all()
    with pytest.raises(InputError, match="raise nu"):
        NuSVC(nu=0.1, kernel="linear").fit(X, y)


def test_an_infeasible_nu_among_several_classes_gives_the_bound_for_all_pairs():
    labels = np.repeat([0, 1, 2], [20, 90, 10])
    with pytest.raises(InputError, match=r"the largest nu is 0\.2 \(for class 1 against 2\)"):
        NuSVC(nu=0.5).fit(X, labels)


def test_equal_rows_of_different_classes_raise_an_rbf_models_nu():
    rows, labels = np.array([[0.0], [0], [-2], [-3], [2], [3]]), np.array([0, 1, 0, 0, 1, 1])
    with pytest.warns(ConvergenceWarning, match="leaves no margin.*nu up to 0.4"):
        model = NuSVC(nu=0.1).fit(rows, labels)
    np.testing.assert_allclose(model.dual_coef_, NuSVC(nu=0.4).fit(rows, labels).dual_coef_)
    assert (model.status_, model.raised_nu_) == ("infeasible", {"": 0.4})


@pytest.mark.parametrize("estimator", [OneClassSVM, SVDD])
@pytest.mark.parametrize(("rows", "nu"), [(X, 1e-6), (X, 0.1), (np.ones((20, 2)), 0.5)])
def test_at_most_the_share_nu_is_outside(estimator, rows, nu):
    assert (estimator(nu=nu).fit_predict(rows) == -1).sum() <= nu * len(rows)


def test_class_weights_are_sample_weights_in_nu_svc():
    by_class = NuSVC(class_weight={1: 2.5}, nu=0.6).fit(X, y).decision_function(X)
    by_row = NuSVC(nu=0.6).fit(X, y, sample_weight=np.where(y, 2.5, 1)).decision_function(X)
    np.testing.assert_allclose(by_class, by_row, atol=1e-9)
    assert np.abs(by_class - NuSVC(nu=0.6).fit(X, y).decision_function(X)).max() > 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("estimator", [*ALL, SVC(class_weight="balanced", probability=True)], ids=repr)
def test_weights_are_repeated_rows(estimator, form):
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    weighted = clone(estimator).fit(form(X), y, sample_weight=weights)
    repeated = clone(estimator).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-6)
    assert weights[weighted.support_].all()
    np.testing.assert_array_equal(X[weighted.support_], sparse.csr_array(weighted.support_vectors_).toarray())
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)


def test_a_class_without_weight_is_not_a_class():
    labels = np.where(np.arange(len(y)) < 10, -1, y)
    model = SVC().fit(X, labels, sample_weight=labels >= 0)
    np.testing.assert_allclose(
        model.decision_function(X), SVC().fit(X[10:], y[10:]).decision_function(X), atol=1e-9
    )


@pytest.mark.parametrize(
    ("rows", "labels", "weights", "message"),
    [
        (X, y, y - 0.5, "sample_weight is negative in row 0"),
        (np.where(X > 3, np.nan, X), y, None, "NaN in row"),
        (sparse.csr_array(np.where(X > 3, np.inf, X)), y, None, "infinity in row"),
        (X, np.where(y, np.nan, 1), None, "y contains NaN in row 70"),
        (X, ["a"] * 119 + [None], None, "no label in row 119"),
        (X, y * 0, None, "only one class"),
        (X, y, y, "only one class with positive sample_weight"),
        (X[:0], y[:0], None, "0 sample"),
        (X, y[1:], None, "one value for each of the 120 rows"),
        (X, X[:, 0], None, "continuous"),
        (X * 1e200, y, None, "scale the data"),
    ],
)
def test_bad_data_is_named(rows, labels, weights, message):
    with pytest.raises(InputError, match=message):
        SVC().fit(rows, labels, weights)


def test_a_row_that_overflows_the_kernel_gets_no_prediction():
    with pytest.raises(InputError, match="overflows"):
        SVC(kernel="poly").fit(X, y).predict([[1e200, 1]])


def test_tiny_regression_targets():
    targets = 1e-4 * np.sin(X[:, 0])
    assert SVR(epsilon=1e-6).fit(X, targets).score(X, targets) > 0.99


def test_an_indefinite_kernel_says_so():
    for kernel, rows in [("sigmoid", X), ("precomputed", X @ X.T - 2 * np.eye(len(X)))]:
        with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
            assert SVC(kernel=kernel).fit(rows, y).status_ == "not_convex"


def test_an_asymmetric_kernel_is_refused():
    with pytest.raises(InputError, match="not symmetric"):
        SVC(kernel="precomputed").fit(np.triu(X @ X.T), y)


@pytest.mark.parametrize("estimator", [*ALL, SVC(kernel="linear")], ids=repr)
def test_odd_csr_is_dense_and_is_never_written(estimator):
    halves = np.hstack([X[:, ::-1], X[:, ::-1]]).astype(np.float32).ravel() / 2
    odd = sparse.csr_array((halves, np.tile([1, 0], 2 * len(X)), 4 * np.arange(len(X) + 1)), shape=X.shape)
    odd.indices, odd.indptr = odd.indices.astype(np.int64), odd.indptr.astype(np.int64)
    for array in (odd.data, odd.indices, odd.indptr):
        array.flags.writeable = False
    plain = X.astype(np.float32)
    expected = outputs(clone(estimator).fit(plain, y), plain)
    np.testing.assert_allclose(outputs(clone(estimator).fit(odd, y), odd), expected, atol=1e-7)
    assert odd.nnz == 4 * len(X)


def test_fractions_as_labels():
    labels = np.where(y, 0.7, 0.2)
    model = SVC().fit(X, labels)
    assert set(model.predict(X)) == {0.2, 0.7}
    assert model.score(X, labels) == SVC().fit(X, y).score(X, y)


def test_the_model_does_not_hold_on_to_the_callers_array():
    rows = X.copy()
    model = SVC().fit(rows, y)
    rows[:] = 0
    np.testing.assert_array_equal(model.decision_function(X), SVC().fit(X, y).decision_function(X))
