"""From decision values to class probabilities."""

import numpy as np
from scipy.special import expit

from svmopt_solvers.arrays import BoolArray, FloatArray, dot

_SUREST = 1e-7
"""Coupling keeps pairwise probabilities this far from 0 and 1, so that its equations stay regular."""


def fit_sigmoid(values: FloatArray, is_positive: BoolArray, weights: FloatArray) -> tuple[float, float]:
    """Return the A and B of P(y = +1 | f) = 1 / (1 + exp(A·f + B)) that have the least cross-entropy.

    The targets are Platt's smoothed ones, (n₊ + 1)/(n₊ + 2) and 1/(n₋ + 2), and the method is Newton's
    with backtracking (Lin, Lin and Weng, Machine Learning 68, 2007).
    """
    # Weights that are scaled to sum to 1 must not pass for a single row.
    weights = weights * max(1.0, len(weights) / weights.sum())
    positives, negatives = weights[is_positive].sum(), weights[~is_positive].sum()
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = float(values.mean()), float(values.std())
    spread = spread if spread > 1e-6 * abs(centre) else np.inf  # Values this close differ only by rounding.
    design = np.stack([(values - centre) / spread, np.ones(len(values))])
    shares = weights / weights.sum()

    def loss(parameters: FloatArray) -> float:
        z = parameters @ design
        return dot(shares, np.logaddexp(0, z) - (1 - targets) * z)

    parameters = np.array([0.0, np.log((negatives + 1) / (positives + 1))])
    current = loss(parameters)
    for _ in range(100):
        p = expit(-parameters @ design)
        gradient = design @ (shares * (targets - p))
        step = np.linalg.solve((design * (shares * p * (1 - p))) @ design.T + 1e-12 * np.eye(2), gradient)
        descent, length = dot(gradient, step), 1.0
        if descent < 1e-15:
            break
        while (
            trial := loss(parameters - length * step)
        ) > current - 1e-4 * length * descent and length > 1e-10:
            length /= 2
        parameters, current = parameters - length * step, trial
    A = float(parameters[0] / spread)
    return A, float(parameters[1] - A * centre)


def coupled(pairwise: FloatArray, k: int) -> FloatArray:
    """Turn r_ij = P(i | i or j), with a column for each pair i < j, into probabilities of the k classes.

    They minimise Σ_{i≠j} (r_ji·p_i − r_ij·p_j)² subject to Σp = 1, which is one linear system for each row,
    with a non-negative solution (the second method of Wu, Lin and Weng, JMLR 5, 2004).
    """
    first, second = np.triu_indices(k, 1)
    r = np.zeros((len(pairwise), k, k))
    r[:, first, second] = np.clip(pairwise, _SUREST, 1 - _SUREST)
    r[:, second, first] = 1 - r[:, first, second]
    system = np.ones((len(pairwise), k + 1, k + 1))
    system[:, :k, :k] = -r * r.transpose(0, 2, 1)
    system[:, range(k), range(k)] = np.square(r).sum(axis=1)
    system[:, k, k] = 0
    p = np.maximum(np.linalg.solve(system, np.eye(k + 1)[k])[:, :k], 1e-300)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
