"""A file of predictions, and what there is to say about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmopt.io.examples import ONE_CLASS, Examples, examples_like, read_table_like
from svmopt.io.table import ReadOptions
from svmopt.io.writing import write_table
from svmopt.training.model import Model
from svmopt.training.scores import score


def write_predictions(
    model: Model, data: Path, out: Path, probabilities: bool, copied: Sequence[str], options: ReadOptions
) -> list[str]:
    """Write the table, and return lines for the user."""
    table = read_table_like(data, model.schema, options)
    columns = [(name, list(map(_as_written, table.columns[name]))) for name in table.each_column(copied)]
    examples = model.read(examples_like(table, model.schema, options))
    predicted = model.predict(examples)
    columns.append(("prediction", predicted.tolist()))
    if probabilities:
        by_class = model.predict_proba(examples).T.tolist()
        columns += [(f"probability_{label}", p) for label, p in zip(model.classes, by_class, strict=True)]
    write_table(out, [name for name, _ in columns], zip(*(cells for _, cells in columns), strict=True))

    lines = list(examples.notes)
    if model.preparation:
        surprises = model.preparation.surprises(examples.features)
        lines += [f"{message} ({examples.table.places(rows)})." for message, rows in surprises]
    return [*lines, f"Wrote {len(examples):,} predictions to {out}.", *_scores(examples, predicted)]


def _as_written(cell: Any) -> object:
    if pd.isna(cell):
        return None
    return cell if isinstance(cell, str) else int(cell) if cell % 1 == 0 else float(cell)


def _scores(examples: Examples, predicted: Any) -> list[str]:
    lines, known = [], examples.labelled
    if examples.task == ONE_CLASS:
        lines.append(f"The {score(ONE_CLASS, None, predicted)}.")
        known = known & (examples.y is not None and np.isin(examples.y[known].astype(str), ["1", "-1"]).all())
    if known.any():
        lines.append(
            f"Score on {examples.target!r}: {score(examples.task, examples.y[known], predicted[known])}"
        )
    return lines
