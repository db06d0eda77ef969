"""Keeping a user's solver from changing what the certificate reads.

`g = form.p; g += ...` is an easy slip, and it would have the certificate prove the wrong problem.
"""

from copy import copy, deepcopy
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.solver import Hints, Iterates, Solver, relayed
from svmopt_solvers.gram.features import features_of


def guarded(solver: Solver) -> Solver:
    """Return the solver with a read-only view of the form, and its own copies of the points it is sent."""

    @wraps(solver.method)
    def method(form: Any, hints: Hints, /, **options: Any) -> Iterates:
        iterates = solver(_read_only_form(form), replace(hints, start=deepcopy(hints.start)), **options)
        yield from relayed(iterates, outward=lambda iterate: iterate, inward=deepcopy)

    return replace(solver, method=method)


def _read_only_form(form: Any) -> Any:
    if isinstance(form, GeneralQP):
        return GeneralQP(*map(_read_only, (form.P, form.q, form.A, form.b, form.lower, form.upper)))
    if not isinstance(form, StandardForm):
        return form
    gram = copy(form.gram)
    vars(gram)["diagonal"] = _read_only(form.gram.diagonal)
    if gram.linear or "features" in vars(gram):  # With a linear kernel this may be the caller's own X.
        vars(gram)["features"] = features_of(_read_only(form.gram.features.array))
    return StandardForm(gram, *map(_read_only, (form.p, form.lower, form.upper, form.group, form.sums)))


def _read_only(array: Any) -> Any:
    if sparse.issparse(array):
        return array.copy()  # SciPy itself writes to the parts of a sparse matrix.
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
