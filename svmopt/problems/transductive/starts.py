"""Where the local searches begin."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from svmopt.problems.transductive.pool import Fit
from svmopt.problems.transductive.propagation import propagate
from svmopt.problems.transductive.search import Search
from svmopt_solvers.runtime.arrays import FloatArray

FIRST_PULL = 0.1
"""At the first C*, all unlabelled rows together pull this share of what the labelled ones do."""

_DRAWS = 30
_TERMS = 32


@dataclass(frozen=True)
class Start:
    name: str
    f: FloatArray
    """Decision values for the unlabelled rows."""
    first_C: float


def starts(search: Search, inductive: Fit, random: np.random.Generator) -> Iterator[Start]:
    """Yield starts for ever. Each is made only when the one before it has ended."""
    pool, full = search.pool, search.pool.C_unlabeled
    gentle = min(full, FIRST_PULL * float(np.abs(inductive.point.beta).sum() / pool.weights.sum()))
    yield Start("inductive", inductive.f, gentle)
    # Raising C* in stages would undo the clusters that propagation finds.
    yield Start("propagation", 2 * pool.best_labelling(propagate(pool, search.check_budget)) - 1, full)
    for number in count(1):
        # Every third start forgets most of the best optimum, and the others look near it and far from it.
        first_C = gentle * (full / gentle) ** random.random() if number % 3 == 1 and gentle else full
        yield Start(f"random {number}", _untried(search, random, smooth=number % 3 == 2), first_C)


def _untried(search: Search, random: np.random.Generator, smooth: bool) -> FloatArray:
    """Disturb the best f so far, by more and more, until that gives a labelling not yet fitted.

    The disturbance is noise, or else a random function of the kernel's own kind, which moves whole clusters.
    """
    pool, best = search.pool, _standardised(search.best.f)
    matrix, rows = pool.sample.matrix, pool.sample.rows
    for draw in range(_DRAWS):
        if smooth:
            terms = random.choice(rows, _TERMS)
            noise = 3 * _standardised(matrix.product(rows[len(pool.y) :], terms, random.normal(size=_TERMS)))
        else:
            noise = random.normal(size=len(best)) / 2
        f = best + 1.1**draw * noise
        if hash(pool.best_labelling(f).tobytes()) not in search.tried:
            break
    return np.asarray(f)


def _standardised(f: FloatArray) -> FloatArray:
    return np.asarray((f - f.mean()) / (f.std() or 1.0))
