"""Exhibits for the lesson on several classes and probabilities."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from svmopt import plot
from svmopt.estimators.classifiers import SVC
from svmopt.lessons import datasets
from svmopt.lessons.exhibit import Exhibit, chart, plane, still
from svmopt.lessons.marks import view
from svmopt.plot.style import GREEN, GREY, ORANGE, class_style
from svmopt.problems import KernelLogistic
from svmopt.solving import solve


def strategies() -> Exhibit:
    X, y = datasets.clusters([(-1.8, -0.9), (1.8, -0.9), (0, 1.7), (0, -0.3)], range(4), 14, 0.55, seed=0)
    titles = {"ovr": "One against the rest", "ovo": "One against one", "joint": "One joint problem"}
    pictures = []
    for strategy, title in titles.items():
        model = SVC(gamma=0.5, multiclass=strategy).fit(X, y)
        pictures.append(plane(title, partial(plot.regions, model, X, y, legend=False, extent=view(X))))
    return still(*pictures)


def probabilities() -> Exhibit:
    X, y = datasets.clusters([(-1,), (1,)], [-1, 1], 100, 1.0, seed=0)
    platt = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    logistic = solve(KernelLogistic(X, y, C=1)).model

    def losses(ax: Axes) -> None:
        margins = np.linspace(-2, 4, 121)
        ax.plot(margins, np.maximum(0, 1 - margins), color=GREEN, label="hinge")
        ax.plot(margins, np.logaddexp(0, -margins), "--", color=ORANGE, label="logistic")
        ax.set(xlabel="functional margin y·f(x)", ylabel="loss")
        ax.legend(fontsize="small")

    def curves(ax: Axes) -> None:
        grid = np.linspace(-3.5, 3.5, 141)[:, None]
        # For unit normal distributions around ±1, the log odds are 2x.
        ax.plot(grid, expit(2 * grid), color=GREY, linewidth=5, alpha=0.35, label="the truth")
        ax.plot(grid, platt.predict_proba(grid)[:, 1], color=GREEN, label="SVM and Platt")
        ax.plot(grid, logistic.predict_proba(grid)[:, 1], "--", color=ORANGE, label="logistic")
        for index, label in enumerate((-1, 1)):
            rows = X[y == label, 0]
            ax.plot(rows, np.full(len(rows), 1.12 * index - 0.06), "|", color=class_style(index)[0])
        ax.set(xlabel="x", ylabel="probability of +1", xlim=(-3.5, 3.5))
        ax.legend(fontsize="small", loc="center left")

    return still(chart("Two losses", losses), chart("Two estimates", curves))
