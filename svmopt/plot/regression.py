"""A regression model of one feature, with its ε-tube."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from svmopt.plot.plane import as_columns, method_of, points
from svmopt.plot.style import BLUE, INK, axes


def tube(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    epsilon: float,
    *,
    states: ArrayLike | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw f, the band f ± ε inside which errors cost nothing, and the rows."""
    ax = axes(ax)
    feature = as_columns(X, 1)[:, 0]
    xs = np.linspace(feature.min(), feature.max(), 200)
    fitted = np.asarray(method_of(model, "predict")(xs[:, None]))
    ax.fill_between(xs, fitted - epsilon, fitted + epsilon, color=BLUE, alpha=0.12, linewidth=0)
    ax.plot(xs, fitted, color=INK, linewidth=1.8)
    for edge in (fitted - epsilon, fitted + epsilon):
        ax.plot(xs, edge, color=INK, linestyle="--", linewidth=0.9)
    return points(np.column_stack([feature, y]), states=states, legend=legend, ax=ax)
