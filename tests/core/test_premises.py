"""What a certificate takes for granted: that the kernel matrix is semidefinite, and computed rightly."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import svmopt
from svmopt import kernels, problems, solve
from svmopt_solvers.gram import convexity, stored, tiled
from svmopt_solvers.gram.contrast import ContrastGram
from svmopt_solvers.gram.convexity import Convexity
from svmopt_solvers.gram.mean import MeanGram
from svmopt_solvers.gram.operator import RowGram

RBF, PRECOMPUTED = kernels.RBF(0.3), kernels.Precomputed()


def data(n, d=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, X[:, 0] + random.normal(size=n) / 2 > 0


def six_digits(K):
    return np.char.mod("%.6g", K).astype(float)


def float32(K):
    return K.astype(np.float32)


def looking_up(K):
    """A kernel function over row numbers."""
    return lambda A, B: K[A.astype(int), B.astype(int).T]


@pytest.fixture
def beyond_factorising(monkeypatch):
    monkeypatch.setattr(convexity, "FACTORISED_ROWS", 500)
    monkeypatch.setattr(convexity, "_SAMPLED_ROWS", 250)


def spoilt(n, sampled, value):
    """Return a kernel and labels, with one wrong pair of entries among the rows that no sample holds."""
    X, y = data(n)
    K, unseen = RBF(X, X), np.setdiff1d(np.arange(n), convexity._sample(n, sampled))
    i, j = unseen[X[unseen, 0].argmax()], unseen[X[unseen, 0].argmin()]
    K[i, j] = K[j, i] = value
    return K, y, [i, j]


@pytest.mark.parametrize("value", [50, 0.5])
def test_one_wrong_entry_anywhere_makes_a_matrix_not_convex(value):
    K, y, _ = spoilt(2300, 2000, value)
    with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
        model = svmopt.SVC(kernel="precomputed").fit(K, y)
    assert model.status_ == "not_convex" and model.certificate_.convexity == "not convex"
    assert not svmopt.verify(model, K, y).passed
    assert solve(problems.CSVC(np.arange(2300)[:, None], y, kernel=looking_up(K))).status == "not_convex"


def test_lanczos_finds_it_in_a_larger_matrix(beyond_factorising):
    K, y, _ = spoilt(900, 250, 1.0)
    assert solve(problems.CSVC(K, y, kernel=PRECOMPUTED)).status == "not_convex"
    X, y = data(900)
    sound = solve(problems.CSVC(RBF(X, X), y, kernel=PRECOMPUTED))
    assert sound.status == "optimal" and sound.certificate.convexity == Convexity.LANCZOS


def test_a_function_is_checked_on_its_support_vectors(beyond_factorising, monkeypatch):
    K, y, pair = spoilt(900, 250, 1.2)
    y[pair], rows = ~y[pair], np.arange(900.0)[:, None]
    problem = problems.CSVC(rows, y, kernel=looking_up(K))
    assert problem.form.gram.matrix.convexity.grounds == Convexity.SAMPLED
    assert solve(problem).status == "not_convex"
    with pytest.warns(ConvergenceWarning):
        model = svmopt.SVC(kernel=looking_up(K), cache_size=1).fit(rows, y)
    assert "not positive semidefinite" in svmopt.verify(model, rows, y).message


def test_one_long_row_hides_nothing_in_the_others():
    X, y = data(300)
    K = X @ X.T - 0.01 * np.eye(300)
    K[0, 0] = 1e9
    assert not problems.CSVC(K, y, kernel=PRECOMPUTED).form.gram.matrix.semidefinite


@pytest.mark.parametrize(
    ("kernel", "grounds"),
    [
        (None, "by construction"),
        (RBF, "by construction"),
        (kernels.Polynomial(2, 1, 1), "by construction"),
        (kernels.Polynomial(3, 1, -1), "not convex"),
        (kernels.Sigmoid(1e-2, 0), "not convex"),
        (lambda A, B: A @ B.T, "whole matrix factorised"),
    ],
)
def test_the_certificate_says_how_convexity_is_known(kernel, grounds):
    solution = solve(problems.CSVC(*data(60), kernel=kernel), trace=True)
    assert ("convexity", grounds) in solution.certificate.rows()
    assert solution.trace[-1].certificate.convexity == grounds


def test_a_search_factorises_each_matrix_once(monkeypatch):
    sizes, factor = [], convexity.factor_in_place
    monkeypatch.setattr(convexity, "factor_in_place", lambda K: sizes.append(len(K)) or factor(K))
    X, y = data(600, seed=5)
    GridSearchCV(svmopt.SVC(kernel="precomputed"), {"C": [0.1, 1, 10]}, cv=3).fit(RBF(X, X), y)
    assert Counter(size for size in sizes if size > 200) == {400: 3, 600: 1}


@pytest.mark.parametrize("rounded", [float32, six_digits])
@pytest.mark.parametrize("kernel", [RBF, kernels.Linear()])
@pytest.mark.parametrize(
    "state",
    [
        lambda K, X, y: problems.CSVC(K, y, 1, kernel=PRECOMPUTED),
        lambda K, X, y: problems.CSVC(K, y, 100, kernel=PRECOMPUTED),
        lambda K, X, y: problems.EpsilonSVR(K, X[:, 0] + y, 10, kernel=PRECOMPUTED),
        lambda K, X, y: problems.MulticlassHinge(K, y + (X[:, 1] > 0) * 2, kernel=PRECOMPUTED),
        lambda K, X, y: problems.KernelLogistic(K, y, 10, kernel=PRECOMPUTED),
    ],
)
def test_a_rounded_kernel_is_solved(rounded, kernel, state):
    X, y = data(250, 2)
    problem = state(rounded(kernel(X, X)), X, y)
    solution, exact = solve(problem), solve(state(kernel(X, X), X, y))
    assert problem.form.gram.matrix.convexity.shift > 0 and solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(exact.certificate.primal, rel=1e-3)
    assert solution.certificate.allowance <= 1.1e-5 * solution.certificate.primal


def test_a_rounded_kernel_may_be_as_asymmetric_as_its_rounding():
    X, y = data(250, 2)
    K = six_digits(RBF(X, X) * (1 + 1e-7 * np.random.default_rng(0).normal(size=(250, 250))))
    assert (K != K.T).any() and solve(problems.CSVC(K, y, kernel=PRECOMPUTED)).status == "optimal"


def test_a_rounded_kernel_has_a_hard_margin():
    X, _ = data(600, 2)
    X += np.sign(X[:, :1]) / 2
    assert (
        solve(problems.HardMarginSVC(float32(X @ X.T), X[:, 0] > 0, kernel=PRECOMPUTED)).status == "optimal"
    )


@pytest.mark.parametrize(("C", "status"), [(1, "optimal"), (1e7, "not_convex")])
def test_rounding_that_a_large_c_magnifies_gets_no_certificate(C, status):
    """Rows 0 and 1 lie inside the tube, yet raising one to C and the other to −C gains 1e-6·C² for 0.2·C."""
    x = np.array([0.0, 0, -1, 1])
    K = 1 + np.outer(x, x)
    K[0, 1] = K[1, 0] = 1 + 1e-6
    problem = problems.EpsilonSVR(K, x, C, epsilon=0.1, kernel=PRECOMPUTED)
    solution, form = solve(problem, "smo"), problem.form
    step = np.where(np.arange(8) % 4 == 0, form.upper, np.where(np.arange(8) % 4 == 1, form.lower, 0))
    other = solution.beta + step
    is_beaten = -other @ form.gram.product(other) / 2 - form.p @ other > solution.certificate.primal
    assert solution.certificate.relative_gap < 1e-5
    assert solution.status == status and is_beaten == (status == "not_convex")


@pytest.mark.parametrize(
    "state",
    [
        lambda X, y: problems.CSVC(X, y, kernel=RBF),
        lambda X, y: problems.CSVC(sparse.csr_array(np.pad(X, ((0, 0), (0, 3000)))), y, kernel=RBF),
        lambda X, y: problems.EpsilonSVR(X, X[:, 0] + 1e6, kernel=RBF),
        lambda X, y: problems.OneClass(X, kernel=kernels.Polynomial(2, 0.5, 1)),
        lambda X, y: problems.MulticlassHinge(X, y + (X[:, 1] > 0) * 2, kernel=RBF),
        lambda X, y: problems.KernelLogistic(X, y, kernel=RBF),
        lambda X, y: problems.GSVM(X, y, C=1, kernel=RBF),
        lambda X, y: problems.Transductive(X[:20], y[:20], X[20:], kernel=RBF),
    ],
)
@pytest.mark.parametrize("error", [0.3, 1e-6])
def test_wrong_compiled_code_is_never_optimal(monkeypatch, state, error):
    """A wrong scale of the exponent leaves a valid kernel, on which solver and certificate would agree."""
    build = tiled.TiledMatrix.__init__

    def spoil(self, *arguments):
        build(self, *arguments)
        self._scale, self._term_per_norm = (1 + error) * self._scale, (1 + error) * self._term_per_norm

    monkeypatch.setattr(tiled.TiledMatrix, "__init__", spoil)
    solution = solve(state(*data(80)))
    assert solution.status == "error" and "kernel's formula" in solution.message
    assert solution.certificate.relative_gap == np.inf


@pytest.mark.parametrize(
    "state",
    [
        lambda gram: gram,
        lambda gram: MeanGram(gram, np.linspace(0, 0.2, 12)),
        lambda gram: ContrastGram(gram.matrix, gram.rows, np.zeros(12, int), 1 + np.arange(12) // 6, 3),
    ],
)
def test_a_shift_of_the_rows_covers_that_of_the_variables(state):
    K = -np.eye(6)
    gram = state(RowGram(stored.StoredMatrix(PRECOMPUTED, K, K), np.tile(np.arange(6), 2)))
    x = np.random.default_rng(0).uniform(0.5, 1, gram.size)
    x /= gram.row_loads(x).max()
    assert -1e-12 < np.linalg.eigvalsh(gram.to_array() + np.diag(1 / x))[0] < 1.5


def test_wrong_products_with_a_stored_matrix_fail_verification(monkeypatch):
    X, y = data(80)
    model, combine = svmopt.SVC(kernel="precomputed").fit(RBF(X, X), y), stored.combine_rows
    monkeypatch.setattr(stored, "combine_rows", lambda *arguments: (1 + 1e-8) * combine(*arguments))
    result = svmopt.verify(model, RBF(X, X), y)
    assert not result.passed and "kernel's formula" in result.message


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("d", "offset", "spread"), [(1, 0, 1), (3, 1e9, 1), (200, 30, 1), (5, 0, 1e3)])
@pytest.mark.parametrize("gamma", [1e-12, 1e-3, 1, 1e9])
def test_sound_code_raises_no_alarm(container, d, offset, spread, gamma):
    X, y = data(600, d)
    for kernel in kernels.RBF(gamma), kernels.Polynomial(2, gamma, -1), kernels.Sigmoid(gamma, 1):
        problem = problems.CSVC(container(offset + spread * X), y, kernel=kernel)
        assert solve(problem, "smo", max_iter=50).status != "error"
