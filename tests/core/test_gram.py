"""The fast kernel routines against each kernel's definition."""

import numpy as np
import pytest
from scipy import sparse

from svmopt import kernels
from svmopt_solvers.gram.build import kernel_matrix
from svmopt_solvers.gram.features import features_of
from svmopt_solvers.gram.matrix import first_equal_rows
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.gram.stored import StoredMatrix
from svmopt_solvers.runtime.errors import InputError
from svmopt_solvers.runtime.machine import limit_threads


def rows(n, d, filled, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < filled)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("d", "filled"), [(1, 1), (7, 0.8), (120, 1), (400, 0.004)])
@pytest.mark.parametrize("kind", ["linear", "rbf", "far rbf", "poly", "sigmoid", "stored"])
def test_blocks_and_products_follow_the_definition(kind, d, filled, container):
    X, X_new, rng = rows(600, d, filled), rows(37, d, filled, seed=1), np.random.default_rng(0)
    gamma = 1 / (d * filled)
    kernel = {
        "linear": kernels.Linear(),
        "far rbf": kernels.RBF(1e6),
        "poly": kernels.Polynomial(3, gamma, 1.0),
        "sigmoid": kernels.Sigmoid(gamma, -0.2),
    }.get(kind, kernels.RBF(gamma))
    matrix, K = kernel_matrix(kernel, container(X)), kernel(X, X)
    matrix = StoredMatrix.of(matrix) if kind == "stored" else matrix
    some, others, many = rng.integers(600, size=301), rng.integers(600, size=555), rng.normal(size=(555, 3))

    def assert_close(actual, expected, tolerance=1e-12):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1))

    for precision, tolerance in ((np.float64, 1e-12), (np.float32, 1e-5)):
        assert_close(matrix.block(some, others, precision), K[some][:, others], tolerance)
        for coefficients in (many, many[:, 0].copy()):
            product = matrix.product(some, others, coefficients, precision)
            assert_close(product, K[some][:, others] @ coefficients, tolerance)
    assert_close(matrix.diagonal, np.diagonal(K))
    assert_close(matrix.evaluate(container(X_new), K[0]), kernel(X_new, X) @ K[0])


def test_a_float32_parameter_does_not_round_the_kernel():
    X, everything = rows(50, 3, 1), np.arange(50)
    block = kernel_matrix(kernels.RBF(np.float32(0.5)), X).block(everything, everything)
    np.testing.assert_allclose(block, kernels.RBF(0.5)(X, X), atol=1e-14)


def test_threads_change_no_bit():
    matrix, everything = kernel_matrix(kernels.RBF(0.2), rows(3000, 5, 1)), np.arange(3000)
    products = []
    for threads in (1, 2, 5):
        with limit_threads(threads):
            products.append(matrix.product(everything, everything, np.sin(everything), np.float32))
    assert np.array_equal(products[0], products[1]) and np.array_equal(products[0], products[2])


@pytest.mark.parametrize(
    ("kernel", "rank"), [(kernels.RBF(0.5), None), (kernels.Polynomial(2, 1.0, 1.0), 10)]
)
def test_factor_and_product_with_shared_rows(kernel, rank):
    X = rows(300, 3, 1)[np.random.default_rng(0).integers(300, size=600)]
    gram = RowGram(kernel_matrix(kernel, X), np.tile(np.arange(600), 2))
    G, beta = np.tile(kernel(X, X), (2, 2)), np.sin(np.arange(1200))
    np.testing.assert_allclose(gram.factor @ gram.factor.T, G, atol=1e-10)
    np.testing.assert_allclose(gram.product(beta), G @ beta, atol=1e-9)
    assert rank in (None, gram.factor.shape[1])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_only_equal_rows_are_merged(container):
    X = np.array([[1, 2], [0, 0], [1, 2], [1e20, 1], [0, 0], [1e20, 2], [2, 1.0]])
    assert list(first_equal_rows(container(X))) == [0, 1, 0, 3, 1, 5, 6]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("groups", [None, 0, 2])
@pytest.mark.parametrize("n", [50, 90_000])
def test_the_feature_operator_acts_as_its_matrix(container, groups, n):
    random = np.random.default_rng(0)
    Z = random.normal(size=(n, 30)) * (random.random((n, 30)) < random.random((n, 1)))
    features, group = features_of(container(Z)), random.integers(2, size=n)
    if groups is not None:
        features, Z = features.with_indicators(group, groups), np.c_[Z, np.eye(2)[group][:, :groups]]
    weights, w, some = random.random(n), random.normal(size=Z.shape[1]), random.integers(n, size=7)
    with limit_threads(2):
        np.testing.assert_allclose(features.times(w), Z @ w, atol=1e-10)
        np.testing.assert_allclose(features.transposed_times(weights), weights @ Z, atol=1e-9)
        np.testing.assert_allclose(features.weighted_gram(weights), (Z.T * weights) @ Z, atol=1e-9)
    np.testing.assert_allclose(features.weighted_squares(weights), weights @ Z**2)
    np.testing.assert_allclose(features.take(some).times(w), Z[some] @ w, atol=1e-10)
    np.testing.assert_array_equal(features.magnitudes, np.abs(Z).max(axis=0))
    with pytest.raises(InputError, match="shape"):
        features.times(w[1:])
