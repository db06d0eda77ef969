"""The linear classifier whose only penalty is ‖w‖₁. It is not in the standard form."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmopt.problems.audit import RowFunction
from svmopt.problems.base import ConvexProblem
from svmopt.problems.classification import BinaryProblem
from svmopt.problems.models import Classifier
from svmopt.problems.validation import check_positive
from svmopt_solvers.certificate.l1 import L1Form, certify
from svmopt_solvers.forms.results import Point
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.gram.operator import RowGram


class L1SVC(ConvexProblem):
    """Minimise ‖w‖₁ + C Σ (1 − y·f(x))₊², which selects features (Yuan et al., JMLR 11, 2010).

    Its w is no sum over rows, so the model has no support vectors.
    """

    task = "classification"
    form: L1Form

    def __init__(
        self, X: Any, y: Any, C: float = 1.0, *, bias: bool = True, sample_weight: Any = None
    ) -> None:
        self.C = check_positive("C", C)
        self._rows = rows = BinaryProblem(X, y, None, sample_weight)
        rows.sample = rows.sample if bias else rows.sample.uncentred()
        self.y, self.classes, self.kernel = rows.y, rows.classes, rows.kernel
        features = RowGram(rows.sample.matrix, rows.sample.rows).features
        self.form = L1Form(features, rows.y, self.C * rows.weights, bias)

    def certify(self, iterate: Iterate) -> Point:
        return certify(self.form, iterate)

    def model(self, point: Point) -> Classifier:
        return self._rows.model(replace(point, beta=np.zeros(self.form.size)))

    def point_of(self, f: RowFunction) -> tuple[Iterate, float]:
        assert f.w is not None
        has_a_false_bias = f.b != 0 and not self.form.has_bias
        primal = np.inf if has_a_false_bias else float(np.abs(f.w).sum()) + self.form.loss(f.values)
        return Iterate(w=f.w), primal

    def gain(self, point: Point) -> float:
        """Return P at the best constant model, less D."""
        constant = np.full(self.form.size, self.form.best_bias(np.zeros(self.form.size)))
        return self.form.loss(constant) - point.certificate.dual
