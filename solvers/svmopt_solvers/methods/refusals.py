"""Reasons that several methods give for not taking a form."""

from svmopt_solvers.forms.qp import StandardForm


def needs_linear_kernel(form: StandardForm) -> str | None:
    return None if form.gram.linear else "it needs a linear kernel"
