import csv

import numpy as np
import pytest
from scipy import sparse

from awkward.programs import trial
from svmopt import solve
from svmopt.kernels import RBF
from svmopt.problems import CSVC, QP
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.runtime.errors import InputError, NoModelError, UnsupportedError

inf = np.inf


def planted(kind, seed):
    """Return a badly scaled, degenerate QP of a known kind, and its objective at a planted point."""
    random = np.random.default_rng(seed)
    n, m = 12, 5
    F, A, x = random.normal(size=(seed % 3 * 6, n)), random.normal(size=(m, n)), random.normal(size=n)
    A[-1] = A[0] + A[1]
    lower, upper = x - random.choice([0, 1, inf], n), x + random.choice([0, 1, inf, inf], n)
    if kind == "unbounded":
        ray = np.r_[1, random.normal(size=n - 1)]
        lower[ray < 0], upper[ray > 0] = -inf, inf
        F[:, 0] -= F @ ray
        A[:, 0] -= A @ ray
    P, b = F.T @ F, A @ x
    q = -P @ x - A.T @ random.normal(size=m) + random.random(n) * ((lower == x) * 1.0 - (upper == x))
    if kind == "unbounded":
        q[0] -= q @ ray + 1
    if kind == "infeasible":
        b[-1] += 0.1
    columns, rows = 10 ** random.uniform(-3, 3, n), 10 ** random.uniform(-3, 3, m)
    stored = sparse.csr_array if seed % 2 else np.asarray
    matrices = stored(P * columns * columns[:, None]), stored(A * columns * rows[:, None])
    problem = QP(matrices[0], q * columns, matrices[1], b * rows, lower / columns, upper / columns)
    return problem, x @ P @ x / 2 + q @ x


def test_published_optima(shared_data):
    with (shared_data / "qp" / "optima.csv").open() as file:
        optima = {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}
    assert len(optima) == 24
    for name, optimum in optima.items():
        solution = solve(QP.read(shared_data / "qp" / f"{name}.npz"), "ipm")
        assert solution.status == "optimal", name
        assert solution.certificate.primal == pytest.approx(optimum, rel=1e-6, abs=1e-6), name


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", ["optimal", "infeasible", "unbounded"])
def test_planted_problems(kind, seed):
    problem, value = planted(kind, seed)
    solution = solve(problem, "ipm", tol=1e-8)
    assert solution.status == kind
    if kind == "optimal":
        assert solution.certificate.primal == pytest.approx(value, rel=1e-7)


@pytest.mark.parametrize("solver", ["auto", "osqp", "cvxpy", "piqp", "cvxopt"])
def test_every_solver_of_general_qps(solver):
    if solver in ("piqp", "cvxopt"):
        pytest.importorskip(solver)
    solution = solve(QP(2 * np.eye(3), [-2, -5, 1], [1, 1, 1], 2, 0, [inf, 1.5, None]), solver, tol=1e-7)
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.x, [0.5, 1.5, 0], atol=1e-5)
    np.testing.assert_allclose(solve(QP([[2.0]], [-4.0]), solver).x, [2.0], atol=1e-4)
    assert solve(QP(np.eye(2), [0, 0], [1, 1], 3, 0, 1), solver).status == "infeasible"
    assert solve(QP(np.diag([1, 0]), [0, -1], lower=0), solver).status == "unbounded"


def test_a_dense_dual_as_a_general_qp_has_the_standard_forms_optimum():
    X = np.random.default_rng(0).normal(size=(300, 4))
    svm = CSVC(X, X[:, 0] * X[:, 1] > 0, 10, kernel=RBF(0.2))
    form = svm.form
    qp = QP(form.gram.to_array(), form.p, np.ones(300), 0, form.lower, form.upper)
    solution = solve(qp, "ipm", tol=1e-9)
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.x, solve(svm, "ipm", tol=1e-9).beta, atol=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-5, 1e-10])
def test_a_variable_in_small_units_cannot_hide_its_slope(unit):
    problem = QP(np.diag([1.0, 0]), [-1, -unit], lower=0)
    assert problem.certify(Iterate(np.array([1.0, 0]))).error > 0.1
    assert solve(problem, "cvxpy").status == "unbounded"


def test_a_problem_with_no_feasible_point_is_not_unbounded():
    solution = solve(QP(None, [0, -1], [1, 0], -1, lower=0), "ipm")
    assert solution.status == "infeasible"
    with pytest.raises(NoModelError, match="no x"):
        _ = solution.model


@pytest.mark.parametrize(
    ("problem", "x"),
    [
        (QP(np.eye(2), [0, 0], lower=0), [0, 0]),
        (QP(np.eye(2), [1, 1], [1, 1], 3, [1, 2], [1, 2]), [1, 2]),
        (QP(None, [1, 2], [1, 1], 1, lower=0), [1, 0]),
        (QP(np.eye(2), [-1, 1], lower=-1e20, upper=1e20), [1, -1]),
        (QP(np.diag([1, 1e-12]), [0, -1]), [0, 1e12]),
        (QP(None, [1.0], lower=-1e9), [-1e9]),
    ],
    ids=["all zero", "all fixed", "linear", "huge bounds", "nearly flat", "far away"],
)
def test_edge_cases(problem, x):
    solution = solve(problem, "ipm")
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.x, x, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "P", [[[1, 0], [0, -1e-9]], [[1, 2], [2, 1]], [[0, 1], [1, 1]], [[1e8, 1], [1, 9e-9]]]
)
def test_an_indefinite_P_is_not_convex(P, stored):
    assert (
        solve(QP(stored(np.array(P, dtype=float)), [0, 0], lower=0, upper=1), "osqp").status == "not_convex"
    )


def test_crossed_bounds_are_infeasible():
    assert solve(QP(np.eye(2), [0, 0], lower=[0, 2], upper=1)).status == "infeasible"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 1], [0, 1]], [0, 0]), "both triangles"),
        ((np.eye(3), [0, 0]), "2 × 2"),
        ((np.eye(2), [0, np.nan]), "q contains NaN"),
        ((np.eye(2), [0, 0], [[1, 1]]), "together"),
        ((np.eye(2), [0, 0], [[1, 1, 1]], [1]), "2 columns"),
        ((np.eye(2), [0, 0], None, None, [0, np.nan]), "lower contains NaN"),
        ((np.eye(2), [0, 0], None, None, inf), "lower contains infinity"),
        ((None, []), "empty"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        QP(*arguments)


def test_a_solver_of_standard_forms_refuses_and_names_others():
    with pytest.raises(UnsupportedError, match="ipm"):
        solve(QP(np.eye(2), [0, 0]), "smo")


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_the_certificate_rejects_wrong_points_and_rays_in_any_units(unit):
    problem = QP(unit * np.eye(2), unit * np.array([-1.0, 1.0]), [1, 1], 1, lower=0)
    right, zero = np.array([1.0, 0.0]), np.zeros(1)
    assert problem.certify(Iterate(right, multipliers=zero)).error < 1e-15
    for x in ([0.9, 0.1], [1.01, 0.0], [1.5, -0.5], [0.0, 0.0]):
        assert problem.certify(Iterate(np.array(x), multipliers=zero, claim=True)).error > 1e-3
    for sign in (1.0, -1.0):
        lie = Iterate(right, ray=sign * np.array([1.0, -1.0]), dual_ray=np.array([sign]))
        assert problem.certify(lie).verdict is None


@pytest.mark.parametrize("first", range(100, 220, 40))
def test_no_solver_makes_a_false_claim_on_random_programs(first):
    assert {seed: faults for seed in range(first, first + 40) if (faults := trial(seed))} == {}


@pytest.mark.parametrize("seed", [12310, 21365, 23839, 24982])
def test_rounding_in_the_proofs_themselves_makes_no_false_claim(seed):
    assert trial(seed) == []


@pytest.mark.parametrize(("slope", "width"), [(1e-6, 1e9), (1e-9, 1e9), (1e-12, 1e9), (1e-7, 1e6)])
def test_costs_that_nearly_cancel_are_followed_across_the_box(slope, width):
    problem = QP(None, [1, -1 - slope], [1, -1], 1, lower=0, upper=width)
    optimum = 1 + (1 + problem.form.q[1]) * (width - 1)
    near_corner = problem.certify(Iterate(np.array([1.0, 0]), multipliers=np.array([-1 - slope / 2])))
    assert near_corner.certificate.dual == pytest.approx(optimum, abs=1e-6)
    solution = solve(problem)
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize("solver", ["auto", "cvxpy", "osqp"])
@pytest.mark.parametrize("slope", [1e-6, 1e-9, 1e-12])
def test_a_nearly_bounded_program_is_not_optimal(slope, solver):
    solution = solve(QP(None, [1, -1 - slope], [1, -1], 1, lower=0), solver, max_iter=1000)
    assert solution.certificate.dual == -inf
    assert solution.status == "unbounded" or (solver != "auto" and "no lower bound" in solution.message)


def test_a_bound_follows_from_curvature_or_from_the_equations_at_any_point():
    random = np.random.default_rng(0)
    F, q = random.normal(size=(8, 6)), random.normal(size=6)
    for problem in [
        QP(F.T @ F, q),
        QP(F.T @ F, q, lower=0),
        QP(np.diag(np.arange(1.0, 7)), q, F[:2], [1, 2]),
        QP(None, q, np.ones(6), 1, lower=0),
    ]:
        optimum = solve(problem).certificate.primal
        for x in random.normal(size=(5, 6)):
            certificate = problem.certify(Iterate(x)).certificate
            assert -inf < certificate.dual <= optimum + 1e-12 <= certificate.primal + 2e-12


@pytest.mark.parametrize("solver", ["auto", "osqp", "cvxpy"])
def test_an_optimum_of_zero_is_certified(solver):
    random = np.random.default_rng(0)
    A, F, x, q = (
        random.normal(size=(8, 20)),
        random.normal(size=(5, 20)),
        random.random(20),
        random.random(20),
    )
    x[:5] = 0
    for problem in (
        QP(F.T @ F, 0 * q, A, A @ x),
        QP(None, q * (x == 0), A, A @ x, 0),
        QP(np.eye(20), q, lower=0),
    ):
        solution = solve(problem, solver)
        assert (solution.status, solution.certificate.primal) == ("optimal", pytest.approx(0, abs=1e-8))


def test_a_wide_box_alone_does_not_make_a_gap_look_small():
    problem = QP(None, [1, -1 - 1e-9], [1, -1], 0, lower=0, upper=1e9)
    assert problem.certify(Iterate(np.zeros(2), multipliers=np.array([-1.0]))).error > 0.1
    assert solve(problem).certificate.primal == pytest.approx(-1, rel=1e-5)


def convex_fit(n):
    """Fit a convex sequence to a concave curve c. Return the QP, c, and the optimum, which is a line's."""
    t, zero = np.linspace(0, 1, n), np.zeros(n - 2)
    c = np.log(2 + t)
    line = np.polyval(np.polyfit(t, c, 1), t)
    differences = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(n - 2, n))
    P, A = sparse.diags_array(np.r_[np.ones(n), zero]), sparse.hstack([differences, -sparse.eye_array(n - 2)])
    return QP(P, np.r_[-c, zero], A, zero, np.r_[np.full(n, -inf), zero]), c, line @ line / 2 - c @ line


def test_a_tiny_infeasibility_cannot_buy_a_low_objective():
    problem, curve, optimum = convex_fit(4000)
    certificate = problem.certify(Iterate(np.r_[curve, np.zeros(3998)])).certificate
    assert certificate.primal_feasibility < 1e-8
    assert certificate.dual < optimum - 0.01
    assert certificate.primal >= optimum - certificate.allowance
    solution = solve(problem)
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, rel=1e-9)


def test_rounding_is_blamed_only_when_it_is_the_cause():
    problem = QP([[2, 1], [1, 3]], [0.1, -0.7], [0.3, 0.9], 0.2)
    assert "float64's rounding" in solve(problem, tol=1e-30).message
    early = solve(QP(np.eye(2), [1, 1], [1, 1], 3, 0, 1), "ipm", max_iter=2)
    assert "float64's rounding" not in early.message
    assert "no x was found" in early.message


@pytest.mark.parametrize(("name", "optimum"), [("QFORPLAN", 7.4566315e9), ("YAO", 1.9770426e2)])
def test_published_optima_with_huge_multipliers(shared_data, name, optimum):
    solution = solve(QP.read(shared_data / "qp_sparse" / f"{name}.mat"))
    assert solution.status == "optimal"
    assert solution.certificate.primal == pytest.approx(optimum, rel=1e-6)
