"""The one fitted model, and scikit-learn's attributes as views of it."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from scipy import sparse

import svmopt
from files.samples import ESTIMATORS, blobs, data_for
from svmopt.estimators.shared.layout import packed, unpacked
from svmopt_solvers.certificate.sums import Summary, summed_certificate

DECIDING = (
    *("coef_", "dual_coef_", "intercept_", "support_", "support_vectors_", "n_support_"),
    *("classes_", "probA_", "probB_", "offset_", "code_", "W_"),
)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_array_that_decides_a_prediction_can_be_written_to(tmp_path, name, form):
    (kind, parameters, _), (X, y) = ESTIMATORS[name], data_for(name, rows=24)
    fitted = getattr(svmopt, kind)(**parameters).fit(form(X), y)
    svmopt.save(fitted, tmp_path / "m")
    for model in (fitted, deepcopy(fitted), pickle.loads(pickle.dumps(fitted)), svmopt.load(tmp_path / "m")):
        arrays = [getattr(model, attribute) for attribute in DECIDING if hasattr(model, attribute)]
        assert len(arrays) >= 5
        for array in arrays:
            with pytest.raises(ValueError, match="read-only"):
                (array.data if sparse.issparse(array) else array)[...] = 0
        with pytest.raises(AttributeError):
            model.coef_ = 0


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_model_shares_no_memory_with_the_data_or_with_machines(classes, kernel):
    (X, y), new = blobs(classes), blobs(seed=1)[0]
    model = svmopt.SVC(kernel=kernel).fit(X, y)
    expected = deepcopy(model).decision_function(new)
    X[:] = 0
    for machine in model.machines():
        for array in (machine.coefficients, machine.support_vectors, machine.w):
            if array is not None:
                array[:] = 0
    np.testing.assert_array_equal(model.decision_function(new), expected)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [2, 3])
def test_assigning_an_attribute_makes_the_model_that_it_describes(classes, kernel):
    X, y = blobs(classes)
    model = svmopt.SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    values, labels = model.decision_function(X), model.predict(X)
    model.dual_coef_, model.intercept_ = 2 * model.dual_coef_, 2 * model.intercept_
    model.classes_ = model.classes_ + 100
    np.testing.assert_allclose(model.decision_function(X), 2 * values, atol=1e-8)
    np.testing.assert_array_equal(model.predict(X), labels + 100)
    assert not svmopt.verify(model, X, y + 100)
    with pytest.raises(svmopt.InputError, match="shape"):
        model.dual_coef_ = model.dual_coef_[:, 1:]


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("kind", [svmopt.OneClassSVM, svmopt.SVDD])
def test_an_assigned_offset_moves_the_boundary_and_not_the_scores(kind, kernel):
    X, _ = blobs()
    model = kind(kernel=kernel).fit(X)
    scores, values = model.score_samples(X), model.decision_function(X)
    model.offset_ = model.offset_ - 0.5
    np.testing.assert_allclose(model.score_samples(X), scores)
    np.testing.assert_allclose(model.decision_function(X), values + 0.5)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_machines_are_the_columns_of_the_decision_function(scheme):
    X, y = blobs(4)
    model = svmopt.SVC(multiclass=scheme, decision_function_shape="ovo").fit(X, y)
    columns = [machine.decision_function(X) for machine in model.machines()]
    np.testing.assert_allclose(np.transpose(columns), model.decision_function(X), atol=1e-12)


def test_class_pairs_are_packed_as_libsvm_does():
    dual_coef = np.array([[1.0, 2, -3, -4], [5, 6, 7, -8]])
    by_pair = [[1, 5, 0], [2, 6, 0], [-3, 0, 7], [0, -4, -8]]  # 0 against 1, 0 against 2, 1 against 2
    np.testing.assert_array_equal(unpacked(dual_coef, np.array([2, 1, 1])).toarray(), by_pair)
    model = svmopt.SVC().fit(*blobs(4)).model_
    np.testing.assert_array_equal(
        unpacked(packed(model), model.class_sizes).toarray(), model.coefficients.toarray()
    )


def test_a_sum_is_only_as_good_as_its_worst_part():
    large = svmopt.Certificate(1e9, 1e9 - 1, 1e-9, 0, 1e-3, 0, 0, 1e-6, "by construction")
    small = svmopt.Certificate(2, 1, 0.5, 1e-2, 0, 0, 0, 0, "whole matrix factorised")
    expected = svmopt.Certificate(1e9 + 6, 1e9 + 2, 0.5, 1e-2, 1e-3, 0, 0, 1e-6, "whole matrix factorised")
    assert summed_certificate([large, small], copies=[1, 3]) == expected
    parts = [
        Summary(svmopt.Status.OPTIMAL, "fine", small, 1, 0.5, "smo", True),
        Summary(svmopt.Status.NOT_CONVEX, "indefinite", large, 2, 0.25, "ipm", False),
    ]
    total = summed_certificate([small, large])
    assert Summary.total(parts) == Summary(
        svmopt.Status.NOT_CONVEX, "indefinite", total, 3, 0.75, "smo, ipm", False
    )
