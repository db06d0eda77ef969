"""How good predictions are, on a file or by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from svmopt.io.examples import CLASSIFICATION, REGRESSION, Examples
from svmopt_solvers.arrays import IntArray
from svmopt_solvers.errors import InputError

ONE_FOLD_ABOVE = 20_000
"""With more rows, one held-out fold gives a score as steady as all folds of a smaller file."""


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    detail: str

    def __str__(self) -> str:
        shown = f"{self.value:.4f}" if self.name == "R²" else f"{self.value:.2%}"
        return f"{self.name} {shown} ({self.detail})"


def score(task: str, truth: Any, predicted: Any) -> Score:
    rows = f"{len(predicted):,} rows"
    if truth is None:
        return Score("share of outliers", float(np.mean(predicted < 0)), rows)
    if task == REGRESSION:
        error = float(np.mean((truth - predicted) ** 2))
        r_squared = 1 - error / float(np.var(truth)) if np.ptp(truth) else float("nan")
        return Score("R²", r_squared, f"RMSE {error**0.5:.4g} on {rows}")
    commonest = pd.Series(truth).value_counts(normalize=True).max()
    accuracy = float(np.mean(truth.astype(object) == predicted.astype(object)))
    return Score("accuracy", accuracy, f"{rows}, of which the commonest class has {commonest:.1%}")


def splits(examples: Examples, folds: int, seed: int) -> list[tuple[IntArray, IntArray]]:
    """Shuffled folds that keep the classes' shares. There are fewer if the rows do not go round."""
    stratified = examples.task == CLASSIFICATION
    classes = pd.factorize(examples.y)[0] if stratified else np.zeros(len(examples), int)
    folds = min(folds, int(np.bincount(classes).max()))
    if folds < 2:
        raise InputError("there are too few rows to hold any out")
    splitter = (StratifiedKFold if stratified else KFold)(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class misses some folds
        return list(splitter.split(classes, classes))


def cross_validate(examples: Examples, fit: Callable[[Examples], Any], folds: int, seed: int) -> Score:
    """Score each row by a model that was prepared and fitted without it. Unlabelled rows always stay in."""
    has_truth = examples.task in (CLASSIFICATION, REGRESSION)
    scored = np.flatnonzero(examples.labelled) if has_truth else np.arange(len(examples))
    held_out = [scored[test] for _, test in splits(examples.take(scored), folds, seed)]
    how = f"{len(held_out)} shuffled folds"
    if len(scored) > ONE_FOLD_ABOVE:
        held_out, how = held_out[:1], f"one of {how}"
    everything = np.arange(len(examples))
    predicted = [
        fit(examples.take(np.delete(everything, rows))).predict(examples.take(rows)) for rows in held_out
    ]
    truth = examples.y[np.concatenate(held_out)] if has_truth else None
    result = score(examples.task, truth, np.concatenate(predicted))
    return replace(result, detail=f"{how}; {result.detail}")
