"""Seeded random problems on awkward data."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svmopt import kernels, problems

FORMULATIONS = ["HardMarginSVC", "CSVC", "CSVC", "NuSVC", "EpsilonSVR", "NuSVR", "OneClass", "SVDD"]
WIDER = 1_000_000
"""The seeds from this one on draw the formulations below, with options."""
WIDER_FORMULATIONS = [
    *(
        "SquaredHingeSVC",
        "LeastSquaresSVC",
        "LeastSquaresSVR",
        "SquaredEpsilonSVR",
        "HuberSVR",
        "QuantileSVR",
    ),
    *("RankSVM", "CSVC", "EpsilonSVR"),
]
SOLVERS = ["smo", "ipm", "osqp", "cvxpy", "sgd", "gsvm", "cd", "cutting_plane"]
FRESH_ROWS = 40


@dataclass
class Draw:
    formulation: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    kernel: kernels.Kernel
    parameters: dict
    is_sparse: bool
    solver: str
    quirks: list
    fresh: np.ndarray
    """Further rows from the same source."""

    def problem(self):
        X = sparse.csr_array(self.X) if self.is_sparse else self.X
        data = (X,) if self.formulation in ("OneClass", "SVDD") else (X, self.y)
        kind = getattr(problems, self.formulation)
        return kind(*data, kernel=self.kernel, sample_weight=self.weights, **self.parameters)

    def shuffled(self):
        order = np.random.default_rng(0).permutation(len(self.y))
        moved = {name: value[order] if name == "groups" else value for name, value in self.parameters.items()}
        return replace(self, X=self.X[order], y=self.y[order], weights=self.weights[order], parameters=moved)

    def __str__(self):
        parameters = " ".join(f"{name}={x:.2g}" for name, x in self.parameters.items() if np.isscalar(x))
        return f"{self.formulation} {parameters} {self.kernel} {self.X.shape} {' '.join(self.quirks)}"


def draw(seed):
    rng = np.random.default_rng(seed)
    quirks = []

    def sometimes(name, chance):
        if happens := rng.random() < chance:
            quirks.append(name)
        return happens

    def power_of_ten(low, high, size=None):
        return 10.0 ** rng.uniform(low, high, size)

    n, d = int(rng.integers(4, 120)), int(rng.integers(1, 7))
    positives = max(1, int(n * rng.uniform(0.2, 0.8)))
    if sometimes("two-rows", 0.05):
        n, positives = 2, 1
    elif sometimes("imbalanced", 0.1):
        n, positives = (1001 if rng.random() < 0.1 else n), 1
    if sometimes("large", 0.2):  # Past the size up to which `auto` polishes anyway.
        n, positives = (large := int(rng.integers(510, 800))), max(1, positives * large // n)
    if n < (500 if seed < WIDER else 40) and sometimes("wide", 0.1 if seed < WIDER else 0.3):
        d = n + int(rng.integers(1, 50))
    signs = rng.permutation(np.where(np.arange(n) < positives, 1.0, -1.0))
    centres = rng.choice([0.3, 1.0, 4.0]) * np.r_[signs, rng.choice(signs, FRESH_ROWS)][:, None] / np.sqrt(d)
    rows = rng.normal(size=(n + FRESH_ROWS, d)) + centres
    X, fresh = rows[:n], rows[n:]
    targets = X @ rng.normal(size=d) / np.sqrt(d) + 0.3 * rng.normal(size=n)

    if n > 2 and sometimes("equal-rows", 0.2):
        for sign in (1, -1):
            members = np.flatnonzero(signs == sign)
            originals = rng.choice(members[: len(members) // 2 + 1], len(members))
            X[members], targets[members] = X[originals], targets[originals]
    if sometimes("conflicts", 0.12):
        X[np.argmax(signs)] = X[np.argmin(signs)]
    if sometimes("constant-column", 0.15):
        rows[:, rng.integers(d)] = rng.choice([0.0, 1.0, 7.3])
    if sometimes("offset", 0.2):
        rows += power_of_ten(0, 6, d)
    if sometimes("column-scales", 0.3):
        rows *= power_of_ten(-6, 6, d)
    if sometimes("target-scale", 0.3):
        targets = targets * power_of_ten(-4, 4) + rng.choice([0.0, 1e4])
    weights = rng.choice([0.5, 1.0, 3.0], n) if sometimes("weights", 0.2) else np.ones(n)
    if n > 20 and sometimes("wild-targets", 0.15):
        targets[rng.choice(n, n // 50 + 1)] = targets.std() * power_of_ten(3, 10) * rng.choice([-1, 1])
    if "conflicts" in quirks and sometimes("heavy-conflicts", 0.4):
        weights[[np.argmax(signs), np.argmin(signs)]] = power_of_ten(3, 7)

    extreme = power_of_ten(-7, 4) if sometimes("extreme-gamma", 0.25) else 1.0
    kernel = [
        kernels.Linear(),
        kernels.RBF(float(extreme / (X.var(axis=0).sum() or 1.0))),
        kernels.Polynomial(int(rng.integers(2, 5)), float(extreme / ((X**2).mean() * d or 1.0)), 1.0),
    ][rng.choice(3, p=[0.4, 0.4, 0.2])]

    formulation = str(rng.choice(FORMULATIONS))
    C = power_of_ten(-8, 8) if sometimes("extreme-C", 0.4) else power_of_ten(-1, 2)
    nu = rng.choice([1e-6, 1e-3, 1.0]) if sometimes("extreme-nu", 0.3) else rng.uniform(0.05, 0.95)
    largest_nu = 2 * min(weights[signs > 0].sum(), weights[signs < 0].sum()) / weights.sum()
    parameters = {
        "HardMarginSVC": {},
        "CSVC": {"C": C},
        "NuSVC": {"nu": nu * largest_nu},
        "EpsilonSVR": {
            "C": C,
            "epsilon": rng.choice([0.0, 0.1, 0.1, 5.0]) * np.median(np.abs(targets - np.median(targets))),
        },
        "NuSVR": {"C": C, "nu": nu},
    }.get(formulation, {"nu": nu})
    y = targets if formulation.endswith("SVR") else signs
    able = SOLVERS if isinstance(kernel, kernels.Linear) else SOLVERS[:-2]
    solver = str(rng.choice(able[:2] if n > 500 else able))
    is_sparse = sometimes("sparse", 0.15)
    plain = Draw(formulation, X, y, weights, kernel, parameters, is_sparse, solver, quirks, fresh)
    return plain if seed < WIDER else _widened(plain, signs, targets, C, rng, sometimes)


def _widened(plain, signs, targets, C, rng, sometimes):
    """Return another loss on the same rows, with options."""
    name, X, n = str(rng.choice(WIDER_FORMULATIONS)), plain.X, len(signs)
    y, spread = signs if name.endswith("SVC") else targets, np.median(np.abs(targets - np.median(targets)))
    parameters = {"C": np.inf if name in ("CSVC", "EpsilonSVR") and sometimes("hard", 0.3) else C}
    if "Epsilon" in name:
        parameters["epsilon"] = spread * rng.choice(
            [0.0, 0.1, 0.1, 5.0] if parameters["C"] == C else [0, 1, 3, 9]
        )
    elif name == "HuberSVR":
        parameters["delta"] = (spread or 1.0) * 10 ** rng.uniform(-3, 2)
    elif name == "QuantileSVR":
        parameters["tau"] = rng.choice([1e-4, 0.1, 0.5, 0.9, 0.999])
    if name == "RankSVM":
        groups = rng.integers(1 + n // rng.choice([2, 8, 20][: 2 + (n < 200)]), size=n)
        parameters["groups"] = groups
        y = np.digitize(targets, np.quantile(targets, [0.5, 0.8])) * 1.0 if sometimes("grades", 0.6) else y
        y = y if np.ptp(y) else np.arange(n) % 2.0
        groups[[y.argmin(), y.argmax()]] = 0
    elif sometimes("no-bias", 0.25):
        parameters["bias"] = False

    if isinstance(plain.kernel, kernels.Linear):
        scales = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
        if sometimes("l1", 0.45):
            parameters["l1"] = min(C, 1e3) * np.median(scales) * 10 ** rng.uniform(-3, 2)
        if sometimes("constraints", 0.45):
            unit = (spread or 1.0) if name.endswith("SVR") else 1.0
            parameters["constraints"] = _constraints(scales / unit, rng, sometimes)
    return replace(plain, formulation=name, y=y, parameters=parameters)


def _constraints(scales, rng, sometimes):
    """Return A and h, which some w of about the size 1/scales meets, unless they contradict each other."""
    if sometimes("nonnegative", 0.3):
        return np.eye(len(scales)), np.zeros(len(scales))
    A = rng.normal(size=(int(rng.integers(1, 6)), len(scales))) * scales
    values = A @ (rng.normal(size=len(scales)) / scales)
    h = values - rng.exponential(size=len(A))
    if sometimes("equality", 0.3):
        return np.vstack([A, -A[0]]), np.r_[values[0], h[1:], -values[0]]
    if sometimes("contradiction", 0.15):
        return np.vstack([A, -A.sum(axis=0)]), np.r_[h, 0.1 - h.sum()]
    return A, h
