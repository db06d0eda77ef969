"""Each formulation against its textbook primal, stated here a second time, and against LIBSVM."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from svmopt import InputError, kernels, problems, solve

PARAMETERS = {
    "HardMarginSVC": {},
    "CSVC": {"C": 2.0},
    "NuSVC": {"nu": 0.4},
    "EpsilonSVR": {"C": 2.0, "epsilon": 0.2},
    "NuSVR": {"C": 2.0, "nu": 0.4},
    "OneClass": {"nu": 0.4},
    "SVDD": {"nu": 0.4},
}
KERNELS = {
    "linear": kernels.Linear(),
    "rbf": kernels.RBF(0.3),
    "poly": kernels.Polynomial(2, 0.3, 1.0),
}


def data(name, seed=0, n=50):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4)) + 1
    y = X @ [1.0, -1.0, 0.5, 0.0] - 0.5 + (0 if name == "HardMarginSVC" else 0.5 * rng.normal(size=n))
    return X, y if name.endswith("SVR") else np.sign(y), rng.uniform(0.5, 2, n)


def build(name, X, y, **keywords):
    arrays = (X,) if name in ("OneClass", "SVDD") else (X, y)
    return getattr(problems, name)(*arrays, **PARAMETERS[name], **keywords)


def textbook(name, K, y, weights):
    """Return the optimum and the decision values, with φ the rows of a square root of K."""
    values, vectors = np.linalg.eigh(K)
    phi = vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])
    w, b, rho, n = cp.Variable(phi.shape[1]), cp.Variable(), cp.Variable(), weights.sum()
    f, half_norm, constraints = phi @ w + b, cp.sum_squares(w) / 2, []
    C, nu, epsilon = (PARAMETERS[name].get(key) for key in ("C", "nu", "epsilon"))
    if name == "HardMarginSVC":
        objective, constraints = half_norm, [cp.multiply(y, f) >= 1]
    elif name == "CSVC":
        objective = half_norm + C * weights @ cp.pos(1 - cp.multiply(y, f))
    elif name == "NuSVC":
        objective = half_norm - nu * n * rho + weights @ cp.pos(rho - cp.multiply(y, f))
    elif name == "EpsilonSVR":
        objective = half_norm + C * weights @ cp.pos(cp.abs(y - f) - epsilon)
    elif name == "NuSVR":
        objective = half_norm + C * (nu * n * rho + weights @ (cp.pos(y - f - rho) + cp.pos(f - y - rho)))
    elif name == "OneClass":
        f = phi @ w - rho
        objective = half_norm - nu * n * rho + weights @ cp.pos(-f)
    else:  # rho stands for R².
        f = rho - cp.hstack([cp.sum_squares(row - w) for row in phi])
        objective = (rho + weights @ cp.pos(-f) / (nu * n)) / 2
    optimum = cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")
    return optimum, f.value / (rho.value if name == "NuSVC" else 1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", PARAMETERS)
def test_matches_the_textbook_primal(name, kernel):
    X, y, weights = data(name)
    optimum, values = textbook(name, KERNELS[kernel](X, X), y, weights)
    solution = solve(build(name, X, y, kernel=KERNELS[kernel], sample_weight=weights), tol=1e-9)
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, rel=1e-6)
    assert solution.model.decision_function(X) == pytest.approx(values, abs=1e-3 * np.abs(values).max())


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("HardMarginSVC", svm.SVC(C=1e6)),
        ("CSVC", svm.SVC()),
        ("NuSVC", svm.NuSVC()),
        ("EpsilonSVR", svm.SVR()),
        ("NuSVR", svm.NuSVR()),
        ("OneClass", svm.OneClassSVM()),
    ],
)
def test_matches_libsvm(name, peer, kernel):
    (X, y, _), (X_new, _, _) = data(name, n=51), data(name, seed=1)
    peer.set_params(kernel=kernel, degree=2, gamma=0.3, coef0=1.0, tol=1e-9, **PARAMETERS[name]).fit(X, y)
    expected = getattr(peer, "decision_function", peer.predict)(X_new)
    model = solve(build(name, X, y, kernel=KERNELS[kernel]), tol=1e-10).model
    assert model.decision_function(X_new) == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())
    assert set(model.support) == set(peer.support_)


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_way_to_give_a_kernel_gives_one_model(name):
    (X, y, weights), (X_new, _, _) = data(name), data(name, seed=1)
    rbf = KERNELS["rbf"]

    def values(train, test, kernel):
        problem = build(name, train, y, kernel=kernel, sample_weight=weights)
        return solve(problem, tol=1e-10).model.decision_function(test)

    expected = pytest.approx(values(X, X_new, rbf), abs=1e-6)
    assert values(sparse.coo_matrix(X), sparse.csc_array(X_new), rbf) == expected
    assert values(rbf(X, X), rbf(X_new, X), kernels.Precomputed()) == expected
    assert values(X, X_new, lambda A, B: np.exp(-0.3 * ((A[:, None] - B) ** 2).sum(axis=2))) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PARAMETERS)
def test_row_order_changes_nothing(name, seed):
    X, y, weights = data(name, seed)
    order, kernel = np.random.default_rng(seed).permutation(len(y)), list(KERNELS.values())[seed]
    first = solve(build(name, X, y, kernel=kernel, sample_weight=weights))
    second = solve(build(name, X[order], y[order], kernel=kernel, sample_weight=weights[order]))
    assert second.certificate.primal == pytest.approx(first.certificate.primal, rel=1e-9)
    assert second.model.decision_function(X) == pytest.approx(first.model.decision_function(X), abs=1e-6)


def test_margins_of_a_square():
    X, y = np.array([[3.0, 0], [3, 1], [-1, 0], [-1, 1], [7, 0]]), np.array(["b", "b", "a", "a", "b"])
    model = solve(problems.HardMarginSVC(X, y)).model
    assert (*model.w, model.b, model.geometric_margin) == pytest.approx((0.5, 0, -0.5, 2))
    assert model.functional_margins(X, y) == pytest.approx([1, 1, 1, 1, 3])
    assert model.geometric_margins(X, y) == pytest.approx([2, 2, 2, 2, 6])
    assert list(model.predict(X)) == list(y)
    assert 4 not in model.support
    assert np.array_equal(model.support_vectors, X[model.support])
    with pytest.raises(InputError, match="3 columns"):
        model.predict(np.ones((1, 3)))


def test_smallest_sphere():
    X = np.array([[1.0, 5], [5, 5], [3, 6], [3, 5]])
    model = solve(problems.SVDD(X, nu=0.1)).model
    assert (*model.w, model.radius) == pytest.approx((3, 5, 2))
    assert list(model.predict(np.r_[X, [[3, 7.01]]])) == [1, 1, 1, 1, -1]
    assert model.decision_function(sparse.csr_array([[0, 5.0], [0, 0], [0, 1]])) == pytest.approx(
        [-5, -30, -21]
    )


def test_precomputed_sphere_asks_for_a_varying_diagonal():
    X, _, _ = data("SVDD")
    model = solve(problems.SVDD(X @ X.T, kernel=kernels.Precomputed())).model
    with pytest.raises(InputError, match="diagonal"):
        model.predict(X @ X.T)
    expected = solve(problems.SVDD(X)).model.decision_function(X)
    assert model.decision_function(X @ X.T, diagonal=(X**2).sum(axis=1)) == pytest.approx(expected, abs=1e-8)
