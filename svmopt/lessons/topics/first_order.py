"""Exhibits for the lesson on SGD, coordinate descent and cutting planes."""

from functools import partial

from sklearn.datasets import make_classification

from svmopt.lessons import datasets
from svmopt.lessons.exhibit import Exhibit, chart, still
from svmopt.lessons.replay import gap_curves, replay
from svmopt.problems import CSVC
from svmopt.solving import solve


def sgd() -> Exhibit:
    return _replay("sgd", "pass")


def coordinate_descent() -> Exhibit:
    return _replay("cd", "pass")


def cutting_planes() -> Exhibit:
    return _replay("cutting_plane", "cut")


def race() -> Exhibit:
    X, y = make_classification(1000, 10, random_state=0)
    problem = CSVC(X, y, C=0.1)
    runs = {
        solver: solve(problem, solver, tol=1e-6, max_iter=300, trace="steps", finish=False)
        for solver in ("sgd", "cd", "cutting_plane")
    }
    return still(chart("The certified gap", partial(gap_curves, runs, in_decades=True)))


def _replay(solver: str, control: str) -> Exhibit:
    run = solve(CSVC(*datasets.overlapping(), C=1), solver, max_iter=300, trace="steps", finish=False)
    return replay(run, control, most=18, gaps={solver: run})
