"""Sparse general QPs, and the factorisation behind them."""

import numpy as np
import pytest
import qdldl
from scipy import sparse

from svmopt import solve
from svmopt.problems import QP
from svmopt_solvers.linalg import quasi_definite
from svmopt_solvers.linalg.kkt import KKTSystem, is_sparse

inf = np.inf


def banded(random, rows, columns):
    row = np.repeat(np.arange(rows), 4)
    column = (row * columns // rows + random.integers(0, 30, len(row))) % columns
    return sparse.csr_array((random.normal(size=len(row)), (row, column)), shape=(rows, columns))


def planted(seed, n=400):
    """Return a degenerate, badly scaled QP or LP with dependent rows and a dense one, and its optimum."""
    random = np.random.default_rng(seed)
    A, G, F = (banded(random, rows, n) for rows in (n // 2, n // 3, n // 4))
    A, P = sparse.vstack([A, A[:9] + A[1:10], np.ones((1, n))], format="csr"), seed % 2 * F.T @ F
    x, is_active = random.normal(size=n), random.random(n // 3) < 0.4
    lower, upper = x - random.choice([0, 0, 1, inf], n), x + random.choice([1, 10, inf], n)
    s, pressing = (mask * random.choice([0, 0.5, 2], len(mask)) for mask in (lower == x, is_active))
    q = s - P @ x - A.T @ random.normal(size=A.shape[0]) - G.T @ pressing
    units = 10 ** random.uniform(-2, 2, n)
    rows = {"A": A * units, "b": A @ x, "G": G * units, "h": G @ x + ~is_active}
    problem = QP(P * units * units[:, None], q * units, lower=lower / units, upper=upper / units, **rows)
    return problem, x @ (P @ x / 2 + q)


@pytest.mark.parametrize("seed", range(6))
def test_planted_optima(seed):
    problem, optimum = planted(seed)
    assert is_sparse(problem.form.P, problem.form.A)
    solution = solve(problem, "ipm", tol=1e-8)
    assert (solution.status, solution.certificate.primal) == ("optimal", pytest.approx(optimum, rel=1e-8))


def test_a_dense_row_causes_no_fill_and_the_order_is_found_once(monkeypatch):
    made, n = [], 3000
    problem = QP(sparse.eye_array(n), -np.linspace(-1, 1, n), np.ones(n), 1, lower=0)
    real = qdldl.Solver
    monkeypatch.setattr(qdldl, "Solver", lambda *a, **k: made.append(real(*a, **k)) or made[-1])
    monkeypatch.setattr(quasi_definite, "splu", None)
    solution = solve(problem, "ipm")
    assert solution.status == "optimal"
    assert len(made) <= 4 < solution.iterations  # Convexity, the path, and the certificate's two bounds.
    assert max(each.factors()[0].nnz for each in made) <= n


@pytest.mark.parametrize("least", [1e-2, 1e-11, 1e-16])
def test_an_exact_solve_survives_tiny_pivots(least):
    random, n = np.random.default_rng(0), 400
    A = banded(random, n // 2, n)
    system, x, y = KKTSystem(sparse.csr_array((n, n)), A), random.normal(size=n), random.normal(size=n // 2)
    for D in (np.ones(n), np.where(random.random(n) < 0.4, least, 1.0)):
        top, bottom = D * x + A.T @ y, A @ x - least * y
        system.factor(D, least)
        dx, dy = system.solve(top, bottom)
        np.testing.assert_allclose(
            np.r_[D * dx + A.T @ dy, A @ dx - least * dy], np.r_[top, bottom], atol=1e-8
        )


def test_a_jammed_start_is_given_up_early():
    n = 3000
    curve = np.sin(np.linspace(0, 3, n))
    second_differences = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(n - 2, n))
    solution = solve(QP(sparse.eye_array(n), -curve, G=-second_differences, h=np.zeros(n - 2)), "ipm")
    line = np.polyval(np.polyfit(np.arange(n), curve, 1), np.arange(n))
    np.testing.assert_allclose(solution.x, line, atol=1e-6)
    assert solution.status == "optimal"
    assert solution.iterations < 35


def test_many_dense_inequalities_in_few_variables_count_as_sparse():
    form = QP(np.eye(100), np.ones(100), G=np.ones((500, 100)), h=np.ones(500)).form
    assert is_sparse(form.P, form.A)
    assert not is_sparse(np.ones((300, 300)), np.ones((100, 300)))


def test_the_public_sparse_problems(shared_data):
    paths = sorted((shared_data / "qp_sparse").glob("*.mat"))
    assert [solve(QP.read(path), "ipm").status for path in paths] == ["optimal"] * 14
