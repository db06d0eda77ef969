"""Exhibits for the lesson on interior points."""

from functools import partial

from matplotlib.axes import Axes

from svmopt import plot
from svmopt.lessons import datasets
from svmopt.lessons.exhibit import Exhibit, Frame, chart, still
from svmopt.lessons.replay import gap_curves, replay, step_frame
from svmopt.problems import CSVC
from svmopt.solving import solve


def path() -> Exhibit:
    run = solve(CSVC(*datasets.overlapping(), C=1), "ipm", tol=1e-7, trace="steps", finish=False)

    def frame(step: int) -> Frame:
        def draw(ax: Axes) -> None:
            plot.central_path(run, step, ax=ax).set(xlim=(-2, 5), ylim=(-0.06, 1.06))

        staircase = chart("The central path", draw)
        return step_frame(run, step, staircase, readout={"μ": float(run.trace[step].info["mu"])})

    return replay(run, "iteration", frame)


def sizes() -> Exhibit:
    runs = {
        f"ipm, {rows:,} rows": solve(CSVC(*datasets.overlapping(rows), C=1), "ipm", tol=1e-8, trace="steps")
        for rows in (30, 300, 3000)
    }
    return still(chart("The gap, by the size of the problem", partial(gap_curves, runs)))
