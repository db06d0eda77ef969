import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from svmopt.baselines import (
    ElmanClassifier,
    MultilayerPerceptron,
    Perceptron,
    RBFNetworkClassifier,
    RBFNetworkRegressor,
    RecursiveDeterministicPerceptron,
)
from svmopt.baselines.elman import ElmanWeights, real_time, through_time
from svmopt.baselines.perceptron import ACTIVATIONS
from svmopt_solvers.runtime.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SQUARE = np.array([[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]])
XOR, AND = np.array([0, 1, 1, 0]), np.array([0, 0, 0, 1])
MODES = ["batch", "incremental"]
NONLINEAR = [
    MultilayerPerceptron(),
    MultilayerPerceptron(mode="online"),
    RBFNetworkClassifier(),
    RBFNetworkClassifier(centers="random"),
    ElmanClassifier(),
    ElmanClassifier(gradient="rtrl"),
    RecursiveDeterministicPerceptron(),
    RecursiveDeterministicPerceptron("incremental"),
]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_perceptron_learns_and_but_not_xor(activation):
    assert Perceptron(activation).fit(SQUARE, AND).score(SQUARE, AND) == 1
    assert Perceptron(activation).fit(SQUARE, XOR).score(SQUARE, XOR) < 1


@pytest.mark.parametrize("square", [SQUARE, (SQUARE + 1) / 2], ids=["signs", "bits"])
@pytest.mark.parametrize("network", NONLINEAR, ids=repr)
def test_every_other_network_solves_xor(network, square):
    assert clone(network).fit(square, XOR).score(square, XOR) == 1


def test_the_identity_perceptron_approaches_least_squares():
    X, y = load_iris(return_X_y=True)
    X, y = scale(X[50:, :2]), y[50:]
    unit = Perceptron("identity", learning_rate=0.01, max_iter=500).fit(X, y)
    exact = np.linalg.lstsq(np.column_stack([X, np.ones(100)]), 2.0 * y - 3)[0]
    np.testing.assert_allclose(np.append(unit.coef_, unit.intercept_), exact, atol=5e-3)


def test_the_step_perceptron_stops_once_it_separates():
    assert Perceptron().fit(SQUARE, AND).n_iter_ < 10
    assert Perceptron(max_iter=37).fit(SQUARE, XOR).n_iter_ == 37


def test_the_two_modes_of_the_multilayer_perceptron_take_different_steps():
    sizes = [
        MultilayerPerceptron(mode=mode, max_iter=1).fit(SQUARE, XOR).network_.batch_size
        for mode in ("batch", "online")
    ]
    assert sizes == [4, 1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("features", "classes"), [(1, 2), (2, 2), (6, 2), (3, 3)])
def test_the_recursive_perceptron_fits_random_labels(mode, features, classes):
    random = np.random.default_rng(features)
    X, y = random.normal(size=(70, features)), random.integers(classes, size=70)
    network = RecursiveDeterministicPerceptron(mode).fit(X, y)
    assert network.score(X, y) == 1
    assert network.n_units_ > 0


@pytest.mark.parametrize("mode", MODES)
def test_the_recursive_perceptron_fits_parity_and_adds_nothing_when_it_need_not(mode):
    bits = (np.arange(32)[:, None] >> np.arange(5)) & 1
    parity = bits.sum(axis=1) % 2
    assert RecursiveDeterministicPerceptron(mode).fit(bits, parity).score(bits, parity) == 1
    assert RecursiveDeterministicPerceptron(mode).fit(SQUARE, AND).n_units_ == 0


@pytest.mark.parametrize("mode", MODES)
def test_equal_rows_get_their_most_frequent_label(mode):
    X, y = np.vstack([SQUARE, SQUARE[0], SQUARE[0]]), np.append(XOR, [1, 1])
    assert RecursiveDeterministicPerceptron(mode).fit(X, y).predict(SQUARE).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("mode", MODES)
def test_rows_that_differ_only_by_rounding_do_not_hang_it(mode):
    X, y = np.array([[-1.0], [-1 - 2e-16], [0.0], [1.0], [1 + 3e-16]]), np.array([0, 1, 0, 0, 1])
    assert RecursiveDeterministicPerceptron(mode).fit(X, y).predict([[0.0]]) == [0]


def test_the_incremental_perceptron_forgets_nothing():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30, 2)), random.integers(2, size=30)
    network = RecursiveDeterministicPerceptron("incremental")
    for seen in range(1, 31):
        network.partial_fit(X[seen - 1 : seen], y[seen - 1 : seen], classes=[0, 1])
        assert network.score(X[:seen], y[:seen]) == 1


def test_elmans_gradients_agree_with_each_other_and_with_finite_differences(monkeypatch):
    monkeypatch.setattr("svmopt.baselines.elman._SENSITIVITY_CELLS", 300)
    random = np.random.default_rng(0)
    weights = ElmanWeights(random.normal(size=(4, 4 + 2 + 1)) / 2, random.normal(size=(3, 4 + 1)))
    task = random.normal(size=(7, 6, 2)), random.integers(3, size=7)
    (loss, backward), (same_loss, forward) = through_time(weights, *task), real_time(weights, *task)
    assert loss == pytest.approx(same_loss, rel=1e-12)
    np.testing.assert_allclose(forward.flat(), backward.flat(), atol=1e-12)

    def loss_at(flat):
        return through_time(weights.shaped(flat), *task)[0]

    nudges = 1e-6 * np.eye(weights.flat().size)
    differences = [(loss_at(weights.flat() + d) - loss_at(weights.flat() - d)) / 2e-6 for d in nudges]
    np.testing.assert_allclose(backward.flat(), differences, atol=1e-7)


@pytest.mark.parametrize("gradient", ["bptt", "rtrl"])
def test_elman_remembers_the_first_two_steps_only_with_recurrent_weights(gradient):
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(400, 7))
    y = X[:, 0] * X[:, 1]
    network = ElmanClassifier(8, gradient=gradient, max_iter=120)
    assert network.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.98
    assert network.set_params(recurrent=False).fit(X[:150], y[:150]).score(X[150:], y[150:]) < 0.6
    assert not network.weights_.recurrent.any()


def test_the_rbf_network_does_not_depend_on_units():
    X, y = load_iris(return_X_y=True)
    X = np.column_stack([X, np.arange(150) % 10 == 0])
    other_units = X * [1, 1024, 1 / 1024, 1, 4096]
    values = [RBFNetworkClassifier(12).fit(Z, y).decision_function(Z) for Z in (X, other_units)]
    np.testing.assert_allclose(*values, atol=1e-8)


def test_the_rbf_regressor_follows_a_sine():
    x = np.linspace(0, 6, 200)[:, None]
    assert RBFNetworkRegressor(12).fit(x[::2], np.sin(x[::2, 0])).score(x[1::2], np.sin(x[1::2, 0])) > 0.999


@pytest.mark.parametrize("network", [Perceptron(), *NONLINEAR[::2]], ids=repr)
def test_each_network_learns_real_data(network):
    X, y = load_breast_cancer(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(scale(X), y, train_size=200, random_state=0)
    assert clone(network).fit(X_train, y_train).score(X_test, y_test) > 0.88


@pytest.mark.parametrize(
    "network",
    [
        Perceptron(max_iter=20),
        MultilayerPerceptron(max_iter=30),
        RBFNetworkClassifier(centers="random"),
        RBFNetworkRegressor(centers="random"),
        ElmanClassifier(4, max_iter=15),
        RecursiveDeterministicPerceptron(),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(network):
    results = check_estimator(network, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("network", "X", "y", "cause"),
    [
        (Perceptron("tahn"), SQUARE, XOR, "Did you mean 'tanh'"),
        (Perceptron(learning_rate=-1), SQUARE, XOR, "learning_rate"),
        (Perceptron(), SQUARE, [1, 1, 1, 1], "one class"),
        (Perceptron(), SQUARE * np.nan, XOR, "NaN"),
        (Perceptron(), sparse.csr_array((4, 10**8)), XOR, "limit"),
        (MultilayerPerceptron(mode="onlin"), SQUARE, XOR, "Did you mean 'online'"),
        (RBFNetworkClassifier(spread=[1, 2, 3]), SQUARE, XOR, "each of the 2 features"),
        (RBFNetworkClassifier(0), SQUARE, XOR, "n_centers"),
        (ElmanClassifier(features_per_step=3), SQUARE, XOR, "does not divide"),
        (RecursiveDeterministicPerceptron(), np.arange(30_000)[:, None], np.arange(30_000) % 2, "at most"),
    ],
)
def test_bad_input_names_its_cause(network, X, y, cause):
    with pytest.raises(InputError, match=cause):
        network.fit(X, y)
