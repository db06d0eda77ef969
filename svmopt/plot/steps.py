"""Inside one step of a method: SMO's pair in its box, and the interior-point method's central path."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from svmopt.plot.solved import staircase, traced_point
from svmopt.plot.style import BLUE, GREEN, GREY, INK, VERMILION, axes
from svmopt.problems.solution import Solution
from svmopt_solvers.errors import InputError


def smo_step(solved: Solution, step: int, *, ax: Axes | None = None) -> Axes:
    """Draw the move that led to this place in a trace of `smo`, in the box of its two variables.

    The contours are the dual's with all other variables held still. The dashed line keeps their sum,
    and the cross is the best point on it, which the box may cut off.
    """
    after = traced_point(solved, step)
    pair = np.array(solved.trace[step].info.get("pair", ()), dtype=np.intp)
    if len(pair) != 2:
        raise InputError(f"step {step} moved no pair: it is the start, or the solver was not smo")
    ax, form, before = axes(ax), solved.problem.form, traced_point(solved, step - 1)
    start, end = before.beta[pair], after.beta[pair]
    gradient, curvature = before.gradient[pair], form.gram.block(pair, pair)
    reach = 2 * np.abs(after.beta).max()  # A hard margin's box has no far walls.
    low = np.where(np.isfinite(form.lower[pair]), form.lower[pair], -reach)
    high = np.where(np.isfinite(form.upper[pair]), form.upper[pair], reach)
    room = 0.35 * (high - low)

    xs, ys = np.linspace(low - room, high + room, 60).T
    moves = np.stack(np.meshgrid(xs, ys), axis=-1) - start
    rise = moves @ gradient + np.sum((moves @ curvature) * moves, axis=-1) / 2
    ax.contour(xs, ys, rise, levels=10, colors=GREY, linewidths=0.5, linestyles="-", alpha=0.6)
    ax.add_patch(Rectangle(low, *(high - low), facecolor=(BLUE, 0.1), edgecolor=BLUE, linewidth=1.5))

    along = np.array([1.0, -1.0])
    ax.axline(tuple(start), slope=-1, color=INK, linestyle="--", linewidth=0.9)
    if (bend := along @ curvature @ along) > 0:
        ax.plot(*(start - along * (gradient @ along) / bend), "x", color=INK, markersize=9, markeredgewidth=2)
    ax.plot(*np.transpose([start, end]), color=VERMILION, linewidth=3)
    ax.plot(*start, "o", color=VERMILION, markerfacecolor="white")
    ax.plot(*end, "o", color=VERMILION)
    ax.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]], xlabel=f"β of row {pair[0]}", ylabel=f"β of row {pair[1]}")
    ax.set(xticks=[low[0], high[0]], yticks=[low[1], high[1]])
    return ax


def central_path(solved: Solution, step: int, *, ax: Axes | None = None) -> Axes:
    """Draw the rows at one place in a trace of `ipm` on a `CSVC`, and the KKT staircase rounded by μ:

    y·f(x) = 1 + μ/α − μ/(C − α).
    """
    ax = staircase(solved, step=step, ax=ax)
    problem, mu = solved.problem, solved.trace[step].info.get("mu")
    if mu is None or np.isinf(problem.C):
        raise InputError("central_path() draws a run of ipm on a CSVC with a finite C")
    limits = ax.get_xlim()
    alpha = problem.C / (1 + np.exp(np.linspace(-30, 30, 400)))
    curve = 1 + mu / alpha - mu / (problem.C - alpha)
    ax.plot(np.clip(curve, limits[0] - 100, limits[1] + 100), alpha, color=GREEN, linewidth=1.8)
    ax.set_xlim(limits)
    return ax
