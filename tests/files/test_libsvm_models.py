"""LIBSVM itself is the judge."""

import ctypes

import numpy as np
import pytest

import svmopt
from files.samples import blobs, data_for, fitted, wave

svm = pytest.importorskip("libsvm.svm")
svmutil = pytest.importorskip("libsvm.svmutil")

NEW = blobs(4, rows=100, seed=1)[0]
THEIRS = {
    "c_svc": ("-s 0 -c 2", blobs(2), {"C": 2}),
    "classes": ("-s 0 -t 1 -d 2 -r 1", blobs(4), {"C": 1}),
    "nu_svc": ("-s 1 -n 0.6", blobs(3), {"nu": 0.6}),
    "one_class": ("-s 2 -n 0.3", blobs(2), {"nu": 0.3}),
    "epsilon_svr": ("-s 3 -t 0 -p 0.2", wave(), {"C": 1, "epsilon": 0.2}),
    "nu_svr": ("-s 4 -c 3 -n 0.4", wave(), {"C": 3, "nu": 0.4}),
}


def as_dicts(X):
    return [{j: value for j, value in enumerate(row, 1) if value} for row in X.tolist()]


def trained_by_libsvm(path, flags, X, y):
    svmutil.svm_save_model(str(path), svmutil.svm_train(y.tolist(), as_dicts(X), f"{flags} -q"))
    return path


def predicted_by_libsvm(path, X, probabilities=False):
    """Call the C library directly: svmutil.svm_predict overruns its buffer for a ν-SVC of three classes."""
    model = svmutil.svm_load_model(str(path))
    k = model.get_nr_class()
    buffer = (ctypes.c_double * (k if probabilities else k * (k - 1) // 2))()
    predict = svm.libsvm.svm_predict_probability if probabilities else svm.libsvm.svm_predict_values
    answers = [(predict(model, svm.gen_svm_nodearray(row)[0], buffer), *buffer) for row in as_dicts(X)]
    return np.array(answers)[:, 0], np.squeeze(np.array(answers)[:, 1:])


@pytest.mark.parametrize(
    "flags", [*(flags for flags, _, _ in THEIRS.values()), "-t 3 -g 0.05 -r -1", "-s 3 -p 99"]
)
def test_we_predict_what_libsvm_does(tmp_path, flags):
    path = trained_by_libsvm(tmp_path / "m", flags, *blobs(3))
    model = svmopt.load(path)
    for X in (NEW, NEW[:, :3], np.hstack([NEW, NEW[:, :1]])):
        labels, values = predicted_by_libsvm(path, X)
        np.testing.assert_allclose(model.predict(X), labels, atol=1e-9)
        np.testing.assert_allclose(model.decision_function(X), values, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_libsvms_probabilities(tmp_path, classes):
    path = trained_by_libsvm(tmp_path / "m", "-b 1", *blobs(classes))
    # LIBSVM stops its coupling early, where we solve it exactly.
    np.testing.assert_allclose(
        svmopt.load(path).predict_proba(NEW), predicted_by_libsvm(path, NEW, probabilities=True)[1], atol=0.01
    )


@pytest.mark.parametrize("name", THEIRS)
def test_libsvms_models_pass_only_with_their_own_parameters(tmp_path, name):
    flags, (X, y), parameters = THEIRS[name]
    path = trained_by_libsvm(tmp_path / "m", f"{flags} -e 1e-7", X, y)
    assert svmopt.verify(path, X, y, tol=1e-5, **parameters)
    for key, value in parameters.items():
        assert not svmopt.verify(path, X, y, **parameters | {key: value / 2})
    with pytest.raises(svmopt.InputError, match="does not store"):
        svmopt.verify(path, X, y)


@pytest.mark.parametrize(
    "name",
    [
        "binary",
        "linear",
        "pairs",
        "nu",
        "svr",
        "linear svr",
        "nu svr",
        "one class",
        "svdd",
        "generalised",
        "transductive",
    ],
)
def test_libsvm_predicts_what_we_do(tmp_path, name):
    model = fitted(name)
    svmopt.export_libsvm(model, tmp_path / "m")
    labels, values = predicted_by_libsvm(tmp_path / "m", NEW)
    untied = np.ones(len(NEW), bool)
    if values.ndim == 2:
        votes = np.sort(model.decision_function(NEW).round(), axis=1)
        untied = votes[:, -1] > votes[:, -2]
        assert untied.mean() > 0.9
        model.set_params(decision_function_shape="ovo")
    np.testing.assert_allclose(model.predict(NEW)[untied], labels[untied], atol=1e-9)
    np.testing.assert_allclose(getattr(model, "decision_function", model.predict)(NEW), values, atol=1e-9)


def test_exported_probabilities_and_certificate(tmp_path):
    model = fitted("binary")
    svmopt.export_libsvm(model, tmp_path / "m")
    sure = np.abs(model.decision_function(NEW)) > 0.5
    theirs = predicted_by_libsvm(tmp_path / "m", NEW[sure], probabilities=True)[1]
    np.testing.assert_allclose(theirs[:, ::-1], model.predict_proba(NEW[sure]), atol=1e-6)
    assert svmopt.verify(tmp_path / "m", *data_for("binary"), C=1, class_weight={7: 2}, tol=1e-5)


def test_a_primal_solvers_own_weights_are_exported(tmp_path):
    model = svmopt.SVC(kernel="linear", solver="sgd", tol=0.05).fit(*blobs(3))
    svmopt.export_libsvm(model.set_params(decision_function_shape="ovo"), tmp_path / "m")
    np.testing.assert_allclose(
        predicted_by_libsvm(tmp_path / "m", NEW)[1], model.decision_function(NEW), atol=1e-9
    )


def test_scaling_goes_into_a_range_file_and_indices_keep_their_meaning(tmp_path):
    X, y = blobs()
    lines = (f"{label / 10} 2:{a} 3:{b} 7:{c}\n" for label, (a, b, c, _) in zip(y, X, strict=True))
    (tmp_path / "data").write_text("".join(lines))
    model = svmopt.train(tmp_path / "data", folds=0, probability=False)
    with pytest.raises(svmopt.InputError, match="--range"):
        svmopt.export_libsvm(model, tmp_path / "m")
    assert svmopt.export_libsvm(model, tmp_path / "m", tmp_path / "range") == {"-0.2": 1, "0.7": 2}
    index, low, high = np.loadtxt(tmp_path / "range", skiprows=2).T
    scaled = np.zeros((60, 7))
    scaled[:, index.astype(int) - 1] = (X[:, :3] - low) / (high - low)
    np.testing.assert_allclose(
        predicted_by_libsvm(tmp_path / "m", scaled)[1], model.decision_function(tmp_path / "data"), atol=1e-9
    )


@pytest.mark.parametrize("name", ["rest", "joint", "coupling", "linear svdd"])
def test_what_libsvm_would_predict_differently_is_not_exported(tmp_path, name):
    with pytest.raises(svmopt.InputError, match="LIBSVM"):
        svmopt.export_libsvm(fitted(name), tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_cut_or_damaged_file_is_refused(tmp_path):
    text = trained_by_libsvm(tmp_path / "m", "", *blobs(3, rows=9)).read_text()
    damaged = [text[:end] for end in range(0, len(text) - 1, 7)]
    damaged += [
        text.replace(*pair)
        for pair in [("rbf", "odd"), ("rho ", "rho x"), ("nr_sv 3", "nr_sv 4"), (" 2:", " 1:")]
    ]
    for content in damaged:
        (tmp_path / "m").write_text(content)
        with pytest.raises(svmopt.InputError):
            svmopt.load(tmp_path / "m")
