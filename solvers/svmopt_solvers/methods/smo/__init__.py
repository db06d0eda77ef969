"""Sequential minimal optimisation, in blocks and with shrinking."""

from svmopt_solvers.methods.smo.loop import smo

__all__ = ["smo"]
