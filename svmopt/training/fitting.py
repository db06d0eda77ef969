"""Training from start to end: read, prepare, tune, fit and cross-validate."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from svmopt.estimators.classifiers import SVC
from svmopt.io.examples import CLASSIFICATION, ONE_CLASS, REGRESSION, Examples, read_examples
from svmopt.io.extremes import extreme_values
from svmopt.io.kernel_file import is_precomputed
from svmopt.io.table import ReadOptions, listed
from svmopt.training import tuning
from svmopt.training.model import Model
from svmopt.training.recipe import PROBLEMS, build_estimator, default_problem, problem_named
from svmopt.training.scores import cross_validate
from svmopt_solvers.errors import InputError

MAX_CLASSES = 1000


def train(
    data: Any,
    target: str | int | None = None,
    *,
    task: str | None = None,
    problem: str | None = None,
    tune: bool = False,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    scale: str = "auto",
    folds: int = 5,
    seed: int = 0,
    options: ReadOptions | None = None,
    say: Callable[[str], None] | None = None,
    **parameters: Any,
) -> Model:
    """Fit a model to a file or a DataFrame, as `svmopt train` does.

    Args:
        task: "classification", "regression" or "one-class". By default the target decides.
        problem: A formulation, such as "NuSVC" or "Transductive".
        tune: Search for those of C, gamma, epsilon and nu that are not given.
        folds: For the cross-validated score and the search. 0 skips the score.
        say: Called with each line of the model's `notes`, as soon as it is known.
        parameters: The estimator's own, such as C, kernel or solver.
    """
    notes: list[str] = []

    def note(*lines: str) -> None:
        notes.extend(lines)
        if say:
            for line in lines:
                say(line)

    if folds < 0 or folds == 1 or not 0 <= seed < 2**32:
        raise InputError("folds must be 0, or 2 or more, and the seed between 0 and 2³² − 1")
    if problem is not None:
        problem = problem_named(problem)
        if task not in (None, PROBLEMS[problem][0]):
            raise InputError(f"{problem} is for {PROBLEMS[problem][0]}, not {task}")
        task = PROBLEMS[problem][0]
    precomputed = is_precomputed(parameters.get("kernel"))
    examples = read_examples(
        data, target, drop, task, keep=keep, categorical=categorical, options=options, precomputed=precomputed
    )
    problem = problem or default_problem(examples.task)
    note(f"Read {len(examples):,} rows from {examples.table.source}.", *examples.notes)
    if examples.task != ONE_CLASS:
        note(*_about_empty_targets(examples, problem))
        _check_target(examples.take(examples.labelled))
    note(_about_task(examples, was_chosen=task is None))
    examples = rows_to_fit(examples, is_transductive=problem == "Transductive")
    note("Features:", *(f"  {line}" for line in examples.preparation(scale).describe()))
    note(*(f"Warning: {warning}" for warning in extreme_values(examples)))

    estimator = build_estimator(problem, examples, parameters)
    if "random_state" in estimator.get_params() and "random_state" not in parameters:
        estimator.set_params(random_state=seed)
    if tune:
        best, how = _tuned(estimator, problem, examples, scale, set(parameters), folds or 5, seed)
        estimator.set_params(**best)
        note(how)
    model = _fit(estimator, scale, examples)
    if examples.schema.precomputed and model.estimator.status_ == "not_convex":
        note("Rounding alone can make a kernel indefinite. If its values were rounded, save all 17 digits.")
    score = None
    if folds:
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                # The search has seen the folds of `seed`, so the score gets others.
                refit = partial(_fit, _without_probabilities(estimator), scale)
                score = cross_validate(examples, refit, folds, (seed + 1) % 2**32)
        except InputError as error:
            note(f"There is no cross-validated score, because on a fold: {error}")
    return replace(model, cross_validation=score, notes=notes)


def rows_to_fit(examples: Examples, is_transductive: bool) -> Examples:
    uses_every_row = is_transductive or examples.task == ONE_CLASS or examples.labelled.all()
    return examples if uses_every_row else examples.take(examples.labelled)


def targets_to_fit(examples: Examples) -> Any:
    """The estimator's y, with None for a row that has no label."""
    if examples.task == ONE_CLASS:
        return None
    if not examples.labelled.all():
        return np.where(examples.labelled, examples.y.astype(object), None)
    return examples.y


def _fit(estimator: Any, scale: str, examples: Examples) -> Model:
    preparation = examples.preparation(scale)
    fitted = clone(estimator).fit(preparation.transform(examples.features), targets_to_fit(examples))
    return Model(examples.schema, preparation, fitted)


def _without_probabilities(estimator: Any) -> Any:
    """Calibration costs five more fits, and changes no prediction."""
    return clone(estimator).set_params(
        **{key: False for key in estimator.get_params() if key == "probability"}
    )


def _tuned(
    estimator: Any, problem: str, examples: Examples, scale: str, fixed: set[str], folds: int, seed: int
) -> tuple[dict[str, float], str]:
    if examples.task == ONE_CLASS:
        raise InputError("a one-class model has no labels to be tuned against. Set nu and gamma yourself")
    if problem == "Transductive":  # only labelled rows can be scored, so the inductive SVM stands in
        shared = {
            key: getattr(estimator, key) for key in ("C", "kernel", "degree", "gamma", "coef0", "solver")
        }
        estimator, examples = SVC(**shared), examples.take(examples.labelled)
    return tuning.tune(_without_probabilities(estimator), examples, scale, fixed, folds, seed)


def _check_target(labelled: Examples) -> None:
    name, source = labelled.target, labelled.table.source
    if not len(labelled):
        raise InputError(f"{source}: the target {name!r} is empty in every row")
    if labelled.task == REGRESSION:
        return
    n_classes = len(pd.unique(labelled.y))
    if n_classes == 1:
        raise InputError(
            f"{source}: the target {name!r} is {labelled.y.tolist()[0]!r} in every row, and two classes are "
            "needed. To learn what these rows have in common, pass --task one-class"
        )
    if n_classes > MAX_CLASSES or n_classes > max(20, 0.9 * len(labelled)):
        raise InputError(
            f"{source}: the target {name!r} has {n_classes:,} different values in {len(labelled):,} rows. "
            f"That is too many classes: they have to repeat, and the limit is {MAX_CLASSES:,}"
        )


def _about_empty_targets(examples: Examples, problem: str) -> list[str]:
    rows = np.flatnonzero(~examples.labelled)
    if not rows.size:
        return []
    if problem == "Transductive":
        return [f"Unlabelled, because the target is empty: {examples.table.places(rows)}."]
    hint = " --problem Transductive learns from such rows too." if examples.task == CLASSIFICATION else ""
    return [f"Left out, because the target is empty: {examples.table.places(rows)}.{hint}"]


def _about_task(examples: Examples, was_chosen: bool) -> str:
    if examples.task == ONE_CLASS:
        unused = f" {examples.target!r} is not used." if examples.target else ""
        return f"Task: one-class; a prediction is 1 for a usual row and -1 for an outlier.{unused}"
    y = examples.y[examples.labelled]
    if examples.task == REGRESSION:
        found, other = f"numbers from {y.min():g} to {y.max():g}", CLASSIFICATION
    else:
        counts = pd.Series(y).value_counts().sort_index()
        found = (
            f"{len(counts)} classes: {listed([f'{label} ({n:,})' for label, n in counts.items()], most=10)}"
        )
        other = REGRESSION
    could_be_other = was_chosen and y.dtype.kind != "O" and not (y % 1).any() and len(np.unique(y)) > 2
    override = f" (--task {other} overrides this.)" if could_be_other else ""
    return f"Task: {examples.task}; {examples.target!r} holds {found}.{override}"
