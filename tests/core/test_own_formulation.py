"""Formulations that svmopt does not know, stated through its public methods alone."""

import runpy
from importlib.resources import files

import cvxpy as cp
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import svmopt
from svmopt import InputError, UnsupportedError, kernels, plot, problems, solve
from svmopt.plot.solved import states_at
from svmopt.problems.base import StandardProblem
from svmopt.problems.catalog import BY_ESTIMATOR, FORMULATIONS, LIBSVM_ESTIMATORS
from svmopt.problems.classification import BinaryProblem
from svmopt.problems.regression import RegressionProblem

PinballSVC = runpy.run_path(str(files("svmopt.experiment") / "starter" / "my_problem.py"))["PinballSVC"]
X, LABELS = make_moons(60, noise=0.3, random_state=0)
X += 5
SIGNS, HEIGHTS = 2 * LABELS - 1, X[:, 1]


class Quantile(RegressionProblem):
    def __init__(self, X, y, C=1.0, tau=0.5, *, kernel=None, sample_weight=None):
        super().__init__(X, y, kernel, sample_weight)
        size = C * self.weights
        self.fill_in(-self.y, (tau - 1) * size, tau * size, sums=[0])


class Unbiased(BinaryProblem):
    def __init__(self, X, y, C=1.0, *, kernel=None):
        super().__init__(X, y, kernel)
        self.fill_in(-self.y, *self.box(C * self.weights), sums=[])


def textbook_optimum(loss, rows, bias=True):
    w, b = cp.Variable(rows.shape[1]), cp.Variable()
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(loss(rows @ w + b * bias)))).solve()


@pytest.mark.parametrize("solver", ["auto", "smo", "ipm", "osqp"])
def test_the_duals_have_the_optima_of_their_primals(solver):
    def pinball(f):
        u = 1 - cp.multiply(SIGNS, f)
        return 2 * cp.maximum(u, -0.3 * u)

    def quantile(f):
        return cp.maximum(0.9 * (HEIGHTS - f), -0.1 * (HEIGHTS - f))

    for problem, optimum in [
        (PinballSVC(X, LABELS, 2, 0.3), textbook_optimum(pinball, X)),
        (Quantile(X[:, :1], HEIGHTS, tau=0.9), textbook_optimum(quantile, X[:, :1])),
    ]:
        assert solve(problem, solver).certificate.primal == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("solver", ["ipm", "smo", "cd", "gsvm", "cutting_plane"])
def test_a_symmetric_box_whose_middle_is_zero(solver):
    assert solve(Quantile(X[:, :1], HEIGHTS, tau=0.5), solver).status == "optimal"


def test_a_form_with_no_sum_has_no_bias_wherever_the_data_lies():
    solution = solve(Unbiased(X, LABELS))
    optimum = textbook_optimum(lambda f: cp.pos(1 - cp.multiply(SIGNS, f)), X, bias=False)
    assert solution.model.b == 0
    assert solution.certificate.primal == pytest.approx(optimum, rel=1e-4)


def test_the_declaration_comes_from_the_class():
    assert (PinballSVC.task, PinballSVC.parameters()) == ("classification", {"C": 1.0, "tau": 0.1})
    assert PinballSVC(X, LABELS, 3, tau=0.2, kernel=kernels.RBF()).settings == {"C": 3, "tau": 0.2}
    with pytest.raises(InputError, match="Did you mean 'regression'"):
        type("Misspelt", (StandardProblem,), {"task": "regresion"})


def test_a_subclass_is_not_taken_for_its_parent_by_libsvm():
    class Changed(problems.CSVC):
        pass

    with pytest.raises(UnsupportedError, match="LIBSVM does not have"):
        solve(Changed(X, LABELS), "libsvm")


def test_the_built_in_declarations_name_real_estimators():
    for kind in FORMULATIONS.values():
        if kind.estimator:
            assert kind.estimator_settings.keys() <= getattr(svmopt, kind.estimator)().get_params().keys()
    assert {BY_ESTIMATOR[name].libsvm_type: name for name in LIBSVM_ESTIMATORS.values()} == LIBSVM_ESTIMATORS


def test_the_plots_mark_rows_at_either_end_of_an_uneven_box():
    for problem in (
        PinballSVC(X, LABELS, tau=0.2, kernel=kernels.RBF()),
        Quantile(X[:, :1], HEIGHTS, tau=0.9),
    ):
        solution = solve(problem, "smo", finish=True, trace="steps")
        at_a_bound = (solution.beta == problem.form.lower) | (solution.beta == problem.form.upper)
        assert ((states_at(problem, solution.point) == plot.RowState.BOUND) == at_a_bound).all()
        for step in (None, 1):
            ax = plot.solution(solution, step=step, ax=Figure().subplots())
            assert sum(len(line.get_xdata()) for line in ax.lines if line.get_marker() != "None") == len(X)
