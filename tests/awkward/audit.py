"""A second opinion on a solution: the textbook primal and dual, in long double, with no code from svmopt."""

import numpy as np

from svmopt import NoModelError, kernels

EPSILON = np.finfo(float).eps


class Audit:
    def __init__(self, draw):
        self.draw, self.name = draw, draw.formulation
        self.is_linear = isinstance(draw.kernel, kernels.Linear)
        X = draw.X.astype(np.longdouble)
        self.is_centred = self.name != "OneClass" and draw.parameters.get("bias", True)
        self.origin = X[0] * (self.is_linear and self.is_centred)
        self.X = X - self.origin
        self.y, self.weights = draw.y.astype(np.longdouble), draw.weights.astype(np.longdouble)
        self.K = self.X @ self.X.T if self.is_linear else self.kernel_with(X)
        self.C, self.nu = draw.parameters.get("C", np.inf), draw.parameters.get("nu")
        self.n = self.weights.sum()

    def kernel_with(self, rows):
        """Return a nonlinear kernel's values between these rows and the training rows."""
        kernel, rows = self.draw.kernel, rows.astype(np.longdouble)
        if isinstance(kernel, kernels.RBF):
            return np.exp(-kernel.gamma * np.array([((self.X - row) ** 2).sum(axis=1) for row in rows]))
        return (kernel.gamma * (rows @ self.X.T) + kernel.coef0) ** kernel.degree

    def own_products(self, rows):
        """Return a nonlinear kernel's K(x, x) for these rows."""
        kernel, squares = self.draw.kernel, (rows.astype(np.longdouble) ** 2).sum(axis=1)
        if isinstance(kernel, kernels.Polynomial):
            return (kernel.gamma * squares + kernel.coef0) ** kernel.degree
        return None if self.is_linear else np.ones(len(rows))

    def is_well_posed(self):
        """Whether float64 can resolve the answer at all. This looks at the problem, never at a solution.

        A kernel model is Σβ·K with |β| up to C, so its values are uncertain by ε·C·K·√n. That must be well
        below the margin (1, or the targets' spread). Where no C sets the scale, the rows must differ in
        feature space by much more than the rounding of K.
        """
        if self.is_linear:
            return True
        size, spread = np.diagonal(self.K).max(), np.diagonal(self.K).mean() - self.K.mean()
        if np.isfinite(self.C):
            margin = np.median(np.abs(self.y - np.median(self.y))) if self.name.endswith("SVR") else 1.0
            heaviest = np.sort(self.weights)[-2 if self.name == "RankSVM" else -1 :].prod()  # Or a pair's.
            return bool(EPSILON * self.C * heaviest * size * np.sqrt(self.n) < 1e-6 * margin)
        return bool(spread == 0 or spread > 1e-8 * size)

    def _squared_norm(self, coefficients):
        return (
            ((self.X.T @ coefficients) ** 2).sum() if self.is_linear else coefficients @ self.K @ coefficients
        )

    def cancels(self, beta, fraction=2e-7):
        """Whether Σβφ is nothing beside its terms, which is what ρ = 0 and `infeasible` claim."""
        return (
            self._squared_norm(beta)
            <= (fraction * (np.abs(beta) @ np.sqrt(np.diagonal(self.K) + self._radius()))) ** 2
        )

    def proves_infeasible(self, beta):
        self.dual(beta)
        return beta.any() and self.cancels(beta, 2e-7 if self.is_linear else 2e-5)

    def _radius(self):
        return np.diagonal(self.K).max() if self.is_linear else 0  # svmopt may have chosen another origin.

    def dual(self, beta):
        """Return the dual value, after checking that β is feasible."""
        beta, y, weights, n = beta.astype(np.longdouble), self.y, self.weights, self.n
        if self.name.endswith("SVR"):
            above, below = beta[: len(y)], -beta[len(y) :]
            alpha, box, coefficients = np.r_[above, below], np.tile(self.C * weights, 2), above - below
            sums = [(coefficients, 0)] + ([(alpha, self.C * self.nu * n)] if self.name == "NuSVR" else [])
            linear = (y - y[0]) @ coefficients - self.draw.parameters.get("epsilon", 0) * alpha.sum()
        elif self.name == "NuSVC":
            alpha, box, coefficients, linear = y * beta, weights, beta, 0
            sums = [(beta, 0), (alpha, self.nu * n)]
        elif self.name == "OneClass":
            alpha, box, coefficients, sums, linear = beta, weights, beta, [(beta, self.nu * n)], 0
        elif self.name == "SVDD":
            alpha, box, coefficients, sums = beta, weights / (self.nu * n), beta, [(beta, 1)]
            linear = beta @ np.diagonal(self.K) / 2
        else:
            alpha, box, coefficients, sums, linear = y * beta, self.C * weights, beta, [(beta, 0)], y @ beta
        assert (alpha >= 0).all() and (alpha <= box * (1 + 1e-14)).all(), "β is outside its box"
        for terms, total in sums:
            assert abs(terms.sum() - total) <= 1e-11 * alpha.sum(), "β misses its sum"
        return linear - self._squared_norm(coefficients) / 2

    def values(self, model):
        """Return the model's f on the rows, its ‖w‖², and the rounding of each value."""
        if self.is_linear:
            X, w = self.X + self.origin, model.w.astype(np.longdouble)
            return X @ w + model.b, w @ w, 16 * EPSILON * (np.abs(X) @ np.abs(w) + abs(model.b))
        coefficients = np.zeros(len(self.y), np.longdouble)
        coefficients[model.support] = model.coefficients
        f = self.K @ coefficients + model.b
        return f, self._squared_norm(coefficients), 16 * EPSILON * (abs(model.b) + np.abs(f))

    def primal(self, solution):
        """Return the model's textbook objective, forgiving only the rounding of each decision value."""
        model, y, weights, n = solution.model, self.y, self.weights, self.n
        f, squared_norm, rounding = self.values(model)

        def loss(shortfall):
            return weights @ np.maximum(shortfall - rounding, 0)

        if self.name == "HardMarginSVC":
            return (
                squared_norm / 2 / min((y * f + rounding).min(), 1) ** 2
                if (y * f + rounding).min() > 0
                else np.inf
            )
        if self.name == "CSVC":
            return squared_norm / 2 + self.C * loss(1 - y * f)
        if self.name == "NuSVC":  # The model was divided by ρ.
            rho = np.longdouble(np.diff(solution.point.multipliers)[0] / 2)
            margins = 1 - np.r_[0, np.logspace(-14, -7, 8)]  # ρ is a free variable, so any value bounds P.
            return rho**2 * squared_norm / 2 + rho * min(loss(m - y * f) - self.nu * n * m for m in margins)
        if self.name.endswith("SVR"):
            tube = self.C * self.nu * n * model.epsilon if self.name == "NuSVR" else 0
            return (
                squared_norm / 2 + tube + self.C * (loss(y - f - model.epsilon) + loss(f - y - model.epsilon))
            )
        if self.name == "OneClass":
            return squared_norm / 2 + self.nu * n * model.b + loss(-f)
        if self.is_linear:
            distances, rounding = ((self.X + self.origin - model.w) ** 2).sum(axis=1), 0
        else:
            distances = np.diagonal(self.K) - 2 * (f - model.b) + squared_norm
        return (model.squared_radius + loss(distances - model.squared_radius) / (self.nu * n)) / 2

    def confirm_optimal(self, solution, tol):
        dual = self.dual(solution.beta)
        try:
            primal = self.primal(solution)
        except NoModelError:
            assert self.cancels(solution.beta), "no model, though w is not 0"
            return
        # SVDD's objective is a difference of kernel values, and may be nothing but their rounding.
        floor = 100 * EPSILON * np.diagonal(self.K).max() if self.name == "SVDD" else 0
        gap, objective = primal - dual, max(abs(primal), abs(dual))
        assert np.isfinite(gap), "the true gap is infinite"
        assert gap <= 2 * tol * objective + floor, f"the true gap is {float(gap / objective):.1e}"
