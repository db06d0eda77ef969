"""Dual coordinate descent for a linear kernel (Hsieh, Chang, Lin, Keerthi and Sundararajan, ICML 2008).

It minimises ½βᵀGβ + pᵀβ over the box l ≤ β ≤ u, one variable at a time, in random order. Keeping w = Σβφ
makes a step cost one row. For a classifier β_t is the paper's y_t·α_t, and φ_t is x_t.

    gradient    g = ⟨w, φ_t⟩ + p_t
    step, clip  β_t ← clip(β_t − g/‖φ_t‖², l_t, u_t)
    update      w ← w + (the change in β_t)·φ_t

The paper has no bias, because no variable can move alone while a sum Σβ = c is fixed. Here each such sum
enters by the method of multipliers. With the primal residual r = Σβ − c, the sweeps descend the augmented
Lagrangian ½βᵀGβ + pᵀβ + λr + ½σr². That adds λ + σr to g and σ to the curvature ‖φ_t‖², and each sweep
ends with λ ← λ + σr. At a fixed point r = 0 and λ is the bias, whatever σ is.
"""

from svmopt_solvers.arrays import IntArray
from svmopt_solvers.methods.cd.shrinking import (
    Tally,
    begin_sweep,
    count_step,
    end_sweep,
    extra_sweeps,
    keep_or_shrink,
)
from svmopt_solvers.methods.cd.state import State
from svmopt_solvers.runtime.lanes import compiled
from svmopt_solvers.runtime.rows import Rows, add_row, prefetch_ahead, row_dot, shuffle


@compiled
def sweep(rows: Rows, state: State, order: IntArray, tally: Tally) -> None:
    """Take one step in each variable of `order`. `tally` keeps the books for shrinking and for the gap."""
    w, multipliers, residuals, penalty = state.w, state.multipliers, state.residuals, state.penalty
    begin_sweep(tally)
    for i in range(len(order)):
        prefetch_ahead(rows, state.variables, order, i)

        # Select the next variable, and compute its gradient.
        t = order[i]
        v = state.variables[t]
        g = row_dot(rows, t, w) + v.p + multipliers[v.group] + penalty * residuals[v.group]

        # With no room downhill, the paper's projected gradient is 0.
        room = v.beta - v.lower if g > 0 else v.upper - v.beta
        if room > 0:
            # Step to the minimum along this coordinate, and clip to the box.
            unclipped = v.beta - g * v.inverse_curvature
            clipped = min(max(unclipped, v.lower), v.upper)

            # Update β, and with it w and r.
            change = clipped - v.beta
            v.beta = clipped
            add_row(rows, t, change, w)
            residuals[v.group] += change
            count_step(tally, state, t, g, room)
        keep_or_shrink(tally, order, t, g, room)


@compiled
def descend(rows: Rows, state: State, goal: float, most_visits: int) -> tuple[int, bool]:
    """Sweep the variables that shrinking has kept, until their gap falls to `goal` or the visits are spent.

    Return the number of visits, and whether the goal was reached.
    """
    tally, extra_tally = state.tallies[0], state.tallies[1]
    visits, is_reached = 0, False
    while visits < most_visits and not is_reached:
        order = state.order[: tally.kept]
        shuffle(order, state.random)
        sweep(rows, state, order, tally)
        for _ in range(extra_sweeps(tally)):  # Not in the paper: more steps for a few restless variables.
            sweep(rows, state, state.restless[: tally.restless], extra_tally)

        for k in range(len(state.multipliers)):
            state.multipliers[k] += state.penalty * state.residuals[k]

        end_sweep(tally, state)
        visits, is_reached = visits + len(order), tally.gap <= goal or tally.squares == 0
    return visits, is_reached
