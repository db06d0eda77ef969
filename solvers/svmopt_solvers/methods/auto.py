"""`auto` picks a method from the problem, and hands over to another when progress stalls."""

from svmopt_solvers.merging import with_twins_merged
from svmopt_solvers.methods.smo import smo
from svmopt_solvers.qp import StandardForm
from svmopt_solvers.solver import Hints, Iterates, solver


@solver(
    takes_indefinite=True,
    max_iter=smo.max_iter,
    max_iter_per_variable=smo.max_iter_per_variable,
    patience=128,
)
def auto(form: StandardForm, hints: Hints) -> Iterates:
    yield from with_twins_merged(smo, form, hints) if form.size > 1000 else smo(form, hints)
