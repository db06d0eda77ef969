"""Exhibits for the lesson on margins."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from svmopt import plot
from svmopt.baselines import Perceptron
from svmopt.lessons import datasets
from svmopt.lessons.exhibit import Exhibit, Frame, LessonTable, plane, rounded, still
from svmopt.lessons.marks import star, view
from svmopt.lessons.replay import model_picture
from svmopt.problems import HardMarginSVC
from svmopt.solving import solve
from svmopt_solvers.runtime.arrays import FloatArray

X, y = datasets.clusters([(-0.4, -0.3), (1.9, 1.4)], [-1, 1], 10, 0.62, seed=21)


def perceptron() -> Exhibit:
    def draw(line: FloatArray, row: int, ax: Axes) -> None:
        plot.boundary(partial(_f, line), X, y, margins=False, legend=False, extent=view(X), ax=ax)
        star(ax, X[[row]])

    frames = [
        Frame(
            [plane("The perceptron", partial(draw, line, row))],
            str(count),
            {"rows wrong": int(np.sum(y * _f(line, X) <= 0)), "geometric margin": _margins(line)[1]},
        )
        for count, (line, row) in enumerate(_updates(), start=1)
    ]
    widest = solve(HardMarginSVC(X, y), tol=1e-9)
    title = f"The maximum margin: {widest.model.geometric_margin:.3f}"
    return Exhibit(frames, "update", [model_picture(title, widest)])


def scaling() -> Exhibit:
    model = solve(HardMarginSVC(X, y), tol=1e-9).model
    widest, (first_found, _) = np.append(model.w, model.b), list(_updates())[-1]
    lines = {
        "perceptron": first_found,
        "perceptron × 100": 100 * first_found,
        "maximum margin": widest,
        "maximum margin × 100": 100 * widest,
    }
    rows = [(name, rounded(line), *_margins(line)) for name, line in lines.items()]
    return still(table=LessonTable(("Line", "(w₁, w₂, b)", "Functional margin", "Geometric margin"), rows))


def _updates() -> Iterator[tuple[FloatArray, int]]:
    """The perceptron's (w, b) after each mistake, and the row that it was made on."""
    unit, line = Perceptron(), np.zeros(3)
    order = np.random.default_rng(0).permutation(len(X))
    while (y * _f(line, X) <= 0).any():
        for row in order:
            unit.partial_fit(X[[row]], y[[row]], classes=[-1, 1])
            if (unit.weights_[0] != line).any():
                line = unit.weights_[0].copy()
                yield line, int(row)


def _f(line: FloatArray, points: FloatArray) -> FloatArray:
    return np.asarray(points @ line[:2] + line[2])


def _margins(line: FloatArray) -> tuple[float, float]:
    functional = float(np.min(y * _f(line, X)))
    return functional, functional / float(np.linalg.norm(line[:2]))
