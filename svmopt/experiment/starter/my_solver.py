"""A plug-in solver: a generator of dual points. svmopt stops it, times it and certifies it."""

from collections.abc import Iterator

import numpy as np

from svmopt import Hints, Iterate, StandardForm, project


def projected_gradient(form: StandardForm, hints: Hints, *, momentum: bool = True) -> Iterator[Iterate]:
    """Minimise ½βᵀGβ + pᵀβ over the feasible set, by steps β ← project(β − (Gβ + p) / L)."""
    direction = np.random.default_rng(hints.seed).normal(size=form.size)
    for _ in range(20):  # The power method finds L, the largest eigenvalue of G.
        direction = form.gram.product(direction / (np.linalg.norm(direction) or 1.0))
    step = 1 / (1.1 * np.linalg.norm(direction) or 1.0)

    beta = ahead = project(form, np.zeros(form.size))
    age = 0
    while True:
        previous = beta
        beta = project(form, ahead - step * (form.gram.product(ahead) + form.p))
        # Momentum grows with age, and restarts when it points uphill.
        age = age + 1 if momentum and (ahead - beta) @ (beta - previous) <= 0 else 0
        ahead = beta + age / (age + 3) * (beta - previous)
        yield Iterate(beta=beta)
