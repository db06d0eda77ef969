"""The audit and the tight solution for squared, robust and ranking losses, and for the options."""

from decimal import localcontext

import numpy as np

from .audit import EPSILON, Audit
from .tight import TightSolution

UNBOUNDED = 1e300


class Dual:
    """Minimise ½‖Σβφ‖² + Σ (margin − target)·β + ½·d·β² in a box, where the rows' β may have to add up to 0.

    φ is the difference of two vectors, `first` and `second`: of the rows, the further vectors, and lastly 0.
    """

    def __init__(self, draw):
        name, settings, y, n = draw.formulation, draw.parameters, draw.y, len(draw.y)
        C, rows = settings.get("C", np.inf), np.arange(n)
        size, second, margin, d = C * draw.weights, -1, 0.0, 0.0
        if "Square" in name:
            size, d = np.full(n, np.inf), 1 / (2 * size)
        if name == "RankSVM":  # In svmopt's order, which alone gives β a meaning.
            query = np.unique(settings["groups"], return_inverse=True)[1]
            order = np.lexsort((y, query))
            pairs = np.nonzero((query[order, None] == query[order]) & (y[order, None] > y[order]))
            rows, second = order[pairs[0]], order[pairs[1]]
            y, margin, lower, upper = 0.0, -1.0, 0.0, size[rows] * draw.weights[second]
        elif "Epsilon" in name:
            rows, y, d = (np.tile(np.broadcast_to(each, n), 2) for each in (rows, y, d))
            margin = np.repeat([1, -1], n) * settings["epsilon"]
            lower, upper = np.r_[np.zeros(n), -size], np.r_[size, np.zeros(n)]
        elif name == "HuberSVR":
            lower, upper, d = -settings["delta"] * size, settings["delta"] * size, 1 / size
        elif name == "QuantileSVR":
            lower, upper = (settings["tau"] - 1) * size, settings["tau"] * size
        elif "LeastSquares" in name:
            lower, upper = -size, size
        else:
            lower, upper = np.minimum(y * size, 0), np.maximum(y * size, 0)

        width, l1 = draw.X.shape[1], settings.get("l1", 0.0)
        A, h = settings.get("constraints", (np.empty((0, width)), np.empty(0)))
        if len(A):  # svmopt may scale each constraint, and its β with it.
            factors = np.abs(draw.problem().weight_terms.A).sum(axis=1) / np.abs(A).sum(axis=1)
            A, h = factors[:, None] * A, factors * h
        self.further = np.vstack([A, np.eye(width)[: width * (l1 > 0)]])
        blocks = [
            (rows, second, margin, y, d, lower, upper),
            (n + np.arange(len(A)), -1, 0.0, h, 0.0, 0.0, np.inf),
            (n + np.arange(len(A), len(self.further)), -1, 0.0, 0.0, 0.0, -l1, l1),
        ]
        self.first, self.second, self.margin, self.target, self.d, self.lower, self.upper = map(
            np.concatenate, zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
        )
        self.has_bias = settings.get("bias", name != "RankSVM")
        self.in_sum = (self.first < n) & self.has_bias
        self.is_hard = bool(np.isinf(C))


class WiderAudit(Audit):
    def __init__(self, draw):
        super().__init__(draw)
        self.form = form = Dual(draw)
        if self.is_linear:
            self.vectors = np.vstack([self.X, form.further, 0 * self.origin])

    def is_well_posed(self):
        """A hard tube may have to pass through every row, which a nearly singular kernel cannot resolve."""
        if self.is_linear or not (self.form.is_hard and self.name == "EpsilonSVR"):
            return super().is_well_posed()
        eigenvalues = np.linalg.eigvalsh(self.K.astype(float))
        return bool(eigenvalues[0] > 1e-7 * eigenvalues[-1])

    def _squared_norm_of(self, beta):
        net = np.zeros(len(self.y) + len(self.form.further) + 1, np.longdouble)
        np.add.at(net, self.form.first, beta)
        np.subtract.at(net, self.form.second, beta)
        return ((net @ self.vectors) ** 2).sum() if self.is_linear else self._squared_norm(net[:-1])

    def _linear_term(self, beta):
        form = self.form
        return (form.target.astype(np.longdouble) - self.y[0] * form.in_sum - form.margin) @ beta

    def dual(self, beta):
        form, beta = self.form, beta.astype(np.longdouble)
        assert ((beta >= form.lower * (1 + 1e-14)) & (beta <= form.upper * (1 + 1e-14))).all(), "β is outside"
        assert abs(beta[form.in_sum].sum()) <= 1e-11 * np.abs(beta[form.in_sum]).sum(), "β misses its sum"
        return self._linear_term(beta) - self._squared_norm_of(beta) / 2 - form.d @ beta**2 / 2

    def proves_infeasible(self, beta):
        """Along β the dual rises, and Σβφ is nothing beside its terms."""
        form = self.form
        if not form.is_hard:  # Only the constraints can be at fault, and the draw knows whether they are.
            return "contradiction" in self.draw.quirks
        squares = np.r_[np.diagonal(self.K) + self._radius(), (form.further**2).sum(axis=1)]
        terms = (2e-7 if self.is_linear else 2e-5) * np.abs(beta) @ np.sqrt(squares[form.first])
        self.dual(beta)
        return self._linear_term(beta) > 0 and self._squared_norm_of(beta) <= terms**2

    def primal(self, solution):
        model, name, settings, y = solution.model, self.name, self.draw.parameters, self.y
        assert self.form.has_bias or model.b == 0, "the model has a bias"
        f, squared_norm, rounding = self.values(model)
        penalty, weights = squared_norm / 2, self.weights
        if self.is_linear:
            w = model.w.astype(np.longdouble)
            penalty += settings.get("l1", 0) * np.abs(w).sum()
            A, h = settings.get("constraints", (np.zeros((1, len(w))), 0))
            assert (A @ w >= h - 64 * EPSILON * (np.abs(A) @ np.abs(w))).all(), "w violates a constraint"

        if name == "RankSVM":
            groups = np.asarray(settings["groups"])
            i, j = np.nonzero((groups[:, None] == groups) & (y[:, None] > y))
            excess, rounding, weights = 1 - f[i] + f[j], rounding[i] + rounding[j], weights[i] * weights[j]
        elif name.endswith("SVR") or "LeastSquares" in name:
            excess = np.abs(y - f) - settings.get("epsilon", 0)
        else:
            excess = 1 - y * f
        loss = np.maximum(excess - rounding, 0)
        if self.form.is_hard:
            terms = 0 if self.is_linear else np.diagonal(self.K).max() * np.abs(model.coefficients).sum() / 8
            assert (loss <= 64 * EPSILON * (terms + np.abs(y)) + 4 * rounding).all(), (
                "a row is on the wrong side"
            )
            return penalty
        if "Square" in name:
            loss = loss**2
        elif name == "HuberSVR":
            inner = np.minimum(loss, settings["delta"])
            loss = inner * (loss - inner / 2)
        elif name == "QuantileSVR":
            loss = loss * np.where(y > f, settings["tau"], 1 - settings["tau"])
        return penalty + self.C * (weights @ loss)


class WiderSolution(TightSolution):
    """The variables outside the sum form a group with one more, which has φ = 0 and so frees their sum."""

    def __init__(self, audit, start, **budget):
        super().__init__(audit, np.append(start, 0.0), **budget)

    def _state_dual(self, draw):
        form, exact = self.audit.form, self.exact
        self.first, self.second = np.append(form.first, -1), np.append(form.second, -1)
        self.of_rows = np.flatnonzero(form.first < len(draw.y))
        self.p = exact(np.append(form.margin, 0)) - exact(np.append(form.target, 0))
        self.d = exact(np.append(form.d, 0))
        self.lower = exact(np.append(np.maximum(form.lower, -UNBOUNDED), -UNBOUNDED))
        self.upper = exact(np.append(np.minimum(form.upper, UNBOUNDED), UNBOUNDED))
        in_sum = np.append(form.in_sum, False)
        self.groups = [in_sum, ~in_sum] if form.has_bias else [~in_sum]
        if self.audit.is_linear:
            self.vectors = np.vstack([self.X, exact(form.further), 0 * self.origin])
        else:
            self.K = np.pad(self.audit.K, (0, 1))

    def _block(self, variables):
        first, second = self.first[variables], self.second[variables]
        if self.audit.is_linear:
            vectors = self.vectors[first] - self.vectors[second]
            return vectors @ vectors.T + np.diag(self.d[variables])
        rows = self.K[first] - self.K[second]
        return rows[:, first] - rows[:, second] + np.diag(self.d[variables])

    def _scores(self, others=None):
        net = self.exact(np.zeros(len(self.X) + len(self.audit.form.further) + 1))
        np.add.at(net, self.first, self.beta)
        np.subtract.at(net, self.second, self.beta)
        if not self.audit.is_linear:
            values = self.K @ net if others is None else self.audit.kernel_with(others) @ net[:-1]
        else:
            values = (self.vectors if others is None else self.exact(others) - self.origin) @ (
                net @ self.vectors
            )
        return values[self.first] - values[self.second] if others is None else values

    def decision_values(self, rows):
        if self.audit.form.has_bias:
            self.groups = self.groups[:1]
            return super().decision_values(rows)
        with localcontext(prec=60):
            return self._scores(rows).astype(float), self.name != "RankSVM"
