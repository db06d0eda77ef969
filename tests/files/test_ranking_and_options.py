"""Rankers and the formulations' options, from a file to a verified model."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmopt
from svmopt.io.table import ReadOptions
from svmopt.problems.ranking import ndcg
from svmopt.training import tuning
from svmopt.training.prediction import write_predictions


def graded(queries=12, size=8):
    """Feature 0 orders a query's rows. Across queries it runs the other way."""
    random = np.random.default_rng(0)
    qid = np.repeat(np.arange(queries), size)
    X = random.normal(size=(len(qid), 3))
    level = random.integers(3, size=queries)[qid]
    y = np.digitize(X[:, 0] + random.normal(size=len(qid)) / 4, [-0.5, 0.5]) + 3 * level
    X[:, 0] -= 10 * level
    return X, y, qid


X, Y, QID = graded()


@pytest.fixture(params=["data.txt", "data.npz"])
def data(tmp_path, request):
    dump_svmlight_file(X, Y, str(tmp_path / "data.txt"), query_id=QID, zero_based=False)
    np.savez(tmp_path / "data.npz", X=X, y=Y, qid=QID)
    return tmp_path / request.param


def test_a_file_with_queries_trains_a_ranker(data, tmp_path):
    svmopt.save(svmopt.train(data), tmp_path / "m")
    model = svmopt.load(tmp_path / "m")
    assert isinstance(model.estimator, svmopt.RankSVM) and "each of 12 queries" in " ".join(model.notes)
    score = model.cross_validation
    assert score.name == "NDCG@10" and score.value > 0.95 and "each query's rows in one fold" in score.detail
    assert model.score(data) == ndcg(Y, model.predict(data), QID)
    lines = write_predictions(model, data, tmp_path / "p.csv", False, ["qid"], ReadOptions())
    assert f"NDCG@10 {model.score(data):.4f}" in lines[-1]
    assert pd.read_csv(tmp_path / "p.csv")["qid"].tolist() == QID.tolist()
    assert svmopt.verify(model, data)
    assert not svmopt.verify(model, data, groups=QID // 2)
    with pytest.raises(svmopt.InputError, match="no ranking model"):
        svmopt.export_libsvm(model, tmp_path / "libsvm")


def test_a_table_is_ranked_on_request_and_tuned_on_whole_queries(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 50)
    table = pd.DataFrame(X, columns=list("abc")).assign(grade=Y, qid=[f"q{q}" for q in QID])
    model = svmopt.train(table, "grade", task="ranking", tune=True, folds=2, l1=0.01)
    assert [column.name for column in model.schema.columns] == list("abc")
    assert "of a random 48 rows" in model.notes[-1] and model.cross_validation.value > 0.95
    assert svmopt.verify(model, table)


def test_a_search_gives_a_ranker_its_queries():
    folds = list(GroupKFold(3).split(X, Y, QID))
    expected = [
        np.mean([svmopt.RankSVM(C=C).fit(X[a], Y[a], QID[a]).score(X[b], Y[b], QID[b]) for a, b in folds])
        for C in (1e-3, 1)
    ]
    search = svmopt.PathSearchCV(svmopt.RankSVM(), {"C": [1e-3, 1]}, cv=3)
    for routes in (False, True):
        with config_context(enable_metadata_routing=routes):
            np.testing.assert_allclose(search.fit(X, Y, groups=QID).cv_results_["mean_test_score"], expected)
    assert svmopt.verify(search, X, Y, groups=QID) and not svmopt.verify(search, X, Y)
    pipeline = make_pipeline(StandardScaler(), svmopt.RankSVM())
    assert svmopt.PathSearchCV(pipeline, {"ranksvm__C": [1]}, cv=3).fit(X, Y, groups=QID).best_score_ > 0.95
    assert svmopt.verify(svmopt.solve(svmopt.problems.RankSVM(X, Y, groups=QID)), X, Y)


def prices(unit=1.0):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(60, 3)) * [100, 1, 0.01], columns=["area", "age", "noise"])
    return table.assign(
        town=list("abc") * 20, price=unit * (table.area / 50 - table.age + random.normal(size=60))
    )


@pytest.mark.parametrize("loss", ["least_squares", "squared_epsilon_insensitive", "huber", "quantile"])
def test_a_loss_gives_the_same_model_in_any_unit(loss):
    small, large = (svmopt.train(prices(unit), "price", loss=loss, folds=0) for unit in (1, 1000))
    np.testing.assert_allclose(large.predict(prices()) / 1000, small.predict(prices()), atol=1e-3)


def test_a_quantile_is_tuned_by_its_own_loss():
    model = svmopt.train(prices(), "price", loss="quantile", tau=0.9, kernel="linear", tune=True, folds=0)
    assert model.notes[-1].startswith("Tuned C:")
    assert 0.9 <= np.mean(prices().price <= model.predict(prices()) + 1e-6) < 1


def test_constraints_are_in_the_files_units(saved, tmp_path):
    table, rules = prices(), saved("Age,area,at_least\n1,,-0.25\n,-1,-0.01\n")
    svmopt.save(svmopt.train(table, "price", loss="huber", constraints=rules, folds=2), tmp_path / "m")
    model = svmopt.load(tmp_path / "m")
    for name, weight in (("age", -0.25), ("area", 0.01)):
        slopes = model.predict(table.assign(**{name: table[name] + 1})) - model.predict(table)
        np.testing.assert_allclose(slopes, weight, rtol=1e-4)
    assert svmopt.verify(model, table)
    for text, message in [("town,at_least\n1,0\n", "'town' is none of"), ("age,h\n1,0\n", "'at_least'")]:
        with pytest.raises(svmopt.InputError, match=message):
            svmopt.train(table, "price", constraints=saved(text))
    with pytest.raises(svmopt.InputError, match="needs a linear kernel"):
        svmopt.train(table, "price", l1=1, kernel="rbf")


@pytest.mark.parametrize(
    "given",
    [{"problem": "linearsvr"}, {"l1": 20.0, "bias": False}, {"loss": "huber", "kernel": "poly"}],
    ids=str,
)
def test_libsvm_holds_any_regression_function(tmp_path, given):
    table = prices().drop(columns="town")
    model = svmopt.train(table, "price", scale="none", folds=0, **given)
    svmopt.export_libsvm(model, tmp_path / "libsvm")
    predicted = svmopt.load(tmp_path / "libsvm").predict(table.to_numpy()[:, :3])
    np.testing.assert_allclose(predicted, model.predict(table), atol=1e-6)
    assert svmopt.verify(model, table)
