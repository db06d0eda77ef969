"""A finite box of the size that β is likely to have, from which methods take their starts and step sizes."""

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.runtime.arrays import FloatArray


def typical_box(form: StandardForm, curvature: float = 0.0) -> tuple[FloatArray, FloatArray]:
    """Return the form's box, cut down where a bound is infinite or d keeps β far from it.

    Where d > 0, β is −g/d, and g is of the size of p. A constraint's β must move its own g as far, against
    `curvature` or else G's mean diagonal, and must also balance the pull |β|·‖φ‖ of an ordinary variable.
    """
    if form.is_boxed and form.d is None:
        return form.lower, form.upper
    slope, reach = float(np.abs(form.p).mean()) or 1.0, np.full(form.size, np.inf)
    if form.d is not None:
        np.divide(2 * slope, form.d, reach, where=form.d > 0)
    if len(constraints := form.constraints):
        pulls = np.delete(np.minimum(reach, form.upper - form.lower), constraints)
        reach[constraints] = 2 * slope / (curvature or float(form.gram.diagonal.mean()) or 1.0)
        if len(pulls):
            pull, lengths = np.mean(pulls * np.delete(form.gram.lengths, constraints)), form.gram.lengths
            sized = constraints[lengths[constraints] > 0]
            reach[sized] = np.maximum(reach[sized], pull / lengths[sized])
    nearest = np.clip(0, form.lower, form.upper)
    return np.maximum(form.lower, nearest - reach), np.minimum(form.upper, nearest + reach)
