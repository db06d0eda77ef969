"""What gsvm, sgd, cd and cutting_plane do beyond the battery."""

import tracemalloc
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import null_space

from reference import reference_problem
from svmopt import InputError, UnsupportedError, kernels, problems, solve
from svmopt.testing.cases import inseparable, iris, weighted
from svmopt_solvers.forms.solver import Hints
from svmopt_solvers.methods.cd import cd
from svmopt_solvers.methods.cutting_plane import bundle
from svmopt_solvers.methods.gsvm import gsvm, spectrum
from svmopt_solvers.methods.sgd import sgd
from svmopt_solvers.runtime.rows import random_state, shuffle

TOLERANCES = {"gsvm": 1e-5, "sgd": 1e-2, "cd": 1e-7, "cutting_plane": 1e-7}


def blobs(n=60, d=2, shift=1.0, seed=0):
    y = np.arange(n) % 2
    return np.random.default_rng(seed).standard_normal((n, d)) + shift * y[:, None], y


def test_plain_gsvm_contracts_by_the_theta_that_it_reports():
    problem = problems.CSVC(*blobs(20), 10.0, kernel=kernels.RBF(4.0))
    solution = solve(problem, "gsvm", momentum=False, tol=1e-7, trace="steps")
    assert solution.status == "optimal"
    plane = null_space(np.ones((1, 20)))
    values = np.linalg.eigvalsh(plane.T @ problem.form.gram.to_array() @ plane)
    info = solution.trace[-1].info
    assert (info["alpha"], info["L"]) == pytest.approx((values[0], values[-1]))
    assert 0 < info["observed_rate"] <= info["theta"] < 1
    optimum = solve(problem, "gsvm", tol=1e-13).beta
    distances = [np.linalg.norm(traced.point.beta - optimum) for traced in solution.trace]
    assert all(after <= info["theta"] * before + 1e-10 for before, after in pairwise(distances))


def test_momentum_saves_most_of_the_steps():
    plain, fast = (solve(weighted()[0], "gsvm", momentum=momentum) for momentum in (False, True))
    assert plain.status == fast.status == "optimal"
    assert fast.iterations < plain.iterations / 2


@pytest.mark.parametrize("row", [("CSVC", "rbf"), ("NuSVC", "linear"), ("NuSVR", "poly")])
def test_lanczos_bounds_the_spectrum_closely(row):
    form = reference_problem(*row)[0].form
    exact = spectrum.extreme_eigenvalues(form)[1]
    assert exact <= spectrum.largest_eigenvalue(form, spectrum.repeated_product(form.gram)[0]) <= 1.02 * exact


def test_gsvm_needs_no_stored_matrix(monkeypatch):
    monkeypatch.setattr(spectrum, "TUNING", replace(spectrum.TUNING, stored_rows=10))
    assert solve(problems.CSVC(*blobs(), kernel=kernels.RBF(0.5)), "gsvm").status == "optimal"


@pytest.mark.parametrize("momentum", [False, True])
def test_gsvm_proves_infeasibility_and_takes_an_indefinite_kernel(momentum):
    assert solve(inseparable(), "gsvm", momentum=momentum).status == "infeasible"
    solution = solve(problems.CSVC(*blobs(), kernel=kernels.Sigmoid(1.0, 0.5)), "gsvm", momentum=momentum)
    assert solution.status == "not_convex"
    assert solution.certificate.relative_gap <= 1e-5


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("gsvm", {"rho": 10.0}, "outside the range"),
        ("gsvm", {"momentum": "no"}, "True or False"),
        ("sgd", {"batch_size": 0}, "batch_size"),
        ("sgd", {"batch_size": 2.5}, "batch_size"),
        ("sgd", {"preconditioner": "diagnal"}, "diagonal"),
    ],
)
def test_bad_options_are_named(name, options, complaint):
    with pytest.raises(InputError, match=complaint):
        solve(weighted()[0], name, **options)


@pytest.mark.parametrize("name", ["cd", "cutting_plane"])
def test_a_nonlinear_kernel_is_refused(name):
    with pytest.raises(UnsupportedError, match="linear kernel"):
        solve(problems.CSVC(*blobs(), kernel=kernels.RBF(1.0)), name)


@pytest.mark.parametrize("batch_size", [1, 7, 75, 10**6])
@pytest.mark.parametrize("preconditioner", ["diagonal", "none"])
def test_sgd_converges_at_every_batch_size(batch_size, preconditioner):
    solution = solve(weighted()[0], "sgd", tol=1e-2, batch_size=batch_size, preconditioner=preconditioner)
    assert solution.status == "optimal"


def test_a_full_batch_leaves_nothing_to_chance():
    first, second = (solve(weighted()[0], "sgd", batch_size=75, max_iter=5, seed=seed) for seed in (0, 1))
    assert first.model.w == pytest.approx(second.model.w)


@pytest.mark.parametrize("empty_columns", [0, 40])
def test_the_preconditioner_copes_with_a_column_in_other_units(empty_columns):
    X, y = blobs(400, 3)
    X[:, 0] *= 1e4
    problem = problems.CSVC(sparse.hstack([sparse.csr_array(X), sparse.csr_array((400, empty_columns))]), y)
    optimum = solve(problem, "ipm").certificate.primal
    scaled, plain = (
        solve(problem, "sgd", max_iter=50, preconditioner=kind).certificate.primal
        for kind in ("diagonal", "none")
    )
    assert scaled < 1.02 * optimum < plain


@pytest.mark.parametrize("name", TOLERANCES)
def test_the_bias_is_not_penalised(name):
    """Nine rows in ten are negative, so b is far from 0, and a penalty on it would show."""
    X, y = blobs(200, shift=2.0)
    rows = (y == 0) | (np.arange(200) < 20)
    problem = problems.CSVC(X[rows], y[rows], 0.1)
    found = solve(problem, name, tol=min(TOLERANCES[name], 1e-3))
    assert found.status == "optimal"
    assert found.model.b == pytest.approx(solve(problem, "ipm", tol=1e-9).model.b, rel=2e-2)


@pytest.mark.parametrize(
    ("name", "key"), [("gsvm", "theta"), ("sgd", None), ("cd", "multiplier"), ("cutting_plane", "cuts")]
)
def test_a_lesson_gets_every_step(name, key):
    trace = solve(weighted()[0], name, tol=1e-12, max_iter=8, trace="steps").trace
    assert {traced.iterations for traced in trace} >= set(range(1, 9))
    assert key is None or all(key in traced.info for traced in trace)


@pytest.mark.parametrize("name", TOLERANCES)
def test_a_start_at_the_optimum_takes_no_steps(name):
    problem = weighted()[0]
    solution = solve(problem, name, tol=1e-5, start=solve(problem, "ipm", tol=1e-11))
    assert (solution.status, solution.iterations) == ("optimal", 0)


@pytest.mark.parametrize("name", ["sgd", "cd", "cutting_plane"])
def test_wide_sparse_data_are_never_made_dense(name):
    random = np.random.default_rng(0)
    columns = np.sort(random.integers(50_000, size=(3000, 10)))
    X = sparse.csr_array((random.random(30_000), columns.ravel(), np.arange(3001) * 10), shape=(3000, 50_000))
    problem = problems.CSVC(X, random.integers(2, size=3000), 0.1)
    solve(problem, name, max_iter=1)
    tracemalloc.start()
    solution = solve(problem, name, tol=1e-2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status == "optimal"
    assert peak < 8 * 3000 * 50_000 / 10


@pytest.mark.parametrize("method", [cd, sgd, gsvm])
@pytest.mark.parametrize("n", [60, 2500])
def test_every_step_changes_only_the_yields(method, n):
    form = problems.CSVC(*blobs(n, 5), 10.0).form

    def path(every_step, yields):
        iterates = islice(method(form, Hints(every_step=every_step)), yields)
        return [(each.iterations, each.beta.tobytes()) for each in iterates]

    usual = path(False, 8)
    every = path(True, 2 * usual[-1][0] + 8)
    assert set(usual) < set(every)
    assert {count for count, _ in every} >= set(range(usual[-1][0] + 1))


def test_textbook_cd_takes_the_papers_steps():
    X, y = blobs(30, 3)
    form = problems.MulticlassHinge(X, y + (X[:, 1] > 1)).form
    Z, beta = sparse.csr_array(form.gram.factor).toarray(), np.zeros(form.size)
    random = random_state(0)
    for iterate in islice(cd(form, Hints(), textbook=True), 5):
        shuffle(order := np.arange(form.size), random)
        for t in order:
            g = Z[t] @ (Z.T @ beta) + form.p[t]
            beta[t] = np.clip(beta[t] - g / (Z[t] @ Z[t]), form.lower[t], form.upper[t])
        np.testing.assert_allclose(iterate.beta, beta, atol=1e-12)


def test_cd_shrinks():
    problem = problems.CSVC(*blobs(2000, 5))
    solution = solve(problem, "cd", tol=1e-8, trace=True)
    assert solution.status == "optimal"
    assert solution.trace[-1].info["active"] < 100


@pytest.mark.parametrize("seed", range(20))
def test_cd_solves_small_problems_where_shrinking_can_starve_a_group(seed):
    X, y = blobs(20, 300, shift=6.0, seed=seed)
    for problem in (
        problems.HardMarginSVC(X, y),
        problems.HardMarginSVC(X[:2, :1], y[:2]),
        problems.SVDD(X[:, :2] * (X[:, 2:4] > 6), 1e-6),
        problems.NuSVC(X, y, 0.66),
        problems.CSVC(X[1:], y[1:], 1e-8),
    ):
        assert solve(problem, "cd").status == "optimal"


def test_cutting_plane_solves_a_separable_problem_at_large_C():
    assert solve(problems.CSVC(*blobs(20, 300, shift=6.0), 100.0), "cutting_plane").status == "optimal"


def test_a_full_bundle_merges_its_cuts_and_goes_on(monkeypatch):
    monkeypatch.setattr(bundle, "TUNING", type(bundle.TUNING)(bundle_size=(4, 4)))
    X, y = iris()
    solution = solve(problems.CSVC(X[50:], y[50:], 0.1), "cutting_plane", tol=1e-3, trace="steps")
    assert solution.status == "optimal"
    assert max(traced.info["cuts"] for traced in solution.trace) == 4 < solution.iterations


AWKWARD = {
    "column scales": lambda X: X * [1e-6, 1, 1e6],
    "offset": lambda X: X + 1e8,
    "equal rows": lambda X: X[np.arange(len(X)) // 5],
    "empty rows": lambda X: sparse.csr_array(X * (X > 1.5)),
    "all zero": np.zeros_like,
    "read-only": lambda X: np.broadcast_to(X, X.shape),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TOLERANCES)
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_give_true_bounds(name, kind):
    X, y = blobs(40, 3)
    X = AWKWARD[kind](X)
    for problem in (
        problems.CSVC(X, y, 1e-8),
        problems.CSVC(X, y, 1e8),
        problems.NuSVR(X, y),
        problems.SVDD(X),
    ):
        found, other = solve(problem, name, max_iter=300).certificate, solve(problem, "ipm").certificate
        slack = found.allowance + other.allowance + 1e-9 * abs(other.primal)
        assert np.isfinite([found.primal, found.dual]).all()
        assert found.dual <= other.primal + slack
        assert other.dual <= found.primal + slack


def test_gsvm_takes_no_step_once_the_time_is_up():
    X = np.random.default_rng(0).normal(size=(50, 3))
    solution = solve(problems.CSVC(X, X[:, 0] > 0), "gsvm", time_limit=1e-9)
    assert (solution.status, solution.iterations) == ("time_limit", 0)
