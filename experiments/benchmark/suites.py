"""The suites: which cases, measured how."""

from collections.abc import Callable
from dataclasses import dataclass

from experiments.benchmark import cases, kernel, linear, losses, processes, programs, solvers
from experiments.benchmark.cases import Case
from experiments.benchmark.timing import Bench, Row


@dataclass(frozen=True)
class Suite:
    title: str
    cases: list[Case]
    measure: Callable[[Case, Bench], Row]
    method: str


_AT_THEIR_GAP = (
    "Each peer runs at its default tolerance, and svmopt is asked for the gap of that peer's model. "
    "The time shown for svmopt is at the faster peer's gap. With several classes both use defaults."
)
_AGAINST_LIBLINEAR = (
    'svmopt is asked for a gap of 1e-4. LIBLINEAR is `LinearSVC(loss="hinge", tol=0.1, max_iter=100000)`, '
    "which penalises the bias; its gap is that of its weights in our problem."
)
_AT_DEFAULTS = "Both sides use their defaults. Several classes are each fitted against the rest."
_IN_A_FRESH_PROCESS = "One default fit in a fresh process, on Linux. The peak includes the data."

SUITES = {
    "fit": Suite("Kernel fits", cases.KERNEL_FITS, kernel.fit, _AT_THEIR_GAP),
    "fit-untuned": Suite(
        "Kernel fits that were not tuned on", cases.UNTUNED_KERNEL_FITS, kernel.fit, _AT_THEIR_GAP
    ),
    "small": Suite(
        "A small fit", cases.SMALL_FITS, kernel.small_fit, "At scikit-learn's gap, and with defaults."
    ),
    "predict": Suite("Prediction", cases.PREDICTIONS, kernel.predict, "5,000 rows at once, and one row."),
    "search": Suite(
        "Grid search",
        cases.SEARCHES,
        kernel.search,
        "Five folds of C = 2^(−3, −1, …, 7) and γ = 2^(−7, −5, …, 1), with `n_jobs=2` and defaults. "
        "`GridSearchCV` searches scikit-learn's `SVC`, once; ours is the median of five runs.",
    ),
    "memory": Suite("Memory of a kernel fit", cases.KERNEL_MEMORY, processes.memory, _IN_A_FRESH_PROCESS),
    "start": Suite(
        "Starting up", cases.SMALL_FITS, processes.start, "A whole process that imports and fits."
    ),
    "clarabel": Suite(
        "Linear fits against Clarabel",
        cases.LINEAR_FITS,
        linear.clarabel,
        "svmopt is asked for a gap of 1e-6. Clarabel solves the primal with its defaults, "
        "and is charged only the time that it reports itself, without CVXPY's.",
    ),
    "liblinear": Suite(
        "Linear fits against LIBLINEAR",
        cases.LINEAR_FITS + cases.OTHER_LINEAR_FITS,
        linear.liblinear,
        _AGAINST_LIBLINEAR,
    ),
    "liblinear-untuned": Suite(
        "Linear fits that were not tuned on", cases.UNTUNED_LINEAR_FITS, linear.liblinear, _AGAINST_LIBLINEAR
    ),
    "linearsvc": Suite(
        "`LinearSVC` against scikit-learn's", cases.SQUARED_HINGE_FITS, losses.linear_svc, _AT_DEFAULTS
    ),
    "linearsvc-l1": Suite("`LinearSVC` with an L1 penalty", cases.L1_FITS, losses.linear_svc, _AT_DEFAULTS),
    "multicore": Suite(
        "`LinearSVC` against multi-core LIBLINEAR",
        cases.SQUARED_HINGE_FITS,
        losses.multicore,
        "LIBLINEAR runs `-s 2 -R -B 1` on every core, and is charged only its `train` call. svmopt is asked "
        "for the gap of that model. With several classes both use defaults.",
    ),
    "rehline": Suite(
        "Linear quantile and Huber regression against ReHLine",
        cases.ROBUST_FITS,
        losses.rehline,
        "ReHLine runs at its defaults with a constant column, and its gap is taken in that problem. "
        "svmopt fits a free bias, and is asked for the same gap.",
    ),
    "ranking": Suite(
        "Ranking",
        cases.RANKINGS,
        losses.ranking,
        "The five folds of LETOR 4.0, at the default tolerance. A query with no relevant row counts as 0.",
    ),
    "dense": Suite(
        "The interior-point method on a dense dual",
        cases.DENSE_DUALS,
        solvers.dense_dual,
        "Every solver is asked for a gap of 1e-8. A library is charged only for its last run.",
    ),
    "qp": Suite(
        "Sparse general QPs",
        cases.SPARSE_QPS,
        programs.sparse_qp,
        "Problems of Maros and Mészáros. PIQP runs at its defaults, with no certificate. ipm is asked for "
        "the gap of PIQP's answer, kept between 1e-9 and 1e-5, and its time includes stating the problem.",
    ),
    "scale": Suite("Large linear fits", cases.LINEAR_MEMORY, processes.memory, _IN_A_FRESH_PROCESS),
    "sgd": Suite(
        "An epoch of stochastic gradient descent",
        cases.EPOCHS,
        linear.epoch,
        f"A run of {linear.EPOCHS} epochs with its set-up, divided by their number.",
    ),
    "auto": Suite(
        "auto against our own best solver",
        cases.KERNEL_FITS
        + cases.SMALL_FITS
        + cases.DENSE_DUALS
        + cases.LINEAR_FITS
        + cases.OTHER_LINEAR_FITS,
        solvers.choice,
        "Default tolerance. The other solvers are stopped at 1.5 times auto's time. On kernel problems "
        "above 5,000 rows only smo is tried, and ipm only where rows or features are at most that many.",
    ),
}
