"""Solve random general QPs and LPs whose answers are known by construction, and audit what is claimed.

Awkward data are sums of a few powers of two, so no rounding comes between them and the planted optimum.

The long run: python -m tests.awkward.programs 5000
"""

import sys
import traceback
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from math import inf

import numpy as np
from scipy import sparse

from svmopt import solve
from svmopt.problems import QP

TOL = 1e-5
LIBRARIES = [name for name in ("osqp", "cvxpy", "piqp") if find_spec(name)]


@dataclass
class Program:
    problem: QP
    columns: np.ndarray
    """The factors by which its variables were put into other units."""
    status: str
    optimum: float
    """+∞ if it is infeasible, and −∞ if it is unbounded."""
    doubt: float
    """How far rounding in the data may have moved the optimum."""
    floor: float
    """An optimum below this need not be found to a relative accuracy."""
    is_ordinary: bool
    """Nothing in it is near the limits of float64, so `auto` must find the answer."""


def exact(array):
    return np.vectorize(Fraction, otypes=[object])(array)


def draw(seed, inequalities=False):
    """With `inequalities`, some equations and bounds become rows of Gx ≤ h, and idle rows join them."""
    random = np.random.default_rng(seed)
    status = str(random.choice(["optimal", "infeasible", "unbounded"], p=[0.7, 0.15, 0.15]))
    n = int(random.choice([2, 3, 5, 8, 15, 30, 60, 200], p=[0.15] * 6 + [0.08, 0.02]))
    m = int(random.integers(status == "infeasible", n))
    density = min(random.choice([1.0, 0.5, 3 / n]), 20 / n)

    def integers(*shape):
        return random.integers(-4, 5, shape) * (random.random(shape) < max(density, len(shape) == 1)) * 1.0

    def sometimes(chance, least, most):
        return 2.0 ** random.integers(least, most + 1) if random.random() < chance else 1.0

    # Costs nearly cancel where the bounds' multipliers are `slope` times the rest, and x may be `far` out.
    slope, far, width = sometimes(0.4, -36, -10), sometimes(0.35, 10, 30), sometimes(0.4, 10, 30)
    parallel = sometimes(0.2 * (m > 1 and far == slope == 1), -18, -6)
    is_ordinary = far == parallel == slope == 1
    F, A = integers(random.choice([0, 0, 1, n // 2, n, 2 * n]), n), integers(m, n)
    if random.random() < 0.2:
        F = np.diag(integers(n))
    x, y = integers(n), integers(m)
    if parallel < 1:  # Two nearly equal rows, whose multipliers are huge and opposite.
        A[1] = A[0] + parallel * integers(n)
        y[:2] += np.array([1, -1]) / parallel
    elif m > 2 and random.random() < 0.3:
        A[1] = A[0] + A[2]

    direction = np.r_[1, integers(n - 1)]
    if far > 1 or status == "unbounded":  # Make P and A blind to this direction.
        F[:, 0] -= F @ direction
        A[:, 0] -= A @ direction
    x += (far - 1) * direction
    gaps = [0, 1, 3 * width, 2 * max(far, width)] + [inf, inf] * (random.random() < 0.6)
    lower, upper = x - random.choice(gaps, n), x + random.choice(gaps, n)
    # A slope that rounding the data could undo would leave the status open.
    reach = np.abs(x) + 3 * width * (status == "infeasible")
    terms = (np.abs(F.T @ F) @ reach + np.abs(y) @ np.abs(A)) @ np.abs(direction) + np.abs(y) @ np.abs(
        A
    ) @ reach
    slope = max(slope, 2.0 ** np.ceil(np.log2(terms + reach.sum() + 1) - (48 if status == "optimal" else 41)))
    pressing = np.abs(integers(n)) * np.where(random.random(n) < random.choice([0.3, 1]), slope, 1)
    g = pressing * ((lower == x) * 1.0 - (upper == x))

    if status == "unbounded":
        lower[direction < 0], upper[direction > 0] = -inf, inf
        g[0] -= g @ direction + slope
    if status == "infeasible":  # The first row asks for a little more than the box and the others allow.
        corner = integers(n) * (random.random() < 0.7)
        corner[direction != 0] *= far == 1
        A[0] = corner + (y[1:] * (parallel == 1)) @ A[1:]
        lower[corner < 0], upper[corner > 0] = x[corner < 0], x[corner > 0]
    P, b = F.T @ F, A @ x
    q = g - (P @ x + A.T @ y)
    assert np.array_equal(q + (P @ x + A.T @ y), g)
    b[: status == "infeasible"] += slope
    optimum = {"infeasible": inf, "unbounded": -inf}.get(status) or exact(x) @ (exact(P @ x) / 2 + exact(q))

    spread = random.choice([0, 0, 4, 14])
    is_rounded = is_ordinary and random.random() < 0.6
    exponents = random.uniform if is_rounded else random.integers
    columns, rows, cost = (2.0 ** exponents(-spread, spread + 1, size) for size in (n, m, 1))
    doubt = is_rounded * 1e-14 * cost[0] * np.abs(q).sum() * (10 + width)
    stored = sparse.csr_array if random.random() < 0.5 else np.asarray
    G, h = np.zeros((0, n)), np.zeros(0)
    if inequalities:
        is_split, is_moved = random.random(m) < 0.5, random.random(n) < 0.5
        # One side of an equation keeps the optimum, if it is the side that the multiplier presses on.
        signs, is_pair = np.where(y < 0, -1.0, 1.0)[:, None], is_split & (status != "optimal")
        idle = integers(3, n) * (status != "unbounded")
        G = np.vstack([(signs * A)[is_split], -(signs * A)[is_pair], np.eye(n)[is_moved], idle])
        h = np.r_[(signs[:, 0] * b)[is_split], -(signs[:, 0] * b)[is_pair], upper[is_moved], idle @ x]
        h[-3:] += random.choice([1, 1e20, inf], 3)
        A, b, rows, upper = A[~is_split], b[~is_split], rows[~is_split], np.where(is_moved, inf, upper)
        units = 2.0 ** random.integers(-spread, spread + 1, len(h))
        G, h = G * units[:, None], h * units
    P, A = stored(cost * P * columns * columns[:, None]), stored(A * columns * rows[:, None])
    problem = QP(
        P, cost * q * columns, A, b * rows, lower / columns, upper / columns, G=stored(G * columns), h=h
    )
    return Program(
        problem,
        columns,
        status,
        float(optimum * cost[0]),
        doubt,
        min(1.0, cost[0] * far * width / 50),
        is_ordinary and doubt <= TOL * abs(optimum * cost[0]),
    )


def is_feasible_to_rounding(program, x):
    """Whether Ax = b holds as nearly as float64 can tell, which at a huge x is not very near."""
    qp, size = program.problem.form, len(program.columns)
    lengths = np.r_[np.abs(x[:size] * program.columns).max() / program.columns, np.abs(x[size:])]
    residuals, terms = np.abs(qp.A @ x - qp.b), abs(qp.A) @ lengths + np.abs(qp.b)
    return (residuals <= 1e-14 * terms).all() and (np.clip(x, qp.lower, qp.upper) == x).all()


def faults_of(program, solution):
    certificate, optimum = solution.certificate, program.optimum
    primal, dual, allowance = certificate.primal, certificate.dual, certificate.allowance + program.doubt
    if solution.status in ("optimal", "infeasible", "unbounded") and solution.status != program.status:
        yield f"{solution.status}, but it is {program.status}"
    elif optimum == inf:
        if primal < inf and not is_feasible_to_rounding(program, solution.beta):
            yield f"it is infeasible, but has the upper bound {primal!r}"
    elif not dual - allowance <= optimum <= primal + allowance:
        yield f"[{dual!r}, {primal!r}] ± {allowance:.1e} excludes the optimum {optimum!r}"
    elif (
        solution.status == "optimal"
        and abs(optimum) > allowance
        and abs(primal - optimum) > 2 * TOL * max(abs(optimum), program.floor) + program.doubt
    ):
        yield f"optimal at {primal!r}, but the optimum is {optimum!r}"


def outcomes(seed):
    """Yield the program and each run's name and solution: `auto`, a run cut short, and one library."""
    program, library = draw(seed, inequalities=seed % 4 == 3), LIBRARIES[seed % len(LIBRARIES)]
    yield program, "auto", solve(program.problem)
    yield program, "ipm, cut short", solve(program.problem, "ipm", max_iter=1 + seed % 7)
    yield program, library, solve(program.problem, library, max_iter=2000 if library == "osqp" else None)


def trial(seed, tally=None):
    """Return what is wrong with the answers to one draw, and count their statuses in `tally`."""
    faults = []
    try:
        for program, name, solution in outcomes(seed):
            faults += [f"{name}: {fault}" for fault in faults_of(program, solution)]
            if name == "auto" and program.is_ordinary and solution.status != program.status:
                faults.append(f"auto: {solution.status} on an ordinary {program.status} program")
            if tally is not None:
                tally[name, program.status, solution.status == program.status] += 1
    except Exception:
        faults.append(traceback.format_exc())
    return faults


def main(count=1000, first=0):
    tally, failures = Counter(), 0
    for seed in range(first, first + count):
        for fault in trial(seed, tally):
            failures += 1
            print(f"seed {seed}: {fault}", flush=True)
    for name, status in sorted({key[:2] for key in tally}):
        found = tally[name, status, True]
        print(f"{name}: found {found} of {found + tally[name, status, False]} {status}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
