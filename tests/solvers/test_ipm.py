import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from reference import ROWS, reference_problem
from svmopt import kernels, problems, solve
from svmopt_solvers.linalg import cholesky, partial_cholesky
from svmopt_solvers.methods.ipm import ipm, screening
from svmopt_solvers.methods.ipm.cost import choose_path, needed_bytes
from svmopt_solvers.polish import free_set
from svmopt_solvers.runtime.errors import UnsupportedError


def blobs(n=120, d=2, distance=1.0, seed=0):
    y = np.resize([1, -1], n)
    return np.random.default_rng(seed).normal(size=(n, d)) + distance * y[:, None] / np.sqrt(d), y


def optimal(problem, tol=1e-7, **options):
    solution = solve(problem, "ipm", tol=tol, **options)
    assert solution.status == "optimal", solution.message
    return solution


@pytest.mark.parametrize(("name", "kernel"), ROWS)
def test_reference_optima_with_exact_zeros(name, kernel):
    problem, optimum = reference_problem(name, kernel)
    solution = optimal(problem)
    slack = 3e-8 * abs(optimum)
    assert solution.certificate.dual - slack <= optimum <= solution.certificate.primal + slack
    assert solution.iterations <= 25
    g = solution.point.gradient + problem.form.spread(solution.point.multipliers)
    assert np.all(solution.beta[g > 1e-4] == problem.form.lower[g > 1e-4])
    assert np.all(solution.beta[g < -1e-4] == problem.form.upper[g < -1e-4])


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.5)])
@pytest.mark.parametrize(
    "build",
    [
        lambda X, y, **k: problems.MulticlassHinge(X, np.arange(len(y)) % 3, **k),
        problems.CSVC,
        lambda X, y, **k: problems.NuSVR(X, X[:, 0] ** 2, **k),
    ],
    ids=["no group", "one group", "two groups"],
)
def test_both_paths_give_one_model(build, kernel):
    X, y = blobs()
    dense, low_rank = (optimal(build(X, y, kernel=kernel), 1e-9, path=path) for path in ("dense", "low_rank"))
    np.testing.assert_allclose(
        dense.model.decision_function(X), low_rank.model.decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.5)])
@pytest.mark.parametrize("C", [1e-5, 1e-2, 1e2, 1e5, 1e8])
@pytest.mark.parametrize("distance", [1.0, 6.0], ids=["overlapping", "separable"])
def test_any_C(distance, C, kernel):
    optimal(problems.CSVC(*blobs(distance=distance), C, kernel=kernel), tol=1e-5)


@pytest.mark.parametrize(("n", "d"), [(120, 2), (200, 13), (20, 80), (40, 600)])
@pytest.mark.parametrize("C", [1e-3, 1.0, 1e6, np.inf])
def test_columns_from_a_millionth_to_a_million(n, d, C):
    X, y = blobs(n, d, distance=1.0 if np.inf > C else 8.0)
    optimal(problems.CSVC(X * np.logspace(-6, 6, d), y, C), tol=1e-6)


def test_wide_sparse_data_keep_a_dominant_column_apart():
    random = np.random.default_rng(0)
    X = sparse.hstack(
        [1e6 * random.normal(size=(60, 1)), sparse.random_array((60, 9000), density=0.01, rng=0)]
    )
    problem = problems.CSVC(X, np.resize([1, -1], 60))
    assert choose_path(problem.form) == "dense"
    optimal(problem, tol=1e-9)


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.5)])
def test_degenerate_problems(kernel):
    X, y = blobs(60)
    y[:20] = 1
    cases = [
        problems.NuSVC(X, y, 2 * np.mean(y < 0), kernel=kernel),
        problems.OneClass(X + 3, 1.0, kernel=kernel),
        problems.CSVC(np.repeat(X[:4], 15, axis=0), y, 100, kernel=kernel),
        problems.SVDD(np.ones((9, 2)), kernel=kernel),
        problems.CSVC(X[:2], [0, 1], kernel=kernel),
        problems.EpsilonSVR(X[:10], X[:10, 0] ** 2, 1e4, 0.0, kernel=kernel),
    ]
    for problem in cases:
        optimal(problem)
    assert not optimal(problems.EpsilonSVR(X, y, epsilon=5, kernel=kernel)).beta.any()


@pytest.mark.parametrize("scales", [1, (1e-6, 1e6)])
@pytest.mark.parametrize("path", ["dense", "low_rank"])
def test_overlapping_classes_have_no_hard_margin(path, scales):
    X, y = blobs()
    assert solve(problems.HardMarginSVC(X * scales, y), "ipm", path=path).status == "infeasible"


def test_empty_rows_of_both_classes_have_no_hard_margin():
    X, y = blobs(distance=8.0)
    X[:2] = 0
    assert solve(problems.HardMarginSVC(sparse.csr_array(X), y), "ipm").status == "infeasible"


def test_a_loose_tolerance_still_gives_few_support_vectors():
    problem = problems.CSVC(*blobs(4000, 40, distance=2.0))
    loose, exact = optimal(problem, tol=1e-3), optimal(problem, tol=1e-11)
    assert len(loose.model.support) < 1.5 * len(exact.model.support) < 1000


def test_the_dense_path_factors_less_than_a_full_matrix_a_step(monkeypatch):
    work = []

    def counted(build, shift):
        work.append(len(build()) ** 3 * build().itemsize / 8)
        return cholesky.Cholesky(build, shift)

    monkeypatch.setattr(partial_cholesky, "Cholesky", counted)
    optimal(problems.CSVC(*blobs(1000, 5), 10, kernel=kernels.RBF(0.1)), tol=1e-8)
    assert 0 < np.mean(work) < 0.3 * 1000**3


@pytest.mark.parametrize(
    "build",
    [
        problems.CSVC,
        lambda X, y: problems.NuSVC(sparse.csr_array(X * (abs(X) > 1.5)), y, 0.9),
        lambda X, y: problems.EpsilonSVR(X[:15000, 1:], X[:15000, 0]),
    ],
)
def test_screening_finds_the_whole_problems_optimum(build, monkeypatch):
    problem = build(*blobs(30_000, 4))
    sizes, system = [], screening.LowRankSystem
    monkeypatch.setattr(screening, "LowRankSystem", lambda form: sizes.append(form.size) or system(form))
    optimal(problem, tol=1e-9)
    assert sizes[0] < problem.form.size / 10
    if not sparse.issparse(problem.X):
        assert max(sizes) < problem.form.size / 2


def test_a_factorisation_in_panels_solves_the_system(monkeypatch):
    monkeypatch.setattr(cholesky, "_FLOPS_PER_CALL", 1e4)
    Z = np.random.default_rng(0).normal(size=(100, 200))
    M, b = Z @ Z.T, Z[:, 0].copy()
    factor = cholesky.Cholesky(np.triu(M).copy)
    np.testing.assert_allclose(M @ factor.solve(b), b, atol=1e-10)
    np.testing.assert_allclose(M @ factor.solve(Z), Z, atol=1e-10)
    np.testing.assert_allclose(M @ factor.inverse(), np.eye(100), atol=1e-10)


def test_a_singular_matrix_is_shifted_and_an_indefinite_one_is_refused():
    Z = np.random.default_rng(0).normal(size=(40, 3))
    assert 0 < cholesky.Cholesky((Z @ Z.T).copy).shift < 1e-12
    with pytest.raises(FloatingPointError):
        cholesky.Cholesky(np.array([[1.0, 100], [100, 1]]).copy)


def test_a_dense_problem_beyond_memory_is_refused_but_its_low_rank_path_is_not():
    problem = problems.CSVC(*blobs(400_000, 1), kernel=kernels.Polynomial(2, 1.0, 1.0))
    with pytest.raises(UnsupportedError, match=r"GiB.*smo"):
        solve(problem, "ipm")
    assert ipm.mismatch(problem.form, problem, {"path": "low_rank"}) is None


def test_steps_are_traced_with_a_falling_mu():
    trace = optimal(problems.CSVC(*blobs()), trace="steps").trace
    mu = [point.info["mu"] for point in trace]
    assert trace[0].iterations == 0
    assert mu[-1] < 1e-5 * mu[0]


def test_the_polish_is_a_labelled_iterate_of_its_own_and_the_textbook_has_none():
    problem = problems.CSVC(*blobs())
    *interior, last = optimal(problem, trace="steps").trace
    assert last.info["polished"]
    assert interior[-1].iterations == last.iterations
    textbook = optimal(problem, trace="steps", textbook=True).trace
    assert not any("polished" in step.info for step in textbook + tuple(interior))
    assert [step.certificate for step in textbook[:5]] == [step.certificate for step in interior[:5]]
    end = textbook[-1]
    assert end.certificate.primal - end.certificate.dual > end.info["mu"] * problem.form.size / 10


def dense_program():
    random = np.random.default_rng(0)
    F, A = random.normal(size=(2, 200, 400))
    return problems.QP(F.T @ F, random.random(400), A, A @ random.random(400), lower=0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: problems.CSVC(*blobs(700, 6), 1e3, kernel=kernels.RBF(0.2)),
        lambda: problems.CSVC(*blobs(400, 2000)),
        lambda: problems.CSVC(*blobs(1500, 280)),
        lambda: problems.CSVC(*blobs(40_000, 3)),
        lambda: problems.OneClass(blobs(10_000, 30)[0]),
        lambda: problems.HardMarginSVC(*blobs(5000, 60)),
        dense_program,
    ],
    ids=["kernel", "wide", "many features", "screened", "all free", "infeasible", "general"],
)
def test_the_declared_memory_suffices_if_the_polish_finds_none_to_spare(build, monkeypatch):
    monkeypatch.setattr(free_set, "memory_shortage", lambda size: "none is free")
    solve(build(), "ipm")  # Compiling takes memory of its own.
    problem = build()
    declared = needed_bytes(problem.form)
    tracemalloc.start()
    try:
        assert solve(problem, "ipm").status in ("optimal", "infeasible")
        assert declared / 5 < tracemalloc.get_traced_memory()[1] < declared
    finally:
        tracemalloc.stop()
