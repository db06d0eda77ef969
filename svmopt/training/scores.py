"""How good predictions are, on a file or by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from svmopt.io.examples import CLASSIFICATION, ONE_CLASS, RANKING, REGRESSION, Examples
from svmopt.io.rows.duplicates import copy_groups
from svmopt.io.table import listed
from svmopt.problems.ranking import ndcg
from svmopt_solvers.runtime.arrays import IntArray
from svmopt_solvers.runtime.errors import InputError

ONE_FOLD_ABOVE = 20_000
"""With more rows, one held-out fold gives a score as steady as all folds of a smaller file."""
_LEAST_QUERIES = 5  # fewer do not go round the folds


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    detail: str

    def __str__(self) -> str:
        shown = f"{self.value:.4f}" if self.name in ("R²", "NDCG@10") else f"{self.value:.2%}"
        return f"{self.name} {shown} ({self.detail})"


def score(task: str, truth: Any, predicted: Any, queries: IntArray | None = None) -> Score:
    rows = f"{len(predicted):,} rows"
    if truth is None:
        return Score("share of outliers", float(np.mean(predicted < 0)), rows)
    if task == RANKING:
        count = 1 if queries is None else len(np.unique(queries))
        by_chance = ndcg(truth, np.zeros(len(truth)), queries)
        detail = f"{rows} in {count:,} quer{'y' if count == 1 else 'ies'}; a random order has {by_chance:.4f}"
        return Score("NDCG@10", ndcg(truth, predicted, queries), detail)
    if task == REGRESSION:
        error = float(np.mean((truth - predicted) ** 2))
        r_squared = 1 - error / float(np.var(truth)) if np.ptp(truth) else float("nan")
        typical = np.median(np.abs(truth - predicted))
        return Score("R²", r_squared, f"RMSE {error**0.5:.4g} and median error {typical:.4g} on {rows}")
    commonest = pd.Series(truth).value_counts(normalize=True).max()
    accuracy = float(np.mean(truth.astype(object) == predicted.astype(object)))
    detail = f"{rows}, of which the commonest class has {commonest:.1%}"
    if missed := sorted(map(str, set(truth.tolist()) - set(predicted.tolist()))):
        detail += f"; never predicted: {listed(missed)}"
    return Score("accuracy", accuracy, detail)


def strata(examples: Examples) -> IntArray:
    """Each row's class as a number, or 0 if the task has no classes."""
    is_classification = examples.task == CLASSIFICATION
    return np.asarray(pd.factorize(examples.y)[0]) if is_classification else np.zeros(len(examples), np.intp)


def fold_groups(examples: Examples) -> IntArray:
    """Number the groups of rows that must share a fold: the queries, or else the copies of a row."""
    if _has_queries(examples):
        return np.asarray(pd.factorize(examples.queries)[0])
    return copy_groups(examples.features)


def _has_queries(examples: Examples) -> bool:
    least = 2 if examples.task == RANKING else _LEAST_QUERIES
    return examples.queries is not None and len(np.unique(examples.queries)) >= least


def deal_folds(groups: IntArray, classes: IntArray, folds: int, seed: int) -> IntArray:
    """Give each row a random fold. A group stays together, and the folds keep the classes' shares.

    There are fewer folds if the groups do not go round.
    """
    of_groups = classes[np.unique(groups, return_index=True)[1]]
    folds = min(folds, int(np.bincount(of_groups).max()))
    if folds < 2:
        raise InputError("there are too few different rows to hold any out")
    dealt = np.empty(len(of_groups), np.intp)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class misses some folds
        for fold, (_, held) in enumerate(splitter.split(of_groups, of_groups)):
            dealt[held] = fold
    return dealt[groups]


def cross_validate(
    examples: Examples, fit: Callable[[Examples], Any], folds: int, seed: int, enough: int | None = None
) -> Score:
    """Score each row by a model that `fit` made without it or its copies. Unlabelled rows always stay in.

    No more folds are held out once `enough` different rows are scored.
    """
    has_truth = examples.task != ONE_CLASS
    scored = np.flatnonzero(examples.labelled) if has_truth else np.arange(len(examples))
    candidates = examples.take(scored)
    groups = fold_groups(candidates)
    fold_of = deal_folds(groups, strata(candidates), folds, seed)
    # A copy adds no evidence, so only different rows count.
    different = np.unique(copy_groups(candidates.features), return_index=True)[1]
    sizes = np.bincount(fold_of[different], minlength=fold_of.max() + 1)
    used = 1 if sizes.sum() > ONE_FOLD_ABOVE else np.searchsorted(sizes.cumsum(), enough or len(scored)) + 1
    held_out = [scored[fold_of == fold] for fold in range(min(used, len(sizes)))]
    how = f"{len(held_out)} of " * (len(held_out) < len(sizes)) + f"{len(sizes)} shuffled folds"
    if _has_queries(candidates):
        how += ", with each query's rows in one fold"
    elif copies := len(groups) - 1 - groups.max():
        how += f", with {copies:,} repeated rows in the fold of their first"
    everything = np.arange(len(examples))
    predicted = [
        fit(examples.take(np.delete(everything, rows))).predict(examples.take(rows)) for rows in held_out
    ]
    held = examples.take(np.concatenate(held_out))
    # Two models' scores cannot be ranked together, so a single query counts as one for each fold.
    by_fold = np.repeat(np.arange(len(held_out)), list(map(len, held_out)))
    queries = held.queries if _has_queries(candidates) else by_fold
    result = score(examples.task, held.y if has_truth else None, np.concatenate(predicted), queries)
    return replace(result, detail=f"{how}; {result.detail}")
