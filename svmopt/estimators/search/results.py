"""A search's trials as scikit-learn's `cv_results_`."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from svmopt.estimators.search.trials import Trial
from svmopt_solvers.runtime.errors import InputError


def cv_results(
    cells: list[dict[str, Any]], trials: list[Trial], error_score: Any
) -> tuple[dict[str, Any], list[str] | None]:
    """Return the table, and the metrics' names if there are several. Trials go cell by cell, then by fold."""
    _report_failures(trials, error_score)
    results: dict[str, Any] = {}

    def add(name: str, values: list[Any], each_fold: bool) -> None:
        table = np.array([error_score if v is None else v for v in values], float).reshape(len(cells), -1)
        if each_fold:
            results.update({f"split{fold}_{name}": column for fold, column in enumerate(table.T)})
        results[f"mean_{name}"], results[f"std_{name}"] = table.mean(axis=1), table.std(axis=1)

    for name in ("fit_time", "score_time"):
        add(name, [getattr(trial, name) for trial in trials], each_fold=False)
    for name in dict.fromkeys(name for cell in cells for name in cell):
        results[f"param_{name}"] = _parameter_column(cells, name)
    results["params"] = cells

    metrics = next((list(t.scores["test"]) for t in trials if isinstance(t.scores["test"], dict)), None)
    for metric in metrics or ["score"]:
        for side in trials[0].scores:
            scores = [trial.scores[side] for trial in trials]
            add(f"{side}_{metric}", [s[metric] if isinstance(s, dict) else s for s in scores], each_fold=True)
            means = results[f"mean_{side}_{metric}"]
            if not np.isfinite(means).all():
                warnings.warn(f"One or more of the {side} scores are non-finite: {means}", stacklevel=3)
            if side == "test":  # A rank is 1 + the number of better cells, and NaN is the worst.
                losses = np.where(np.isnan(means), np.inf, -means)
                results[f"rank_test_{metric}"] = np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1
    return results, metrics


def _parameter_column(cells: list[dict[str, Any]], name: str) -> Any:
    """Return each cell's value of a parameter, masked where it has none."""
    values = {number: cell[name] for number, cell in enumerate(cells) if name in cell}
    are_numbers = all(isinstance(value, int | float | np.number | np.bool_) for value in values.values())
    dtype = np.array(list(values.values())).dtype if are_numbers else object
    column: Any = np.ma.MaskedArray(np.empty(len(cells), dtype), mask=True)
    for number, value in values.items():
        column[number] = value
    return column


def _report_failures(trials: list[Trial], error_score: Any) -> None:
    errors = Counter(trial.fit_error for trial in trials if trial.fit_error)
    details = "\n".join(f"{count} fits failed with this error:\n{error}" for error, count in errors.items())
    if errors.total() == len(trials):
        raise InputError(f"All the {len(trials)} fits failed.\n{details}")
    if errors:
        message = f"{errors.total()} fits failed out of a total of {len(trials)}, and score {error_score}."
        warnings.warn(f"{message}\n{details}", FitFailedWarning, stacklevel=4)
