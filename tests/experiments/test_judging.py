"""The cross-check and the statistics, on results with known answers."""

import numpy as np
import pytest

from svmopt.experiment.crosscheck import cross_check
from svmopt.experiment.records import Bounds, Case, Entry, Manifest, Point, Result
from svmopt.experiment.results import CaseResults, Results, Row
from svmopt.report.statistics import (
    attempts,
    log_log_slope,
    performance_profile,
    shifted_geometric_mean,
    suitable_shift,
)
from svmopt.report.verdict import verdict


def bounds(dual, primal, allowance=0.0):
    residuals = {"stationarity": 0, "primal_feasibility": 0, "dual_feasibility": 0, "complementarity": 0}
    return Bounds(primal=primal, dual=dual, relative_gap=1 - dual / primal, allowance=allowance, **residuals)


def run(dual=10, primal=10, seconds=1.0, status="optimal", allowance=0.0, **fields):
    return Result(status=status, times=[seconds], bounds=bounds(dual, primal, allowance), **fields)


def experiment(*cases, tols=None, **fields):
    """Each case maps solvers to their results."""
    made = []
    for number, results in enumerate(cases, 1):
        name = f"case {number}"
        shape = {"table": 1, "settings": {}, "task": "classification", "rows": 9, "features": 2}
        case = Case(name=name, group=name, data_hash="", tol=1e-6, **shape, **fields)
        entries = [
            Entry(case=name, solver=s, kind="solver", tol=(tols or {}).get(s, 1e-6), time_limit=100, key="")
            for s in results
        ]
        made.append(CaseResults(number, case, [Row(case, entry, results[entry.solver]) for entry in entries]))
    return Results(Manifest(title="", repeats=1, cases=[], entries=[]), made)


@pytest.mark.parametrize(
    ("other", "fields", "fails"),
    [
        (run(9, 11, status="time_limit"), {}, False),
        (run(10.001, 10.001), {}, True),
        (run(10.001, 11, status="stalled"), {}, True),
        (run(10.001, 10.001, allowance=0.01), {}, False),
        (run(12, 12, status="locally_optimal"), {"convex": False}, False),
        (run(12, 12, status="not_convex"), {}, False),
        (run(status="infeasible"), {}, True),
        (run(), {"expect": "infeasible"}, True),
        (run(9.99, 10, status="stalled", claimed=True), {}, True),
        (run(9.9999, 10, status="stalled", claimed=True), {}, False),
    ],
)
def test_the_cross_check(other, fields, fails):
    assert bool(cross_check(experiment({"a": run(), "b": other}, **fields))) == fails


def test_profiles_and_means_count_failures():
    results = experiment(
        {"a": run(seconds=0.002), "b": run(seconds=0.008)},
        {"a": run(seconds=0.06), "b": run(seconds=0.03)},
        {"a": run(seconds=0.04), "b": run(5, 20, seconds=0.001, status="stalled")},
        {"a": Result(status="error"), "b": Result(status="unsupported")},
    )
    made = attempts(results, None)
    assert performance_profile(made["a"]) == [(1, 0.5), (2, 0.75)]
    assert performance_profile(made["b"]) == [(1, 0.25), (4, 0.5)]
    assert suitable_shift(results) == 0.01
    expected = (0.018 * 0.04 * 100.01 * 100.01) ** 0.25 - 0.01
    assert shifted_geometric_mean(made["b"], 0.01) == pytest.approx(expected)


def test_a_solver_that_was_asked_for_less_is_compared_only_at_that_gap():
    trace = [Point(seconds=0.3, iterations=1, bounds=bounds(9.95, 10))]
    case = {"exact": run(seconds=1, trace=trace), "rough": run(9.92, 10, seconds=0.5), "slow": run(seconds=2)}
    results = experiment(case, tols={"rough": 1e-2})
    assert list(attempts(results, None)) == ["exact", "slow"]
    assert [made[0].seconds for made in attempts(results, 1e-2).values()] == [0.3, 0.5, 2]
    assert "exact on 1" in dict(verdict(results, []).points)["Fastest"]


def test_a_solver_that_solved_nothing_is_not_said_to_be_slower():
    results = experiment(
        {"a": run(), "absent": Result(status="unsupported"), "broken": Result(status="error")}
    )
    assert list(attempts(results, None)) == ["a", "broken"]
    assert "as long" not in dict(verdict(results, []).points)["Fastest"]


def test_the_slope_is_the_exponent():
    n = np.array([100, 200, 400, 800])
    assert log_log_slope(n.tolist(), (3e-7 * n**2.5).tolist()) == pytest.approx(2.5)
