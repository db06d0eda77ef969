"""Stochastic subgradient descent on the primal: Pegasos (Shalev-Shwartz, Singer and Srebro, ICML 2007).

It minimises P = ½‖w‖² + λᵀc + Σ max(−l_t·g_t, −u_t·g_t), with g_t = ⟨w, φ_t⟩ + p_t + λ_group(t). Variable t's
loss has the subgradient −b_t·φ_t in w. For a classifier λ is the bias, and b_t is y_t·C if the row violates
the margin and 0 if not. An epoch visits the n variables in random order, a batch at a time:

    subgradient  b_t = l_t if g_t > 0, and otherwise u_t
    step         w ← w + η·b_t·φ_t,    λ_k ← λ_k + η_λ·(b_t − c_k/n_k)
    shrink       w ← w / (1 + η/n)     for each variable visited

The shrink is the regulariser's step, taken implicitly so that no η is too long. It keeps w bounded, so the
paper's optional projection onto a ball is left out. `step_sizes.py` chooses η.

The answer is a running mean of w that favours late iterates (Shamir and Zhang, ICML 2013). The same mean of
each b_t lies in the box, and is the dual point that certifies it.
"""

from svmopt_solvers.arrays import FloatArray, IntArray
from svmopt_solvers.methods.sgd.state import State
from svmopt_solvers.runtime.lanes import compiled
from svmopt_solvers.runtime.rows import Rows, add_row, add_scaled_row, inlined, prefetch_ahead, row_dot


@compiled
def descend(
    rows: Rows, state: State, order: IntArray, eta: FloatArray, multiplier_eta: float, mixing: float
) -> tuple[float, float, float]:
    """Step through the variables of `order`, and move each one's mean b by the share `mixing`.

    `eta` holds a step size for each column, or one for all. Return the summed loss, gap terms and
    (u − l)·|g|, each as it was when its variable was visited.
    """
    variables, group, sum_shares, w, multipliers, b, shrink_every = state
    loss = gap = spread = 0.0
    shrunk = 0
    for first in range(0, len(order), len(b)):
        # Select the next batch, and take each member's subgradient at the same w.
        last = min(first + len(b), len(order))
        for i in range(first, last):
            prefetch_ahead(rows, variables, order, i)
            t = order[i]
            v = variables[t]
            g = row_dot(rows, t, w) + v.p + multipliers[group[t]]
            b[i - first] = b_t = v.lower if g > 0 else v.upper
            v.mean_b += mixing * (b_t - v.mean_b)
            loss, gap, spread = (
                loss - b_t * g,
                gap + (v.mean_b - b_t) * g,
                spread + (v.upper - v.lower) * abs(g),
            )

        # Step on the loss.
        for i in range(first, last):
            t, b_t = order[i], b[i - first]
            multipliers[group[t]] += multiplier_eta * (b_t - sum_shares[group[t]])
            if b_t != 0 and len(eta) == 1:
                add_row(rows, t, eta[0] * b_t, w)
            elif b_t != 0:
                add_scaled_row(rows, t, b_t, eta, w)

        # Step on ½‖w‖². That touches all of w, so it is done for several visits at once.
        if last - shrunk >= shrink_every or last == len(order):
            _shrink(w, eta, (last - shrunk) / len(variables))
            shrunk = last
    return loss, gap, spread


@inlined
def _shrink(w: FloatArray, eta: FloatArray, epochs: float) -> None:
    if len(eta) == 1:
        factor = 1 / (1 + epochs * eta[0])
        for j in range(len(w)):
            w[j] *= factor
    else:
        for j in range(len(w)):
            w[j] /= 1 + epochs * eta[j]


@compiled
def update_mean(mean_w: FloatArray, w: FloatArray, mixing: float) -> None:
    """Update the answer, by moving the running mean this share of the way to w."""
    for j in range(len(w)):
        mean_w[j] += mixing * (w[j] - mean_w[j])
