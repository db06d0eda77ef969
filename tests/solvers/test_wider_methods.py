"""`ipm`, `smo`, `gsvm`, `sgd` and `cutting_plane` with a diagonal, open bounds and ungrouped variables."""

import numpy as np
import pytest

from svmopt import UnsupportedError, kernels, problems, solve
from svmopt.testing import WIDER_ROWS, wider_problem
from svmopt_solvers.forms.solver import Hints
from svmopt_solvers.linalg import cholesky, partial_cholesky
from svmopt_solvers.methods.gsvm import gsvm
from svmopt_solvers.methods.ipm import proof_of_no_optimum, screening
from svmopt_solvers.methods.ipm.cost import choose_path

TOLERANCES = {"ipm": 1e-7, "smo": 1e-5, "gsvm": 1e-5, "cutting_plane": 1e-5, "sgd": 1e-2}
RBF = kernels.RBF(0.3)


def noisy_plane(n=60, d=4, noise=0.3):
    """Return rows, and targets within `noise` of a plane whose slopes are all positive."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, X @ np.linspace(0.3, 1, d) + rng.uniform(-noise, noise, n)


def applies(name, row):
    return not ((name == "cutting_plane" and "rbf" in row) or (name == "sgd" and "nonnegative" in row))


@pytest.mark.parametrize(
    ("name", "row"), [(name, row) for name in TOLERANCES for row in WIDER_ROWS if applies(name, row)]
)
def test_reference_optima(name, row):
    problem, optimum = wider_problem(row)
    solution = solve(problem, name, tol=TOLERANCES[name], finish=False)
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, rel=1.1 * TOLERANCES[name] + 2e-8)


@pytest.mark.parametrize("row", WIDER_ROWS)
def test_the_other_path_of_ipm_agrees(row):
    problem, optimum = wider_problem(row)
    path = "dense" if choose_path(problem.form) == "low_rank" else "low_rank"
    assert solve(problem, "ipm", tol=1e-7, path=path).certificate.primal == pytest.approx(optimum, rel=2e-7)


INFEASIBLE = {
    "narrow tube": lambda X, y: problems.EpsilonSVR(X, y, np.inf, 0.1),
    "opposite bounds": lambda X, y: problems.HuberSVR(
        X, y, constraints=([[1, 1, 0, 0], [-1, -1, 0, 0]], [1, 0])
    ),
    "margin against signs": lambda X, y: problems.CSVC(
        X, X.sum(axis=1) > 0, np.inf, constraints=(-np.eye(4), np.zeros(4))
    ),
}


@pytest.mark.parametrize("name", ["ipm", "smo", "cutting_plane"])
@pytest.mark.parametrize("case", INFEASIBLE)
def test_constraints_that_cannot_be_met_are_proven_so(case, name):
    solution = solve(INFEASIBLE[case](*noisy_plane()), name)
    assert solution.status == "infeasible"
    assert solution.iterations < 200_000


@pytest.mark.parametrize(
    "kernel", [kernels.Linear(), kernels.Polynomial(2, 1.0, 1.0)], ids=["linear", "poly"]
)
@pytest.mark.parametrize(("epsilon", "has_proof"), [(0.1, True), (0.3, False)])
def test_the_least_distance_problem_finds_a_proof_only_where_there_is_one(epsilon, has_proof, kernel):
    problem = problems.EpsilonSVR(*noisy_plane(), np.inf, epsilon, kernel=kernel)
    assert (proof_of_no_optimum(problem.form, Hints()) is not None) == has_proof


@pytest.mark.parametrize("name", ["ipm", "smo", "gsvm", "cutting_plane"])
def test_a_hard_tube_and_an_equality_are_met(name):
    X, y = noisy_plane()
    tube = solve(problems.EpsilonSVR(X, y, np.inf, 0.35), name)
    assert np.abs(tube.model.predict(X) - y).max() == pytest.approx(0.35, rel=1e-4)
    A = np.array([[1.0, 1, 0, 0], [-1, -1, 0, 0]])
    equality = solve(problems.CSVC(X, y > 0, constraints=(A, [0.1, -0.1])), name)
    assert tube.status == equality.status == "optimal"
    assert A[0] @ equality.model.w == pytest.approx(0.1)


def test_sgd_refuses_constraints():
    with pytest.raises(UnsupportedError, match="no finite loss"):
        solve(wider_problem("CSVC-linear-nonnegative")[0], "sgd")


def test_a_long_row_does_not_make_sgd_overshoot():
    X, y = noisy_plane(300)
    X[0] *= 30
    assert solve(problems.LeastSquaresSVR(X, y), "sgd", tol=1e-2).status == "optimal"


def test_a_diagonal_makes_gsvm_contract_and_a_tiny_weight_does_not_shorten_its_step():
    X, y = noisy_plane()
    even, uneven = (
        next(gsvm(problems.LeastSquaresSVR(X, y, sample_weight=s).form, Hints(), momentum=False)).info
        for s in (None, np.r_[1e-9, np.ones(59)])
    )
    assert even["alpha"] == pytest.approx(0.5)
    assert even["observed_rate"] <= even["theta"] < 1
    assert uneven["L"] == pytest.approx(even["L"])


@pytest.mark.parametrize("kind", [problems.LeastSquaresSVR, problems.HuberSVR, problems.SquaredHingeSVC])
def test_smo_takes_a_few_steps_for_each_free_variable(kind):
    X, y = noisy_plane(5000, noise=2)
    solution = solve(kind(X, y > 0 if kind is problems.SquaredHingeSVC else y, kernel=RBF), "smo")
    assert solution.status == "optimal"
    assert solution.iterations < 5 * 5000


@pytest.mark.parametrize(
    "build",
    [
        lambda X, y: problems.RankSVM(X, y.round(), groups=np.arange(len(y)) // 10, kernel=RBF),
        lambda X, y: problems.HuberSVR(X, y, l1=20, constraints=(-np.eye(4), np.full(4, -0.6))),
    ],
    ids=["pairs", "further variables"],
)
def test_smo_in_small_blocks_agrees_with_ipm(build):
    problem = build(*noisy_plane(200))
    blocks, exact = (
        solve(problem, "smo", tol=1e-7, block_size=64, newton=True),
        solve(problem, "ipm", tol=1e-9),
    )
    assert blocks.status == "optimal"
    assert blocks.certificate.primal == pytest.approx(exact.certificate.primal, rel=2e-7)


def test_least_squares_needs_one_factorisation(monkeypatch):
    sizes = []

    def counted(build, shift):
        sizes.append(len(build()))
        return cholesky.Cholesky(build, shift)

    monkeypatch.setattr(partial_cholesky, "Cholesky", counted)
    assert solve(problems.LeastSquaresSVR(*noisy_plane(400), 0.01, kernel=RBF), "ipm").status == "optimal"
    assert sizes == [400]


@pytest.mark.parametrize(
    "build",
    [
        lambda X, y: problems.QuantileSVR(X, y, tau=0.8, l1=3000, sample_weight=1 + np.arange(len(y)) % 3),
        lambda X, y: problems.CSVC(X, y > 0, bias=False, constraints=(-np.eye(4), np.full(4, -0.6))),
        lambda X, y: problems.RankSVM(X[:7000], y[:7000], groups=np.arange(7000) // 10),
    ],
    ids=["two-sided box", "constraints", "pairs"],
)
def test_screening_finds_the_whole_problems_optimum(build, monkeypatch):
    problem = build(*noisy_plane(30_000, noise=2))
    sizes, system = [], screening.LowRankSystem
    monkeypatch.setattr(screening, "LowRankSystem", lambda form: sizes.append(form.size) or system(form))
    iterates = screening.solve_screened(problem.form, Hints(tol=1e-8))
    assert any(each.estimate is None and problem.certify(each).error < 1e-8 for each in iterates)
    assert max(sizes) < problem.form.size / 2
