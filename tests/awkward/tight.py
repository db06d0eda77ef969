"""A tight solution with no code from svmopt: the textbook active-set method, in extended precision.

A linear kernel, whose columns' scales may differ by 1e12, is solved in 60 digits, and others in long double.
"""

from decimal import Decimal, localcontext

import numpy as np

MOST_STEPS = 100
MOST_MOVING = 40
"""A step moves this many free variables with the highest gradients, and as many with the lowest."""


def as_decimals(values):
    return np.vectorize(Decimal, otypes=[object])(np.asarray(values, dtype=float))


def as_long_doubles(values):
    return np.asarray(values, dtype=np.longdouble)


class TightSolution:
    """The optimum of a draw. `start` is a feasible β, which saves steps and cannot change the result."""

    of_rows = slice(None)
    """The variables whose scores are decision values."""

    def __init__(self, audit, start, steps=MOST_STEPS):
        self.audit, self.name = audit, audit.name
        self.exact = as_decimals if audit.is_linear else as_long_doubles
        self.epsilon = self.exact([1e-55 if audit.is_linear else 2e-19])[0]
        with localcontext(prec=60):
            draw = audit.draw
            self.origin, self.d = self.exact(draw.X[0] * audit.is_centred), 0
            self.X = self.exact(draw.X) - self.origin
            self._state_dual(draw)
            self.beta = np.minimum(np.maximum(self.exact(start), self.lower), self.upper)
            self.is_settled = self._descend(steps)

    def _state_dual(self, draw):
        """Minimise ½βᵀKβ + pᵀβ within a box, while the sum of each group stays as it is."""
        y, weights, n = self.exact(draw.y), draw.weights, len(draw.y)
        C = draw.parameters.get("C", 1e300 if self.name == "HardMarginSVC" else 1.0)
        self.rows, signs, size = np.arange(n), draw.y, C * weights
        if self.name.endswith("SVR"):
            self.rows, signs, size = np.tile(self.rows, 2), np.repeat([1, -1], n), np.tile(size, 2)
            self.p = self.exact(signs * draw.parameters.get("epsilon", 0.0)) - np.tile(y, 2)
        elif self.name == "SVDD":
            signs, size = np.ones(n), weights / (draw.parameters["nu"] * weights.sum())
            self.p = -((self.X**2).sum(axis=1) if self.audit.is_linear else np.diagonal(self.audit.K)) / 2
        elif self.name == "OneClass":
            signs, self.p = np.ones(n), 0 * y
        else:
            self.p = 0 * y if self.name == "NuSVC" else -y
        self.lower, self.upper = (
            self.exact(np.minimum(signs * size, 0)),
            self.exact(np.maximum(signs * size, 0)),
        )
        self.groups = [signs > 0, signs < 0] if self.name.startswith("Nu") else [signs != 0]

    def _block(self, variables):
        rows = self.rows[variables]
        return self.X[rows] @ self.X[rows].T if self.audit.is_linear else self.audit.K[np.ix_(rows, rows)]

    def _scores(self, others=None):
        """Return ⟨w, φ⟩ for each variable, or for other rows."""
        used = np.flatnonzero(self.beta)
        if self.audit.is_linear:
            w = self.beta[used] @ self.X[self.rows[used]] if len(used) else 0 * self.origin
            return (self.X @ w)[self.rows] if others is None else (self.exact(others) - self.origin) @ w
        K = self.audit.K[self.rows] if others is None else self.audit.kernel_with(others)
        return K[:, self.rows[used]] @ self.beta[used]

    def _descend(self, steps):
        """Return whether the KKT conditions came to hold. If the work ran out, β is still no worse."""
        free = (self.beta > self.lower) & (self.beta < self.upper)
        largest_entry = np.abs(np.diagonal(self.audit.K)).max()
        self.shift = 100 * self.epsilon * self.exact([float(largest_entry) or 1.0])[0]
        for _ in range(steps):
            scores = self._scores()
            self.gradient = gradient = scores + self.p + self.d * self.beta
            noise = self.shift * np.abs(self.beta).sum() / 100 + np.median(np.abs(self.p)) / 10**14
            enough = np.ptp(scores[self.of_rows]) / 10**6 + noise
            violation, pair = max((self._worst_pair(group) for group in self.groups), key=lambda v: v[0])
            if violation <= enough:
                return True
            if all(np.ptp(gradient[free & group]) <= enough for group in self.groups if (free & group).any()):
                free[pair] = True
            self._step(free, gradient)
        self.gradient = self._scores() + self.p + self.d * self.beta
        return False

    def _worst_pair(self, group):
        rising, falling = (
            np.flatnonzero(group & can) for can in (self.beta < self.upper, self.beta > self.lower)
        )
        if not (len(rising) and len(falling)):
            return 0, []
        pair = [rising[self.gradient[rising].argmin()], falling[self.gradient[falling].argmax()]]
        return self.gradient[pair[1]] - self.gradient[pair[0]], pair

    def _step(self, free, gradient):
        """Go to the minimum over the free variables, or as far as the first bound."""
        ordered = [np.flatnonzero(free & group)[np.argsort(gradient[free & group])] for group in self.groups]
        ends = MOST_MOVING // (4 if self.audit.is_linear and self.X.shape[1] < 10 else 1)
        moving = np.unique(np.concatenate([np.r_[order[:ends], order[-ends:]] for order in ordered]))
        sums = self.exact([group[moving] for group in self.groups if group[moving].any()])
        curvature = self._block(moving) + self.shift * self.exact(np.eye(len(moving)))
        system = np.block([[curvature, sums.T], [sums, 0 * (sums @ sums.T)]])
        step = _eliminate(system, np.r_[-gradient[moving], 0 * sums[:, 0]])[: len(moving)]
        for members in sums:  # Rounding must not change a group's sum.
            step = step - members * (members @ step) / members.sum()
        bounds = np.where(step > 0, self.upper[moving], self.lower[moving])
        room = [
            (bound - x) / d if d else 2 for bound, x, d in zip(bounds, self.beta[moving], step, strict=True)
        ]
        first = int(np.argmin(room))
        self.beta[moving] += min(room[first], 1) * step
        if room[first] <= 1:
            self.beta[moving[first]], free[moving[first]] = bounds[first], False

    def decision_values(self, rows):
        """Return f for these rows, and whether its bias (and ν-SVC's ρ) is the only optimal one."""
        with localcontext(prec=60):
            scores = self._scores(rows)
            slack = np.abs(self.beta).sum() / 10**11
            multipliers, is_unique = [], self.is_settled
            for group in self.groups:
                rising, falling = (
                    group & (self.beta < self.upper - slack),
                    group & (self.beta > self.lower + slack),
                )
                is_unique &= bool((rising & falling).any())
                ends = [self.gradient[rising].min()] if rising.any() else []
                ends += [self.gradient[falling].max()] if falling.any() else []
                multipliers.append(-sum(ends) / max(len(ends), 1))
            values = scores + sum(multipliers) / len(multipliers)
            if self.name == "SVDD":
                own = self.audit.own_products(rows)
                values = 2 * values - (
                    ((self.exact(rows) - self.origin) ** 2).sum(axis=1) if own is None else own
                )
            if self.name == "NuSVC" and is_unique:
                values = values / ((multipliers[1] - multipliers[0]) / 2)
            return values.astype(float), is_unique


def _eliminate(matrix, right):
    """Gaussian elimination with partial pivoting, in whatever numbers the matrix holds."""
    table = np.column_stack([matrix, right])
    for k in range(len(table)):
        pivot = k + int(np.abs(table[k:, k]).argmax())
        table[[k, pivot]] = table[[pivot, k]]
        table[k, k:] = table[k, k:] / table[k, k]
        table[k + 1 :, k:] -= np.outer(table[k + 1 :, k], table[k, k:])
    for k in reversed(range(len(table))):
        table[:k, -1] -= table[:k, k] * table[k, -1]
    return table[:, -1]


def drift(model, tight, rows):
    """Return the largest error of the decision values over their spread, which has a floor for rounding."""
    values, (expected, is_unique) = model.decision_function(rows), tight.decision_values(rows)
    if not is_unique:
        if tight.name == "NuSVC" and expected.std():
            expected = expected * (values.std() / expected.std())
        expected = expected + np.median(values - expected)
    if tight.name == "SVDD" and tight.audit.is_linear:
        terms = np.abs(rows - model.w).max(axis=0) @ np.abs(model.w) + model.squared_radius
    elif tight.audit.is_linear:
        terms = (np.abs(rows) @ np.abs(model.w)).max() + abs(model.b)
    else:
        terms = np.abs(model.coefficients).sum() * float(np.diagonal(tight.audit.K).max()) + abs(model.b)
    margin = np.median(np.abs(tight.audit.draw.y)) if tight.name[-3:] in ("SVR", "SVC") else 0.0
    margin = 1.0 if tight.name == "RankSVM" else margin
    # Where ½‖w‖² is below the rounding of the loss, float64 fixes w only to the root of that rounding.
    is_lost = model.norm**2 < 1e-15 * float(np.abs(tight.beta).sum()) * margin
    rounding = 1e-10 * terms + (1e-6 if is_lost else 1e-10) * margin
    return float(np.abs(values - expected).max() / max(expected.std(), rounding, 1e-300))
