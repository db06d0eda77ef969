"""Two small stand-ins for a tall linear problem: a sample, and the problem with its settled rows merged.

Both need each variable to lie between 0 and a limit. A variable's kind is its group and that limit's sign.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.gram.linear import LinearMatrix
from svmopt_solvers.gram.operator import RowGram
from svmopt_solvers.presolve.reduction import Reduction
from svmopt_solvers.runtime.arrays import BoolArray, FloatArray, IntArray, Matrix


def can_screen(form: StandardForm) -> bool:
    return form.gram.linear and not form.hard_margin and not (form.lower * form.upper).any()


def sample_of(form: StandardForm, size: int, random: np.random.Generator) -> StandardForm:
    """Draw about `size` variables, favouring the heavy and the rare, and keep each kind's weight."""
    widths, kinds = form.upper - form.lower, _kinds(form)
    totals = np.bincount(kinds, widths)
    chances = np.minimum(widths * (size / np.count_nonzero(totals) / totals[kinds]), 1)
    rows = np.flatnonzero(random.random(form.size) < chances)
    limits, kinds = (form.lower + form.upper)[rows] / chances[rows], kinds[rows]
    limits *= totals[kinds] / np.bincount(kinds, np.abs(limits))[kinds]
    return _linear_form(form, form.gram.features.take(rows).array, form.p[rows], limits, form.group[rows])


class ScreenedRows(Reduction):
    """Keeps some variables, and merges the others into one for each kind and each sign of the guess at g.

    A merged variable has its members' mean row, and they share it by their widths. So every feasible point
    is one of the whole problem, and the optimum is the whole problem's unless a member is `misplaced`.
    """

    def __init__(self, form: StandardForm, is_kept: BoolArray, g: FloatArray) -> None:
        self._expected_g, self._kept = g, np.flatnonzero(is_kept)
        kept, labels = self._kept, 2 * _kinds(form) + (g > 0)
        self._limits = (form.lower + form.upper) * ~is_kept
        totals = np.bincount(labels, self._limits)
        used = np.flatnonzero(totals)
        self._merged_into, self._totals = np.maximum(np.cumsum(totals != 0) - 1, 0)[labels], totals[used]
        shares = self._limits / self._totals[self._merged_into]
        means = sparse.csc_array(
            (shares, self._merged_into, np.arange(form.size + 1)), (len(used), form.size)
        )
        Z = form.gram.features.array
        reduced = _linear_form(
            form,
            sparse.vstack([Z[kept], means.tocsr() @ Z], format="csr")
            if sparse.issparse(Z)
            else np.vstack([Z[kept], means @ Z]),
            np.concatenate([form.p[kept], means @ form.p]),
            np.concatenate([form.lower[kept] + form.upper[kept], self._totals]),
            np.concatenate([form.group[kept], used // 4]),
        )
        super().__init__(form, reduced)

    def restore(self, iterate: Iterate) -> Iterate:
        """A merged variable at a bound puts its members exactly at theirs."""
        assert iterate.beta is not None
        own, merged = np.split(iterate.beta, [len(self._kept)])
        beta: FloatArray = (merged / self._totals)[self._merged_into]
        beta *= self._limits
        beta[self._kept] = own
        return replace(iterate, beta=beta, lower_multipliers=None, upper_multipliers=None)

    def misplaced(self, g: FloatArray) -> BoolArray:
        """Mark the merged variables whose g has the other sign than was guessed."""
        return np.asarray((g * self._expected_g < 0) & (self._limits != 0))


def _kinds(form: StandardForm) -> IntArray:
    return 2 * form.group + (form.upper > 0)


def _linear_form(
    form: StandardForm, Z: Matrix, p: FloatArray, limits: FloatArray, group: IntArray
) -> StandardForm:
    gram = RowGram(LinearMatrix(Z, centre=False), np.arange(len(p)))
    return replace(
        form, gram=gram, p=p, lower=np.minimum(limits, 0), upper=np.maximum(limits, 0), group=group
    )
