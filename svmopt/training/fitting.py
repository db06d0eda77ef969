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
from svmopt.estimators.shared.kernel_choice import refuses_negative_features
from svmopt.estimators.transductive import TransductiveSVC
from svmopt.io.columns.robust import usual_values
from svmopt.io.constraints import read_constraints
from svmopt.io.examples import (
    CLASSIFICATION,
    NUMERIC_TASKS,
    ONE_CLASS,
    RANKING,
    REGRESSION,
    Examples,
    read_examples,
)
from svmopt.io.libsvm.kernel_file import is_precomputed
from svmopt.io.rows.extremes import extreme_values
from svmopt.io.rows.unlabelled import has_svmlight_labels, zero_as_unlabelled
from svmopt.io.table import ReadOptions, listed
from svmopt.problems.base import Problem
from svmopt.problems.catalog import DEFAULTS
from svmopt.problems.ranking import RankSVM
from svmopt.training import tuning
from svmopt.training.model import Model
from svmopt.training.recipe import build_estimator, for_prepared_rows, problem_named
from svmopt.training.scores import cross_validate
from svmopt_solvers.runtime.errors import InputError

MAX_CLASSES = 1000
_LEAST_ROWS_TO_CHOOSE_C = 50
_ENOUGH_TO_SCORE_A_SEARCH = 1000  # held-out rows; each further fold would cost another search


def train(
    data: Any,
    target: str | int | None = None,
    *,
    task: str | None = None,
    problem: str | type[Problem] | None = None,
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
        task: "classification", "regression", "one-class" or "ranking". By default the target decides, but a
            file with query ids is ranked.
        problem: A formulation, such as "NuSVC" or "Transductive", or the class of your own.
        tune: Search for those of C, gamma, epsilon and nu that are not given.
        folds: For the cross-validated score and the search. 0 skips the score.
        say: Called with each line of the model's `notes`, as soon as it is known.
        parameters: The estimator's own, such as C, kernel or solver, and the options bias, l1 and
            constraints. Those are in the file's units: see `read_constraints`.
    """
    notes: list[str] = []

    def note(*lines: str) -> None:
        notes.extend(lines)
        if say:
            for line in lines:
                say(line)

    if folds < 0 or folds == 1 or not 0 <= seed < 2**32:
        raise InputError("folds must be 0, or 2 or more, and the seed between 0 and 2³² − 1")
    kind = None if problem is None else problem_named(problem)
    if kind and task not in (None, kind.task):
        raise InputError(f"{kind.__name__} is for {kind.task}, not {task}")
    task = kind.task if kind else task
    precomputed = is_precomputed(parameters.get("kernel"))
    examples = read_examples(
        data,
        target,
        drop,
        task,
        keep=keep,
        categorical=categorical,
        options=options,
        precomputed=precomputed,
        may_rank=True,
    )
    kind = kind or (RankSVM if examples.task == RANKING else DEFAULTS[examples.task])
    note(f"Read {len(examples):,} rows from {examples.table.source}.", *examples.notes)
    if kind.transductive and has_svmlight_labels(examples):
        examples = zero_as_unlabelled(examples)
        note("The labels are -1, 0 and 1, so 0 counts as an empty target, as in SVMlight's files.")
    if examples.task != ONE_CLASS:
        note(*_about_empty_targets(examples, kind.transductive))
        _check_target(examples.take(examples.labelled))
    note(_about_task(examples, was_chosen=task is None))
    examples = rows_to_fit(examples, kind.transductive)
    if parameters.get("constraints") is not None:
        parameters["constraints"] = read_constraints(parameters["constraints"], examples.schema)
        scale = "standard" if scale == "auto" else scale  # A weight has no units once its feature is bent.
    estimator = build_estimator(kind, examples, parameters)
    if "random_state" in estimator.get_params() and "random_state" not in parameters:
        estimator.set_params(random_state=seed)

    if scale == "auto" and refuses_negative_features(estimator.kernel):
        scale = "none"

    def prepare(rows: Examples) -> Any:
        return rows.preparation(scale, linear=estimator.kernel == "linear")

    note("Features:", *(f"  {line}" for line in prepare(examples).describe(examples.features)))
    note(*(f"Warning: {warning}" for warning in extreme_values(examples)))

    def search(rows: Examples) -> tuning.Search:
        return tuning.Search(_stand_in(estimator), rows.take(rows.labelled), prepare, folds or 5, seed)

    def fit(template: Any, rows: Examples, report: Callable[[str], None] = lambda _: None) -> Model:
        if tune:
            best, how = tuning.tune(_stand_in(estimator), search(rows), set(parameters))
            template = clone(template).set_params(**best)
            report(how)
        return _fit(template, prepare(rows), rows)

    if tune and examples.task == ONE_CLASS:
        raise InputError("a one-class model has no labels to be tuned against. Set nu and gamma yourself")
    if not tune and "C" in estimator.get_params().keys() - parameters and _has_far_targets(examples):
        cost = tuning.cost_for_the_tails(estimator, search(examples))
        if cost != estimator.C:
            note(
                f"C is raised from {estimator.C:g} to {cost:g}, because the features predict the far targets."
            )
            estimator.set_params(C=cost)
    model = fit(estimator, examples, note)
    if examples.schema.precomputed and model.estimator.status_ == "not_convex":
        note("Rounding alone can make a kernel indefinite. If its values were rounded, save all 17 digits.")
    score = None
    if folds:
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                # Each fold repeats the search, or the score would favour what was chosen on its rows.
                refit = partial(fit, _without_probabilities(estimator))
                enough = _ENOUGH_TO_SCORE_A_SEARCH if tune else None
                score = cross_validate(examples, refit, folds, (seed + 1) % 2**32, enough)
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


def _fit(estimator: Any, preparation: Any, examples: Examples) -> Model:
    X, y = preparation.transform(examples.features), targets_to_fit(examples)
    fitted = for_prepared_rows(estimator, preparation, X).fit(X, y, **examples.fit_arguments)
    return Model(examples.schema, preparation, fitted)


def _without_probabilities(estimator: Any) -> Any:
    """Calibration costs five more fits, and changes no prediction."""
    return clone(estimator).set_params(
        **{key: False for key in estimator.get_params() if key == "probability"}
    )


def _stand_in(estimator: Any) -> Any:
    """What a search fits. It scores only labelled rows, so an inductive SVM replaces a transductive one."""
    if not isinstance(estimator, TransductiveSVC):
        return _without_probabilities(estimator)
    shared = ("C", "kernel", "degree", "gamma", "coef0", "class_weight", "solver")
    return SVC(**{key: getattr(estimator, key) for key in shared})


def _has_far_targets(examples: Examples) -> bool:
    """Whether outliers give a regression's target most of its variance."""
    if examples.task != REGRESSION or len(examples) < _LEAST_ROWS_TO_CHOOSE_C:
        return False
    return bool(examples.y.var() > 2 * usual_values(examples.y).var())


def _check_target(labelled: Examples) -> None:
    name, source = labelled.target, labelled.table.source
    if not len(labelled):
        raise InputError(f"{source}: the target {name!r} is empty in every row")
    if labelled.task in NUMERIC_TASKS:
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


def _about_empty_targets(examples: Examples, is_transductive: bool) -> list[str]:
    rows = np.flatnonzero(~examples.labelled)
    if not rows.size:
        return []
    if is_transductive:
        return [f"Unlabelled, because the target is empty: {examples.table.places(rows)}."]
    hint = " --problem Transductive learns from such rows too." if examples.task == CLASSIFICATION else ""
    return [f"Left out, because the target is empty: {examples.table.places(rows)}.{hint}"]


def _about_task(examples: Examples, was_chosen: bool) -> str:
    if examples.task == ONE_CLASS:
        unused = f" {examples.target!r} is not used." if examples.target else ""
        return f"Task: one-class; a prediction is 1 for a usual row and -1 for an outlier.{unused}"
    y = examples.y[examples.labelled]
    if examples.task == RANKING:
        count = 0 if examples.queries is None else len(np.unique(examples.queries))
        where = f"each of {count:,} queries (qid)" if count > 1 else "one list of all rows"
        override = " (--task classification or regression overrides this.)" * was_chosen
        return (
            f"Task: ranking; {examples.target!r} holds grades from {y.min():g} to {y.max():g}. In {where}, "
            f"a higher grade should get a higher score.{override}"
        )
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
