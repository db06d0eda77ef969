import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from reference import reference_problem
from svmopt import kernels, problems, solve
from svmopt_solvers.external import runs
from svmopt_solvers.runtime.errors import InputError, UnsupportedError

LIBRARIES = ["cvxpy", "osqp", "piqp", "cvxopt"]


@pytest.fixture(params=LIBRARIES)
def library(request):
    pytest.importorskip(request.param)
    return request.param


def blobs(n=60):
    y = np.resize([1, -1], n)
    return np.random.default_rng(0).normal(size=(n, 2)) + 0.7 * y[:, None], y


def assert_optimum(solution, optimum, slack=3e-8):
    assert solution.status == "optimal", solution.message
    slack *= abs(optimum)
    assert solution.certificate.dual - slack <= optimum <= solution.certificate.primal + slack


@pytest.mark.parametrize("row", [("NuSVR", "linear"), ("SVDD", "rbf")])
def test_reference_rows_in_silence(library, row, capfd):
    problem, optimum = reference_problem(*row)
    assert_optimum(solve(problem, library, tol=1e-5 if library == "osqp" else 1e-7), optimum)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.RBF(0.5)])
def test_cvxpy_takes_every_formulation_in_both_forms(kernel, form):
    X, y = blobs()
    for problem in [
        problems.HardMarginSVC(X + 3 * y[:, None], y, kernel=kernel),
        problems.CSVC(X, y, kernel=kernel),
        problems.NuSVC(X, y, 0.6, kernel=kernel),
        problems.EpsilonSVR(X, X[:, 0] ** 2, kernel=kernel),
        problems.NuSVR(X, X[:, 0] ** 2, kernel=kernel),
        problems.OneClass(X + 5, kernel=kernel),
        problems.SVDD(X, kernel=kernel),
        problems.MulticlassHinge(X, np.arange(60) % 3, kernel=kernel),
    ]:
        optimum = solve(problem, "ipm", tol=1e-10).certificate.primal
        assert_optimum(solve(problem, "cvxpy", form=form, tol=1e-7), optimum)


@pytest.mark.parametrize("backend", ["osqp", "SCS", "HIGHS"])
def test_cvxpy_backends_get_their_own_option_names(backend, capfd):
    problem = problems.CSVC(*blobs(), kernel=kernels.RBF(0.5))
    assert solve(problem, "cvxpy", backend=backend, time_limit=60, max_iter=5000).status == "optimal"
    assert capfd.readouterr() == ("", "")


def test_highs_is_not_held_back_by_its_own_regularisation():
    problem = problems.CSVC(*blobs(), kernel=kernels.RBF(0.5))
    assert solve(problem, "cvxpy", backend="HIGHS", tol=1e-11).status == "optimal"


def test_a_backend_for_linear_programs_takes_only_those():
    with pytest.raises(UnsupportedError, match="SCIPY"):
        solve(problems.CSVC(*blobs()), "cvxpy", backend="SCIPY")
    solution = solve(problems.QP(None, [1, 2], [1, 1], 1, lower=0), "cvxpy", backend="SCIPY")
    assert (solution.status, solution.certificate.primal) == ("optimal", 1)


@pytest.mark.parametrize("backend", ["SCS", "HIGHS", "OSQP", "CVXOPT"])
def test_a_backend_that_spends_its_budget_says_so(backend):
    if backend == "CVXOPT":
        pytest.importorskip("cvxopt")
    solution = solve(problems.CSVC(*blobs(), kernel=kernels.RBF(0.5)), "cvxpy", backend=backend, max_iter=2)
    assert (solution.status, solution.iterations) == ("iteration_limit", 2)


def test_a_mistyped_backend_is_refused():
    with pytest.raises(InputError, match="Did you mean 'CLARABEL'"):
        solve(problems.CSVC(*blobs()), "cvxpy", backend="clarabell")


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Polynomial(1, 1.0, 0.0)])
def test_cvxpy_takes_a_large_kernel_that_its_own_check_calls_not_convex(kernel):
    X, y = blobs()
    assert solve(problems.CSVC(100 * X, y, kernel=kernel), "cvxpy", form="dual").status == "optimal"


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Polynomial(1, 1.0, 0.0)])
def test_overlapping_classes_have_no_hard_margin(library, kernel):
    assert solve(problems.HardMarginSVC(*blobs(), kernel=kernel), library).status == "infeasible"


@pytest.mark.parametrize("C", [1e-5, 1e8])
def test_the_status_is_true_at_extreme_C(library, C):
    problem = problems.CSVC(*blobs(), C, kernel=kernels.RBF(0.5))
    solution, exact = solve(problem, library, max_iter=2000), solve(problem, "ipm").certificate
    assert solution.status in ("optimal", "stalled", "iteration_limit")
    assert solution.certificate.dual <= exact.primal * (1 + 1e-6)
    assert (solution.status == "optimal") == (solution.certificate.relative_gap <= 1e-5)


def test_an_iteration_limit_is_kept(library):
    solution = solve(problems.CSVC(*blobs()), library, tol=1e-9, max_iter=2)
    assert (solution.status, solution.iterations, solution.claimed) == ("iteration_limit", 2, False)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(runs, "find_spec", lambda _: None)
    with pytest.raises(UnsupportedError, match=r"pip install piqp"):
        solve(problems.CSVC(*blobs()), "piqp")


INTERRUPTED = """
import signal, numpy as np
from svmopt import problems, solve
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(3000, 20))
problem, options = problems.CSVC(X * np.logspace(-3, 3, 20), X[:, 0] * X[:, 1] > 0, 1e4), {options}
solve(problem, max_iter=1, **options)
try:
    print("started", flush=True)
    solve(problem, tol=1e-14, max_iter=10**9, **options)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("options", [{"solver": "osqp"}, {"solver": "cvxpy", "backend": "OSQP"}])
def test_ctrl_c_is_not_swallowed_by_osqp(options):
    command = [sys.executable, "-c", INTERRUPTED.format(options=options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            child.kill()
