"""Probabilities of models whose decision values are nearly constant."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from svmopt import SVC

random = np.random.default_rng(0)
X = random.normal(size=(2601, 5))
SIGNAL = X[:, 0] + random.normal(size=len(X)) / 2


def skill(model, X, y, rows=601):
    """The share of the base rate's cross-entropy that the model saves on new rows."""
    p = model.set_params(probability=True).fit(X[:rows], y[:rows]).predict_proba(X[rows:])[:, 1]
    return 1 - log_loss(y[rows:], p) / log_loss(y[rows:], np.full(len(p), y[:rows].mean()))


@pytest.mark.parametrize("C", [1e-4, 1e-6, 1e-9])
def test_a_tiny_cost_keeps_its_probabilities(C):
    assert skill(SVC(C=C), X, SIGNAL > 2) > 0.15


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_bias_that_flips_between_folds_does_not_drown_the_values(kernel):
    y = np.median(SIGNAL[:603]) < SIGNAL
    assert skill(SVC(C=1e-6, kernel=kernel), X + 5, y, rows=603) > 0.4


def test_a_narrow_kernel_keeps_the_level_of_new_rows():
    assert skill(SVC(gamma=30), X, SIGNAL > 1) > -0.02


@pytest.mark.parametrize("features", [np.ones_like(X), X[:, 1:]], ids=["equal rows", "no signal"])
@pytest.mark.parametrize("cut", [0, 1.5])
def test_a_model_with_no_skill_gives_the_base_rate(features, cut):
    assert skill(SVC(kernel="linear"), features, cut < SIGNAL) == pytest.approx(0, abs=0.02)
