"""The rows of a transductive problem, and the convex problem that each labelling of them makes."""

from dataclasses import dataclass

import numpy as np

from svmopt.problems.classification import CSVC
from svmopt.problems.sample import Sample
from svmopt_solvers.forms.projection import project_group
from svmopt_solvers.forms.results import Point
from svmopt_solvers.runtime.arrays import FloatArray, IntArray, dot
from svmopt_solvers.runtime.forks import cached_property


@dataclass(frozen=True, eq=False)
class Pool:
    """The labelled rows, followed by the unlabelled ones that take part.

    A labelling is the share of each unlabelled row's weight that is positive. That is 0 or 1, except that
    the balance may divide one weighted row, just as it would divide the copies that the weight stands for.
    """

    sample: Sample
    y: FloatArray
    labelled_weights: FloatArray
    weights: FloatArray
    """Those of the unlabelled rows."""
    C: float
    C_unlabeled: float
    positive_fraction: float

    @cached_property
    def positive_weight(self) -> float:
        wanted = self.positive_fraction * float(self.weights.sum())
        return wanted if (self.weights % 1).any() else float(round(wanted))

    @cached_property
    def spreads(self) -> FloatArray:
        """‖φ − φ̄‖² for each unlabelled row, where φ̄ is their mean."""
        matrix, rows = self.sample.matrix, self.sample.rows[len(self.y) :]
        shares = self.weights / self.weights.sum()
        to_mean = matrix.product(rows, rows, shares)
        return np.asarray(matrix.diagonal[rows] - 2 * to_mean + dot(shares, to_mean))

    def best_labelling(self, f: FloatArray) -> FloatArray:
        """Return the balanced labelling with the least loss at f: the highest values are positive."""
        order = np.argsort(-f, kind="stable")
        weights = self.weights[order]
        labelling = np.empty(len(f))
        labelling[order] = np.clip((self.positive_weight - np.cumsum(weights)) / weights + 1, 0, 1)
        return labelling.round(9)

    def loss(self, labelling: FloatArray, f: FloatArray) -> float:
        """Return Σ (1 − y*·f)₊ over the unlabelled rows."""
        return dot(self.weights, labelling * np.maximum(1 - f, 0) + (1 - labelling) * np.maximum(1 + f, 0))


class Labelled:
    """The pool under one labelling, with the cost C* on its unlabelled rows. C* = 0 is the inductive SVM."""

    def __init__(self, pool: Pool, labelling: FloatArray, C_unlabeled: float) -> None:
        self.pool, self.labelling, self.C_unlabeled = pool, labelling, C_unlabeled
        n, divided = len(pool.y), np.flatnonzero(labelling % 1)
        costs = C_unlabeled / pool.C * pool.weights
        rows = np.concatenate([np.arange(len(pool.sample)), n + divided])
        y = np.concatenate([pool.y, np.where(labelling > 0, 1, -1), -np.ones(len(divided))])
        shares = np.where(labelling > 0, labelling, 1)
        weights = np.concatenate([pool.labelled_weights, costs * shares, (costs * (1 - shares))[divided]])
        self.svm = CSVC(pool.sample.take(rows), y, pool.C, sample_weight=weights)
        self.pool_rows: IntArray = rows[self.svm.kept]


@dataclass(frozen=True, eq=False)
class Fit:
    """A certified point of one labelling's problem."""

    problem: Labelled
    point: Point

    @property
    def objective(self) -> float:
        return self.point.certificate.primal

    @cached_property
    def coefficients(self) -> FloatArray:
        """β summed over each row of the pool."""
        return np.bincount(self.problem.pool_rows, self.point.beta, len(self.problem.pool.sample)).astype(
            float
        )

    @cached_property
    def f(self) -> FloatArray:
        """The decision values of the unlabelled rows."""
        problem, point, pool = self.problem, self.point, self.problem.pool
        unlabelled = slice(len(pool.y), len(pool.sample))
        if problem.C_unlabeled:
            scores: FloatArray = (point.gradient - problem.svm.form.p)[unlabelled]
        else:
            scores = pool.sample.matrix.product(
                pool.sample.rows[unlabelled], problem.svm.sample.rows, point.beta
            )
        return np.asarray(point.scale * scores + point.multipliers[0])

    def start_for(self, problem: Labelled) -> FloatArray:
        """Carry β over to another labelling or C*: each row uses the same share of its box as before."""
        before, form = self.problem.svm.form, problem.svm.form
        share = np.zeros(len(problem.pool.sample))
        share[self.problem.pool_rows] = np.abs(self.point.beta) / (before.upper - before.lower)
        beta = share[problem.pool_rows] * (form.upper + form.lower)
        # Restore Σβ = 0 among the support vectors, so that the other rows stay at exactly 0.
        project_group(beta, form.lower, form.upper, np.flatnonzero(beta), 0.0)
        return beta
