"""Stochastic subgradient descent on the primal, after Pegasos (Shalev-Shwartz, Singer and Srebro, ICML 2007).

For a classifier it minimises ½‖w‖² + C·Σ max(0, 1 − y_t·f_t), with f_t = ⟨w, x_t⟩ + λ. Here λ is the bias;
Pegasos's own λ is 1/(nC). With g_t = f_t − y_t, row t's loss is max(−l_t·g_t, −u_t·g_t), where the box
[l_t, u_t] is [0, C] for y = +1 and [−C, 0] for y = −1. Every formulation has that shape, with
g_t = ⟨w, φ_t⟩ + p_t + λ and a further term λ·c. An epoch visits the n variables in random order:

    subgradient  β_t = l_t if g_t > 0, and otherwise u_t: y_t·C if the row violates the margin, and else 0
    step         w ← w + η·β_t·φ_t,    λ ← λ + η_λ·(β_t − c/n)
    decay        w ← w / (1 + η/n)

With a diagonal d the loss is smooth, and its gradient has β_t = clip(−g_t/d_t) instead.

The decay is the step on ½‖w‖², taken implicitly so that no η is too long. It keeps w bounded, so the paper's
optional projection onto a ball is left out. η is the paper's 1/k rule with damping: see `step_sizes.py`.

The answer is a running mean of w that favours late iterates (Shamir and Zhang, ICML 2013). The same mean of
each β_t lies in the box. The certificate projects it onto Σβ = c, and takes it as the dual point.
"""

from svmopt_solvers.methods.sgd.state import Records, State
from svmopt_solvers.methods.sgd.step_sizes import Steps
from svmopt_solvers.runtime.arrays import FloatArray, IntArray
from svmopt_solvers.runtime.jit import compiled, inlined
from svmopt_solvers.runtime.rows import Vectors, add_row, add_scaled_row, prefetch_ahead, row_dot


@compiled
def descend(
    rows: Vectors, state: State, smooth: Records | None, order: IntArray, steps: Steps, mean_weight: float
) -> tuple[float, float, float]:
    """Step through the variables of `order`.

    Return three sums over the visits: the loss and the gap's terms, which estimate the gap, and
    width·|g|, which scales the next step sizes.
    """
    variables, group, c_over_n, w, multipliers, batch_beta, decay_every = state
    (eta, multiplier_eta, mean_eta), batch_size, last_decay = steps, len(batch_beta), 0
    loss = gap = spread = 0.0
    for first in range(0, len(order), batch_size):
        # Select the next batch, and take each member's subgradient at the same w.
        last = min(first + batch_size, len(order))
        for i in range(first, last):
            prefetch_ahead(rows, variables, order, i)
            t = order[i]
            v = variables[t]
            g = row_dot(rows, t, w) + v.p + multipliers[group[t]]
            beta, d, width = v.lower if g > 0 else v.upper, 0.0, v.upper - v.lower
            if smooth is not None and smooth[t].d > 0:
                d, width = smooth[t].d, smooth[t].width
                # While steps are long, one that would take g past 0 is cut short.
                beta = min(max(-g / max(d, mean_eta * smooth[t].squared_length), v.lower), v.upper)
            batch_beta[i - first] = beta
            v.mean_beta += mean_weight * (beta - v.mean_beta)
            loss -= beta * (g + d * beta / 2)
            gap += (v.mean_beta - beta) * (g + d * (v.mean_beta + beta) / 2)
            spread += width * abs(g)

        # Step on the loss.
        for i in range(first, last):
            t, beta = order[i], batch_beta[i - first]
            multipliers[group[t]] += multiplier_eta[group[t]] * (beta - c_over_n[group[t]])
            if beta != 0 and len(eta) == 1:
                add_row(rows, t, eta[0] * beta, w)
            elif beta != 0:
                add_scaled_row(rows, t, beta, eta, w)

        # Decay. That touches all of w, so it is done for several visits at once.
        if last - last_decay >= decay_every or last == len(order):
            _decay(w, eta, (last - last_decay) / len(variables))
            last_decay = last
    return loss, gap, spread


@inlined
def _decay(w: FloatArray, eta: FloatArray, epochs: float) -> None:
    if len(eta) == 1:
        factor = 1 / (1 + epochs * eta[0])
        for j in range(len(w)):
            w[j] *= factor
    else:
        for j in range(len(w)):
            w[j] /= 1 + epochs * eta[j]


@compiled
def update_mean(mean_w: FloatArray, w: FloatArray, mean_weight: float) -> None:
    """Update the answer, by moving the running mean this share of the way to w."""
    for j in range(len(w)):
        mean_w[j] += mean_weight * (w[j] - mean_w[j])
