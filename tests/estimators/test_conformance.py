import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from svmopt import SVC, SVDD, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, PathSearchCV, RankSVM

ESTIMATORS = [SVC(), NuSVC(nu=0.1), SVR(), NuSVR(), OneClassSVM(), SVDD(), LinearSVC(), LinearSVR()]
SEARCH = PathSearchCV(SVC(), {"C": [1, 2]}, cv=2, error_score="raise")


def outputs(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*ESTIMATORS, RankSVM(), SEARCH], ids=lambda each: type(each).__name__)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    if isinstance(estimator, NuSVC):  # This check's weights make every nu infeasible.
        assert "infeasible" in str(failed.pop("check_class_weight_classifiers"))
    assert len(results) > 40
    assert failed == {}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_same_input_gives_the_same_model_in_threads_and_through_pickle(estimator):
    X, y = load_digits(n_class=4, return_X_y=True)
    expected = outputs(clone(estimator).fit(X, y), X)
    with ThreadPoolExecutor(3) as pool:
        fitted = list(pool.map(lambda _: clone(estimator).fit(X, y), range(3)))
        shared = list(pool.map(lambda _: outputs(fitted[0], X), range(3)))
    for values in [*shared, *(outputs(pickle.loads(pickle.dumps(each)), X) for each in fitted)]:
        np.testing.assert_array_equal(values, expected)


def test_a_pipeline_is_searched_in_two_processes():
    X, y = load_iris(return_X_y=True)
    grid = {"svc__C": [0.01, 10]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=3, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"svc__C": 10}
    assert search.best_estimator_[-1].status_ == "optimal"
