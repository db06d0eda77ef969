import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svmopt
from files.samples import ESTIMATORS, blobs, data_for, fitted

VERSION_1 = Path(__file__).parent / "version_1"
METHODS = ("predict", "decision_function", "predict_proba")


def answers(model, data):
    return {name: getattr(model, name)(data) for name in METHODS if hasattr(model, name)}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_is_the_saved_one(tmp_path, name):
    model, X = fitted(name), blobs(seed=1)[0]
    svmopt.save(model, tmp_path / "m")
    loaded = svmopt.load(tmp_path / "m")
    np.testing.assert_equal(answers(loaded, X), answers(model, X))
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert (loaded.certificate_, loaded.status_) == (model.certificate_, model.status_)


@pytest.mark.parametrize("form", [sparse.csr_matrix, lambda X: pd.DataFrame(X, columns=list("abcd"))])
def test_sparse_rows_frames_text_labels_and_searches(tmp_path, form):
    X, y = blobs(3)
    X, y = form(X), pd.Series(y).map("é{}".format)
    search = svmopt.PathSearchCV(svmopt.SVC(kernel="linear"), {"C": [1, 2]}, cv=2).fit(X, y)
    svmopt.save(search, tmp_path / "m")
    np.testing.assert_equal(answers(svmopt.load(tmp_path / "m"), X), answers(search, X))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_stored_in_format_version_1_still_work(name):
    """These files are never written again. If this fails, make `load` convert what it finds in them."""
    model, (X, y) = svmopt.load(VERSION_1 / f"{name}.svmopt".replace(" ", "_")), data_for(name, rows=18)
    expected = json.loads((VERSION_1 / "expected.json").read_text())[name]
    found = answers(model, X[:3] + 0.5)
    for method, values in expected.items():
        np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-12)
    assert svmopt.verify(model, X, y)


def test_a_table_model_stored_in_format_version_1_still_works():
    model = svmopt.load(VERSION_1 / "houses.svmopt")
    expected = json.loads((VERSION_1 / "expected.json").read_text())["houses"]
    np.testing.assert_allclose(model.predict(VERSION_1 / "houses.csv"), expected, rtol=1e-9)
    assert svmopt.verify(model, VERSION_1 / "houses.csv")


def test_any_cut_or_changed_byte_is_refused(tmp_path):
    svmopt.save(fitted("svr", rows=18), tmp_path / "m")
    whole = (tmp_path / "m").read_bytes()
    places = [*range(0, len(whole), 13), len(whole) - 1]
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in places]
    for content in [*flipped, *(whole[:i] for i in places), whole + b"\n"]:
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(svmopt.InputError, match="damaged"):
            svmopt.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("old", "new", "resealed", "message"),
    [
        (b'"format_version": 2', b'"format_version": 3', False, "format version 3.*Upgrade"),
        (b'"C": 5', b'"C": 6', False, "altered"),
        (b'"type": "SVR"', b'"type": "load"', True, "unknown type 'load'"),
    ],
)
def test_an_edited_file(tmp_path, old, new, resealed, message):
    svmopt.save(fitted("svr", rows=18), tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as saved, zipfile.ZipFile(tmp_path / "edited", "w") as edited:
        for name in saved.namelist():
            edited.writestr(name, saved.read(name).replace(old, new))
        edited.comment = saved.comment
    if resealed:
        content = (tmp_path / "edited").read_bytes()[:-64]
        (tmp_path / "edited").write_bytes(content + hashlib.sha256(content).hexdigest().encode())
    with pytest.raises(svmopt.InputError, match=message):
        svmopt.load(tmp_path / "edited")


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    with_function = svmopt.SVC(kernel=lambda A, B: A @ B.T).fit(*blobs())
    for model, message in [(with_function, "a function"), (svmopt.SVC(), "not fitted"), ({}, "not a dict")]:
        with pytest.raises(svmopt.InputError, match=message):
            svmopt.save(model, tmp_path / "m")
    assert not list(tmp_path.iterdir())
