"""The Newton iteration. `spaces` holds its linear algebra."""

from itertools import count

from svmopt_solvers.certificate.primal import best_multipliers
from svmopt_solvers.forms.qp import StandardForm, Widening
from svmopt_solvers.forms.solver import Hints, Iterates, solver
from svmopt_solvers.methods.newton.spaces import CoefficientSpace, OutOfTimeError, Vector, WeightSpace
from svmopt_solvers.methods.newton.tuning import TUNING
from svmopt_solvers.runtime.arrays import FloatArray, dot


@solver(
    widenings=Widening.ENTROPY,
    refusal=lambda form: None if form.entropy else "it needs a smooth loss",
    max_iter=500,
    patience=64,
)
def newton(form: StandardForm, hints: Hints) -> Iterates:
    """Minimise P(w, b) = ½‖w‖² + Σ C log(1 + exp(−y·f)) by Newton's method with an exact line search.

    With b at its best for w, the gradient is w − Σβ̂φ and the Hessian is I + Σ h·(φ − φ̄)(φ − φ̄)ᵀ. Here
    h = C·σ(f)·σ(−f) is each row's curvature, and φ̄ is the mean of φ weighted by h. Large systems are solved
    by conjugate gradients, only as exactly as the step deserves (Nocedal and Wright, Numerical
    Optimization, section 7.1).
    """
    space = WeightSpace(form.gram, hints) if form.gram.linear else CoefficientSpace(form.gram, hints)
    w = space.start()
    for steps in count():
        f = w.scores + best_multipliers(form, w.scores)[0]
        beta = form.term.best_response(f)
        descent = space.descent(beta, w)
        primal, gap = (
            abs(space.inner(w, w)) / 2 + float(form.term.conjugate(f).sum()),
            abs(space.inner(descent, descent)) / 2,
        )
        estimate = gap / max(primal, abs(primal - gap))
        yield space.iterate(w, estimate=estimate, claim=estimate <= hints.tol, iterations=steps)

        curvature = form.term.curvature(f) + TUNING.least_curvature
        least, most = TUNING.step_accuracy
        try:
            step = space.newton_step(descent, curvature, accuracy=min(max(estimate**0.5, least), most))
        except OutOfTimeError:
            return
        change = step.scores - dot(curvature, step.scores) / curvature.sum()  # The bias moves too.
        length = _best_length(form, f, change, space.inner(descent, step), space.inner(step, step))
        if length == 0:
            return
        w = Vector(w.coordinates + length * step.coordinates, w.scores + length * step.scores)
        if hints.time_left() <= 0:  # The next estimate would cost a product with G.
            yield space.iterate(w, iterations=steps + 1)
            return


def _best_length(
    form: StandardForm, f: FloatArray, change: FloatArray, fall: float, squared_length: float
) -> float:
    """Find the root of P's slope along the step. The slope, unlike its value, is not lost in rounding."""
    from scipy.optimize import brentq

    beta = form.term.best_response(f)

    def slope(length: float) -> float:
        return (
            length * squared_length - fall + dot(beta - form.term.best_response(f + length * change), change)
        )

    if not fall > 0:
        return 0.0
    if slope(TUNING.longest_step) <= 0:
        return TUNING.longest_step
    return float(brentq(slope, 0, TUNING.longest_step, xtol=1e-300, rtol=TUNING.length_accuracy, disp=False))
