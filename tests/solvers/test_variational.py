from itertools import pairwise

import numpy as np
import pytest

from svmopt import InputError, solve_variational_inequality


def orthant(x):
    return np.maximum(x, 0)


def complementarity_problem(seed, symmetric):
    """T(x) = Mx + q on the orthant, built around a known solution."""
    random = np.random.default_rng(seed)
    A, B = random.standard_normal((2, 8, 8))
    M = A @ A.T / 8 + np.eye(8) + (0 if symmetric else B - B.T)
    solution = orthant(random.standard_normal(8))
    q = (solution == 0) * random.random(8) - M @ solution
    constants = {"L": np.linalg.norm(M, 2), "alpha": np.linalg.eigvalsh(M + M.T)[0] / 2}
    return lambda x: M @ x + q, solution, constants


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_every_step_contracts_by_theta(seed, gradient, share):
    operator, solution, constants = complementarity_problem(seed, symmetric=gradient)
    L, alpha = constants.values()
    limit = 2 / L if gradient else 2 * alpha / L**2
    rho = share * limit
    result = solve_variational_inequality(
        operator, orthant, np.full(8, 5.0), rho=rho, gradient=gradient, trace=True, **constants
    )
    general = np.sqrt(1 - 2 * rho * alpha + rho**2 * L**2)
    assert result.theta == pytest.approx(max(abs(1 - rho * alpha), abs(1 - rho * L)) if gradient else general)
    assert result.step_range == pytest.approx((0, limit))
    assert result.status == "optimal"
    distances = [np.linalg.norm(x - solution) for x in result.iterates]
    assert len(distances) == result.iterations + 1
    assert all(after <= result.theta * before + 1e-14 for before, after in pairwise(distances))
    assert 0 < result.observed_rate <= result.theta + 1e-8
    assert distances[-1] <= result.error_bound + 1e-14 <= 1e-7


def test_a_scalar_operator_is_solved_by_its_first_step():
    result = solve_variational_inequality(lambda x: 2 * x - 3, orthant, 10.0, L=2, alpha=2, trace=True)
    assert (result.x, result.iterates[1], result.theta) == (1.5, 1.5, 0)


def test_momentum_needs_fewer_steps_and_no_strong_monotonicity():
    scales = np.array([0, 1e-3, 1.0])
    plain, fast = (
        solve_variational_inequality(
            lambda x: scales * (x - 1), orthant, np.zeros(3), L=1, gradient=True, momentum=momentum
        )
        for momentum in (False, True)
    )
    for result in (plain, fast):
        assert result.x == pytest.approx([0, 1, 1], abs=1e-5)
    assert fast.iterations < plain.iterations / 5


def test_the_budget_is_reported():
    operator, _, constants = complementarity_problem(0, symmetric=False)
    result = solve_variational_inequality(operator, orthant, np.ones(8), max_iter=3, **constants)
    assert (result.status, result.iterations) == ("iteration_limit", 3)


def test_functions_that_work_in_place_give_the_same_answer():
    def operator(x):
        x -= [1, -1]
        return x

    start = np.array([3.0, 3.0])
    result = solve_variational_inequality(operator, lambda x: np.maximum(x, 0, out=x), start, L=2, alpha=1)
    assert result.x == pytest.approx([1, 0])
    assert start.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"L": 2, "alpha": 1, "rho": 0.5}, "2·alpha/L² = 0.5"),
        ({"L": 2, "alpha": 1, "rho": 0}, "outside the range"),
        ({"L": 2, "rho": 1, "gradient": True}, "2/L = 1"),
        ({"L": 2, "rho": 0.6, "gradient": True, "momentum": True}, "1/L = 0.5"),
        ({"L": 2}, "strongly monotone"),
        ({"L": 2, "alpha": 1, "momentum": True}, "gradient"),
        ({"L": 1, "alpha": 2}, "between 0 and L"),
        ({"L": np.nan}, "L must be"),
        ({"L": 1, "alpha": 1, "max_iter": 0}, "max_iter"),
        ({"L": 1, "alpha": 1, "tol": -1}, "tol"),
    ],
)
def test_what_the_theory_rules_out_is_refused(keywords, complaint):
    with pytest.raises(InputError, match=complaint):
        solve_variational_inequality(lambda x: x, orthant, [1.0], **keywords)


@pytest.mark.parametrize(
    ("operator", "L", "alpha", "complaint"),
    [
        (lambda x: x[:1], 1, 1, "shape"),
        (lambda x: x * np.nan, 1, 1, "NaN"),
        (lambda x: 10 * x, 1, 1, "does not hold"),
        (lambda x: -x, 1, 0.5, "does not hold"),
        (lambda x: x / 100, 1, 0.9, "does not hold"),
    ],
)
def test_an_operator_that_is_not_as_declared_is_named(operator, L, alpha, complaint):
    with pytest.raises(InputError, match=complaint):
        solve_variational_inequality(operator, lambda x: x, [1.0, 2.0], L=L, alpha=alpha)
