"""Small inputs on which other SVM tools hang or go wrong, through `solve` with default settings."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import sparse

from svmopt import InputError, NoModelError, UnsupportedError, kernels, problems, solve

SOLVERS = ["auto", "smo", "ipm", "osqp", "cvxpy", "sgd", "gsvm", "cd", "cutting_plane"]
RBF = kernels.RBF(0.5)


def blobs(n=120, seed=0):
    y = np.tile([1.0, -1.0], n // 2)
    return np.random.default_rng(seed).normal(size=(n, 2)) + 0.6 * y[:, None], y


def optimal_model(problem, solver="auto"):
    solution = solve(problem, solver)
    assert solution.status == "optimal", solution.message
    return solution.model


@pytest.mark.parametrize("n", [60, 200, 2000])
@pytest.mark.parametrize("kind", [problems.CSVC, problems.EpsilonSVR])
def test_one_column_a_million_times_the_other(kind, n):
    X, y = blobs(n)
    # Beyond × 1e3 the first weight is all but unpenalised, so the model no longer changes.
    expected = optimal_model(kind(X * [1e3, 1], y)).decision_function(X * [1e3, 1])
    assert optimal_model(kind(X * [1e6, 1], y)).decision_function(X * [1e6, 1]) == pytest.approx(
        expected, abs=0.02
    )


@pytest.mark.parametrize("kind", [problems.CSVC, problems.EpsilonSVR])
@pytest.mark.parametrize("offset", [0, 3])
def test_one_feature_and_a_quartic_kernel(kind, offset):
    X, y = blobs()
    optimal_model(kind(X[:, :1] + offset, y, C=100, kernel=kernels.Polynomial(4, 1.0)))


@pytest.mark.parametrize(
    ("scale", "offset", "kernel"),
    [
        (100, 0, kernels.Polynomial(10, 1.0)),
        (1, 5, kernels.Polynomial(6, 50.0)),
        (1e20, 0, kernels.Polynomial(10, 1.0)),
    ],
)
def test_a_huge_kernel_says_to_scale(scale, offset, kernel):
    X, y = blobs()
    with pytest.raises(InputError, match=r"values reach .*scale the data"):
        solve(problems.CSVC(X * scale + offset, y, kernel=kernel))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kernel", "offset"), [(RBF, 1e8), (None, 1e4), (None, 1e8)])
@pytest.mark.parametrize("kind", [problems.CSVC, problems.EpsilonSVR])
def test_an_offset_changes_nothing(kind, kernel, offset, container):
    X, y = blobs()
    expected = optimal_model(kind(X, y, kernel=kernel)).decision_function(X)
    far = container(X + offset)
    assert optimal_model(kind(far, y, kernel=kernel)).decision_function(far) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("kernel", [None, RBF])
@pytest.mark.parametrize("C", [1e-5, 1e-2, 1e3, 1e6, 1e8])
def test_extreme_c(C, kernel):
    problem = problems.CSVC(*blobs(60), C=C, kernel=kernel)
    best = solve(problem)
    assert best.status == "optimal"
    for solver in SOLVERS[1 : 7 if kernel else None]:
        other = solve(problem, solver, time_limit=0.1)
        assert (other.status == "optimal") == (other.certificate.relative_gap <= 1e-5)
        assert other.certificate.dual <= best.certificate.primal * (1 + 1e-7)
        assert other.certificate.primal >= best.certificate.dual * (1 - 1e-7)
        assert np.abs(other.beta).max() <= C


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name != "sgd"])
def test_overlapping_classes_have_no_hard_margin(solver):
    solution = solve(problems.CSVC(*blobs(), C=np.inf), solver)
    assert solution.status == "infeasible"
    with pytest.raises(NoModelError, match="not separable"):
        _ = solution.model


def test_a_kernel_too_wide_to_resolve_is_not_called_inseparable():
    X, y = blobs()
    X += 5 * y[:, None]
    assert solve(problems.HardMarginSVC(X, y, kernel=kernels.RBF(1e-18))).status == "stalled"
    assert solve(problems.HardMarginSVC(X[[0, 0]], [0, 1], kernel=RBF)).status == "infeasible"


@pytest.mark.parametrize("solver", ["auto", "cd", "gsvm"])
def test_empty_rows_of_both_classes_have_no_hard_margin(solver):
    X = sparse.vstack([sparse.random_array((20, 10), density=0.1, rng=0), sparse.csr_array((2, 10))])
    assert solve(problems.HardMarginSVC(X, np.arange(22) % 2), solver).status == "infeasible"


def test_one_distant_row_does_not_hide_a_margin():
    X = np.array([[-2.0], [-1], [1], [2], [1e9]])
    assert optimal_model(problems.HardMarginSVC(X, X[:, 0] > 0)).w == pytest.approx([1])


def test_a_thin_margin_beside_a_wide_column_is_still_a_margin():
    X, y = blobs()
    X = np.c_[1e6 * X[:, 0], 1e-3 * y * (1 + np.abs(X[:, 1]))]
    assert optimal_model(problems.HardMarginSVC(X, y)).functional_margins(X, y).min() == pytest.approx(1)


def test_nu_at_and_above_its_bound():
    X, _ = blobs()
    y = np.arange(120) < 20
    with pytest.raises(InputError, match=r"largest nu is 0\.333333"):
        problems.NuSVC(X, y, nu=0.5)
    for problem in (
        problems.NuSVC(X, y, 1 / 3, kernel=RBF),
        problems.OneClass(X, 1.0, kernel=RBF),
        problems.SVDD(X, 1.0),
    ):
        assert np.isfinite(optimal_model(problem).decision_function(X)).all()


@pytest.mark.parametrize("solver", ["auto", "smo", "ipm"])
def test_nu_too_small_for_a_margin(solver):
    solution = solve(problems.NuSVC(*blobs(), nu=0.1), solver)
    assert solution.status == "optimal"
    with pytest.raises(NoModelError, match="raise nu"):
        _ = solution.model


def test_no_hyperplane_parts_centred_data_from_the_origin():
    with pytest.raises(NoModelError, match="surround the origin"):
        _ = solve(problems.OneClass(blobs()[0], nu=0.3)).model


@pytest.mark.parametrize("kind", [problems.OneClass, problems.SVDD])
@pytest.mark.parametrize("kernel", [None, RBF])
@pytest.mark.parametrize("nu", [1e-6, 0.05, 0.5])
def test_at_most_nu_n_outliers(kind, kernel, nu):
    for X in (blobs()[0] + 7, blobs(1200)[0] + 7, np.full((40, 2), 0.3)):
        assert (optimal_model(kind(X, nu, kernel=kernel)).predict(X) < 0).sum() <= nu * len(X)


@pytest.mark.parametrize("kind", [problems.CSVC, problems.NuSVC, problems.NuSVR])
def test_whole_weights_equal_repeated_rows(kind):
    X, y = blobs()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = optimal_model(kind(X, y, kernel=RBF, sample_weight=weights))
    repeated = optimal_model(kind(X.repeat(weights, axis=0), y.repeat(weights), kernel=RBF))
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-7)
    assert weights[weighted.support].all()
    assert np.array_equal(weighted.support_vectors, X[weighted.support])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "negative in row 1"),
        ({"sample_weight": [0, 0, 0]}, "every sample_weight is zero"),
        ({"sample_weight": [1, 0, 1]}, "one class among the rows of positive weight"),
        ({"X": [[0], [np.nan], [1]]}, "NaN in row 1, column 0"),
        ({"X": sparse.csr_array([[0], [1], [np.inf]])}, "infinity in row 2"),
        ({"X": np.empty((0, 2)), "y": []}, "no rows"),
        ({"X": [0, 1, 2]}, "two dimensions"),
        ({"X": [["a"], ["b"], ["c"]]}, "must hold numbers"),
        ({"y": [1, 1, 1]}, "only one class"),
        ({"y": [1, 2, 3]}, "3 classes"),
        ({"y": [0, np.nan, 0]}, "NaN in row 1"),
        ({"y": ["a", None, "b"]}, "no label in row 1"),
        ({"y": [0, 1]}, "each of the 3 rows"),
        ({"C": 0}, "C must be"),
        ({"kernel": "rbf"}, "kernels.RBF"),
        ({"kernel": kernels.Precomputed()}, "square"),
        ({"kernel": lambda A, B: np.ones(3)}, "one value per pair"),
        ({"X": [[1, 0, 0], [0.5, 1, 0], [0, 0, 1]], "kernel": kernels.Precomputed()}, "not symmetric"),
        ({"kernel": lambda A, B: A + 0 * B.T}, "not symmetric"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        solve(problems.CSVC(**{"X": [[0], [1], [2]], "y": [0, 1, 0], **changes}))


def test_tiny_targets():
    X, _ = blobs()
    y = 1e-4 * np.sin(X[:, 0])
    errors = optimal_model(problems.EpsilonSVR(X, y, epsilon=1e-6, kernel=RBF)).predict(X) - y
    assert 1 - errors.var() / y.var() > 0.999


@pytest.mark.parametrize("precomputed", [False, True])
def test_an_indefinite_kernel_gives_a_stationary_model(precomputed):
    (X, y), kernel = blobs(), kernels.Sigmoid(0.5, -1.0)
    problem = (
        problems.CSVC(kernel(X, X), y, kernel=kernels.Precomputed())
        if precomputed
        else problems.CSVC(X, y, kernel=kernel)
    )
    for solver in ("auto", "smo", "gsvm"):
        solution = solve(problem, solver)
        assert solution.status == "not_convex"
        assert solution.certificate.complementarity < 1e-5
    with pytest.raises(UnsupportedError, match="not positive semidefinite"):
        solve(problem, "ipm")


def test_a_kernel_rounded_to_float32_is_still_convex():
    X, y = blobs(400)
    optimal_model(problems.CSVC(RBF(X, X).astype(np.float32), y, kernel=kernels.Precomputed()))


@pytest.mark.parametrize("kernel", [None, RBF])
def test_untidy_csr_equals_dense_and_is_never_written(kernel):
    X, y = blobs()
    values = np.c_[X[:, 1], X[:, 0] / 2, X[:, 0] / 2].ravel()
    untidy = sparse.csr_array((values, np.tile([1, 0, 0], 120), 3 * np.arange(121)), shape=(120, 2))
    untidy.indices, untidy.indptr = untidy.indices.astype(np.int64), untidy.indptr.astype(np.int64)
    for array in (untidy.data, untidy.indices, untidy.indptr):
        array.flags.writeable = False
    expected = optimal_model(problems.CSVC(X, y, kernel=kernel)).decision_function(X)
    assert optimal_model(problems.CSVC(untidy, y, kernel=kernel)).decision_function(untidy) == pytest.approx(
        expected
    )
    assert untidy.nnz == 360


def test_large_data_through_cvxpy():
    X, y = blobs()
    optimal_model(problems.CSVC(100 * X, y), "cvxpy")


def test_close_labels_are_two_classes():
    X, y = blobs()
    assert set(optimal_model(problems.CSVC(X, np.where(y > 0, 0.7, 0.2))).predict(X)) == {0.2, 0.7}


@pytest.mark.parametrize("solver", ["ipm", "osqp", "cvxpy"])
def test_a_problem_too_large_for_memory_is_refused_with_a_solver_that_would_do(solver):
    with pytest.raises(UnsupportedError, match=r"needs [\d,.]+ GiB.*These can: .*smo"):
        solve(problems.CSVC(*blobs(1_000_000), kernel=RBF), solver)


INTERRUPTED = """
import signal, sys, numpy as np
from svmopt import kernels, problems, solve
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
rng = np.random.default_rng(0)
for solver in sys.argv[1:]:
    n, kernel = {"smo": (10**5, kernels.RBF()), "gsvm": (3000, kernels.RBF()), "ipm": (3000, kernels.RBF()),
                 "osqp": (1500, kernels.RBF()), "cvxpy": (1000, kernels.RBF())}.get(solver, (10**5, None))
    X, y = rng.normal(size=(n, 30 if kernel is None else 3)), rng.integers(2, size=n)
    solve(problems.CSVC(X[:40], y[:40], kernel=kernel), solver, max_iter=3)
    try:
        print("ready", flush=True)
        while True:
            solve(problems.CSVC(X, y, C=1e3, kernel=kernel), solver, tol=1e-14)
    except KeyboardInterrupt:
        print(solver, flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_reaches_the_caller_from_every_solver():
    command = [sys.executable, "-c", INTERRUPTED, *SOLVERS[1:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            for solver in SOLVERS[1:]:
                assert child.stdout.readline() == "ready\n"
                time.sleep(0.3)
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == f"{solver}\n"
        finally:
            child.kill()
