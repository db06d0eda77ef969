"""Running a library that cannot be stepped: one result per run, each at a tighter tolerance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from svmopt_solvers.external.program import Answer, Program
from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.solver import Hints, Iterate, Iterates
from svmopt_solvers.methods.ipm import proof_of_no_optimum

TIGHTEST = 1e-13
LOOSEST = 1e-3
"""The range of tolerances that libraries are given."""
_TIGHTENING = 30
_FAIR_TRIAL = 100
"""A library that has not converged in this many iterations has failed."""


@dataclass(frozen=True)
class LibraryRun:
    """What one run of a library gave."""

    answer: Answer | None
    """None if it failed, or says that the problem is infeasible or unbounded."""
    iterations: int = 0
    solved: bool = False


def tightening_runs(
    form: StandardForm | GeneralQP, program: Program, hints: Hints, run: Callable[[float], LibraryRun]
) -> Iterates:
    """Call `run(tolerance)` until the driver is content, or the library fails.

    A library's word that there is no optimum proves nothing, and few give their ray. The proof is then
    sought separately, and nothing else of that search is passed on.
    """
    tolerance, is_first = min(hints.tol, LOOSEST), True
    while True:
        result = run(tolerance)
        was_cut_short = hints.max_iter <= result.iterations < _FAIR_TRIAL or hints.time_left() <= 0
        if not (result.solved or was_cut_short) and (proof := proof_of_no_optimum(form, hints)):
            yield replace(proof, iterations=result.iterations)
        if result.answer and _is_finite(result.answer):
            iterate = program.read(result.answer)
            yield replace(iterate, claim=result.solved, iterations=result.iterations, restart=not is_first)
        elif is_first or result.iterations >= hints.max_iter:  # There is no point, but the steps were spent.
            yield Iterate(iterations=result.iterations, restart=not is_first)
        if not result.solved:
            return
        if tolerance <= TIGHTEST:  # Only the library is content, so there may be no optimum after all.
            if proof := proof_of_no_optimum(form, hints):
                yield replace(proof, iterations=result.iterations)
            return
        tolerance, is_first = max(tolerance / _TIGHTENING, TIGHTEST), False


def _is_finite(answer: Answer) -> bool:
    return all(np.isfinite(part).all() for part in vars(answer).values())


def missing_extra(package: str) -> str | None:
    """Return the refusal for an optional library that is not installed."""
    return None if find_spec(package) else f"{package} is not installed: pip install {package}"
