import numpy as np
import pytest

import svmopt
from reference import reference_problem
from svmopt import InputError, Iterate, problems, solve, steps
from svmopt.solving import find_solver
from svmopt_solvers.runtime.machine import core_count, thread_count


@pytest.fixture(scope="module")
def problem():
    return reference_problem("CSVC", "rbf")[0]


@pytest.mark.parametrize("solver", ["auto", "smo", "ipm", "gsvm", "osqp"])
def test_the_last_step_is_what_solve_returns(problem, solver):
    *earlier, last = steps(problem, solver)
    solution = solve(problem, solver)
    assert last.certificate == solution.certificate and np.array_equal(last.beta, solution.beta)
    assert last.model.b == solution.model.b
    assert all(step.certificate.dual <= solution.certificate.primal + 1e-9 for step in earlier)


def test_the_solver_advances_only_on_demand_and_is_closed(problem):
    events = []

    def counting(form, hints):
        try:
            while True:
                events.append("step")
                yield Iterate(np.zeros(form.size))
        finally:
            events.append("closed")

    run = steps(problem, counting, n_jobs=core_count() + 1)
    assert events == []
    assert [next(run).iterations, next(run).iterations] == [1, 2]
    assert thread_count() == core_count()
    run.close()
    assert events == ["step", "step", "closed"]


def test_every_step_of_the_textbook_method(problem):
    run = steps(problem, "smo", every_step=True, textbook=True, max_iter=6)
    taken = [step for step in run if step.iterations]
    assert [step.iterations for step in taken[:6]] == [1, 2, 3, 4, 5, 6]
    assert np.count_nonzero(taken[0].beta) == 2


def test_the_generator_returns_the_solution(problem):
    def whole():
        return (yield from steps(problem, "ipm"))

    run = whole()
    with pytest.raises(StopIteration) as end:
        while True:
            assert isinstance(next(run), svmopt.Step)
    assert end.value.value.status == "optimal"


def test_a_composite_problem_has_steps_too():
    X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[-3], [3]], 20, axis=0)
    problem = problems.Transductive(X[[0, -1]], [0, 1], X[1:-1])
    *_, last = steps(problem)
    assert last.model.predict(X).tolist() == [0] * 20 + [1] * 20


def test_bad_settings_are_refused_before_the_first_step(problem):
    with pytest.raises(InputError, match="Did you mean 'rule'"):
        steps(problem, "smo", rules="platt")


def test_a_solver_can_delegate_to_auto(problem):
    def mine(form, hints):
        yield from find_solver("auto")(form, hints)

    assert solve(problem, mine).status == "optimal"
