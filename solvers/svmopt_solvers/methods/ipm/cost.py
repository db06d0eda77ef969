"""What each path costs in time and memory, and so which to take. Times are for one core, and rough."""

import numpy as np
from scipy import sparse

from svmopt_solvers.arrays import largest
from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.linalg.kkt import is_sparse
from svmopt_solvers.methods.ipm.screening import rows_per_step
from svmopt_solvers.runtime import costs

_NARROW = 300
"""Up to this many features the low-rank path is always quick, and it is the more accurate."""

_STIFF = 1e9
_NARROW_IF_STIFF = 4000
"""Where C·‖φ‖² is this large, G's rounding hides the margin, and the low-rank path is worth waiting for."""


def choose_path(form: StandardForm, path: str = "auto") -> str:
    if path != "auto":
        return path
    if not form.gram.linear:
        return "dense"
    stiffness = 0.0 if form.hard_margin else largest((form.upper - form.lower) * form.gram.diagonal)
    is_stiff = stiffness > _STIFF * largest(form.p) > 0
    is_narrow = form.gram.features.shape[1] <= (_NARROW_IF_STIFF if is_stiff else _NARROW)
    return "low_rank" if is_narrow or _low_rank_seconds(form) < _dense_seconds(form) else "dense"


def expected_seconds(form: StandardForm) -> float:
    """Guess the time of a whole solve, to within a factor of two or three."""
    return _low_rank_seconds(form) if choose_path(form) == "low_rank" else _dense_seconds(form)


def needed_bytes(form: StandardForm | GeneralQP, path: str = "auto") -> float:
    if isinstance(form, GeneralQP):
        stored = 64.0 * (form.P.size + form.A.size) if sparse.issparse(form.P) else 24.0 * form.P.size
        return float(stored) + (0.0 if is_sparse(form.P, form.A) else 16.0 * (form.size + len(form.b)) ** 2)
    if choose_path(form, path) == "dense":
        return 16.0 * _rows(form) ** 2
    if not form.gram.linear:
        return 0.0  # The factor's rank is not known yet. It checks its own size as it grows.
    Z = form.gram.features
    return float(12 * Z.entries + 40 * Z.shape[1] ** 2 + 240 * form.size)


def _rows(form: StandardForm) -> int:
    """The size of the dense path's matrix, before equal rows are found."""
    return int(np.count_nonzero(np.bincount(form.gram.rows))) if isinstance(form.gram, RowGram) else form.size


def _dense_seconds(form: StandardForm) -> float:
    n = float(_rows(form))
    return 3e-3 + (3e-8 + form.gram.matrix.entry_seconds) * n**2 + 3.5e-11 * n**3


def _low_rank_seconds(form: StandardForm) -> float:
    Z = form.gram.features
    whole_step = Z.gram_seconds + 10 * Z.product_seconds + costs.VECTOR_PASSES * form.size
    steps = 12 + 20 * (form.size > 5000 and Z.is_sparse)
    fixed = costs.cholesky_seconds(Z.shape[1]) + costs.PYTHON_STEP
    return steps * (whole_step * rows_per_step(form) / form.size + fixed)
