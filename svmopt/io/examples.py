"""A table as examples to learn from: its features, its target and the task that the target suggests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from svmopt.io.columns import kinds
from svmopt.io.columns.categories import categories, with_literal_spellings
from svmopt.io.columns.kinds import Column
from svmopt.io.libsvm.kernel_file import KernelColumns, is_kernel_file, kernel_values
from svmopt.io.preparation import Preparation
from svmopt.io.reader import read_table
from svmopt.io.spelling import SECONDS, SIXTIETHS
from svmopt.io.table import ReadOptions, Table, listed
from svmopt_solvers.runtime.arrays import IntArray
from svmopt_solvers.runtime.errors import InputError, unknown_name

CLASSIFICATION, REGRESSION, ONE_CLASS, RANKING = TASKS = (
    "classification",
    "regression",
    "one-class",
    "ranking",
)
NUMERIC_TASKS = (REGRESSION, RANKING)
"""Their targets are numbers, where others' are labels."""
_TIME_UNITS = {SECONDS: "seconds", SIXTIETHS: "a count of its smaller unit, so that 1:30 is 90"}


@dataclass(frozen=True)
class Schema:
    """How the training file was read, so that later files are read the same way."""

    task: str
    target: Column | None
    columns: tuple[Column, ...] = ()
    """The feature columns of a table. A matrix has none, and ``width`` instead."""
    width: int = 0
    first_index: int = 1
    all_names: tuple[str, ...] = ()
    named: bool = True
    missing: tuple[str, ...] = ()
    precomputed: bool = False
    """Whether the features are kernel values against the ``width`` rows of a training set."""
    matrix_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examples:
    features: Any
    """A DataFrame of floats and categoricals, an array, or a CSR matrix."""
    y: Any
    """Floats for a numeric task, the user's labels for classes, or None. Valid only where ``labelled``."""
    labelled: NDArray[np.bool_]
    schema: Schema
    table: Table
    """Where the rows came from: its source, lines and notes, without its cells."""
    serial: IntArray | None = None
    """For training rows of a precomputed kernel, each one's own column among the features."""
    queries: IntArray | None = None
    """The query that each row belongs to, numbered from 0, where the file gives ``qid``."""
    weights: NDArray[np.float64] | None = None
    """Where the file gives them. A row of weight w counts as w equal rows."""

    @property
    def task(self) -> str:
        return self.schema.task

    @property
    def target(self) -> str | None:
        return self.schema.target.name if self.schema.target else None

    @property
    def notes(self) -> list[str]:
        return self.table.notes

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """What an estimator's ``fit`` takes beside X and y."""
        given = {"sample_weight": self.weights, "groups": self.queries if self.task == RANKING else None}
        return {name: value for name, value in given.items() if value is not None}

    def __len__(self) -> int:
        return len(self.labelled)

    def take(self, rows: Any) -> "Examples":
        """The examples at these positions, or where this mask is true."""
        features = self.features.iloc[rows] if self.schema.columns else self.features[rows]
        y, *others = (
            None if v is None else v[rows] for v in (self.y, self.serial, self.queries, self.weights)
        )
        table = replace(self.table, lines=self.table.lines[rows])
        return Examples(features, y, self.labelled[rows], self.schema, table, *others)

    def preparation(self, scale: str, linear: bool = False) -> Preparation | KernelColumns:
        """The preparation that is fitted to these rows, for a model that may be linear."""
        if self.serial is None:
            return Preparation(scale, self.task, linear).fit(self.features)
        return KernelColumns.of(self.serial, scale)


def read_examples(
    data: Any,
    target: str | int | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
    *,
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    options: ReadOptions | None = None,
    precomputed: bool = False,
    may_rank: bool = False,
) -> Examples:
    """Read training data from a path or a DataFrame.

    ``keep`` names columns to use although they look like identifiers or dates, and ``categorical``
    those whose numbers are codes. ``precomputed`` takes the features as a square kernel matrix; one of
    LIBSVM's kernel files is known without it. ``may_rank`` makes ranking the default for a file with queries.
    """
    if task not in (None, *TASKS):
        raise unknown_name("task", task, TASKS)
    options = options or ReadOptions()
    missing = tuple(options.missing)
    table = read_table(data, options, [] if target is None else [str(target)])
    table.categorical |= set(table.each_column(categorical))
    if may_rank and task is None and _has_an_order(table, target):
        task = RANKING
    target_column, task = _choose_target(table, target, task, missing)
    if task == RANKING:
        _take_queries(table, target_column)
    if table.is_libsvm and task != ONE_CLASS and (is_bare := np.isnan(table.columns["label"])).any():
        raise InputError(f"{table.place(is_bare.argmax())}: the label is missing, and training needs one")
    schema = Schema(task, target_column, all_names=tuple(table.columns), named=table.named, missing=missing)
    if table.queries is not None and task != RANKING:
        table.notes.append(
            f"The rows carry query ids (qid), {table.queries.max() + 1:,} in all. The model does not "
            f"use them, and does not rank: it learns each row on its own, as {task}."
        )
    if table.weights is not None:
        table.notes.append("The rows have weights. In the fit, a row of weight w counts as w equal rows.")
    precomputed = precomputed or is_kernel_file(table.matrix)
    if drop and (precomputed or table.matrix is not None):
        raise InputError(f"{table.source} has no named columns to drop")
    if precomputed:
        return _kernel_examples(table, _with_spellings(schema, table, options))
    if table.matrix is None:
        return _examples(table, _with_spellings(_with_columns(schema, table, drop, keep), table, options))

    first_index = int(not (sparse.issparse(table.matrix) and (table.matrix.indices == 0).any()))
    width = table.matrix.shape[1] - first_index * sparse.issparse(table.matrix)
    if not width:
        raise InputError(f"{table.source} has no features")
    schema = replace(schema, width=width, first_index=first_index, matrix_names=table.matrix_names)
    return _examples(table, _with_spellings(schema, table, options))


def _has_an_order(table: Table, target: str | int | None) -> bool:
    """Whether the rows come in queries, of which some have two different grades."""
    name = table.default_target if target is None else table.column(str(target))
    column = table.find("qid") if table.matrix is not None else None
    if column in (None, name) or name is None or table.columns[name].dtype.kind == "O":
        return False
    return bool(pd.Series(table.columns[name]).groupby(table.columns[column]).nunique().max() > 1)


def _take_queries(table: Table, target: Column | None) -> None:
    """Move any column ``qid`` out of the features, and number the queries by it."""
    if (name := table.find("qid")) and not (target and name == target.name):
        table.queries = pd.factorize(table.cells(name), use_na_sentinel=False)[0]
        del table.columns[name]


def _kernel_examples(table: Table, schema: Schema) -> Examples:
    if table.matrix is None:
        table.matrix = _side_by_side(table, schema.target.name if schema.target else None, schema)
    width = table.matrix.shape[1] - sparse.issparse(table.matrix)
    examples = _examples(table, replace(schema, width=width, precomputed=True))
    if examples.serial is None:
        raise InputError(
            f"{table.source} is not a kernel matrix to train on: its {len(examples)} rows of {width} values "
            "have to be symmetric, with a column for each row. In LIBSVM text, 0:i names the row's column; "
            "remove it if the other values are ordinary features"
        )
    return examples


def read_examples_like(
    data: Any, training: Examples | Schema, options: ReadOptions | None = None
) -> Examples:
    """Read more data as the training data was read. Columns are matched by name; the target may be absent."""
    schema = training.schema if isinstance(training, Examples) else training
    options = options or ReadOptions()
    return examples_like(read_table_like(data, schema, options), schema, options)


def read_table_like(data: Any, schema: Schema, options: ReadOptions) -> Table:
    if options.header is None and not schema.named:
        options = replace(options, header=False)
    return read_table(data, options, schema.all_names if schema.columns else ())


def examples_like(table: Table, schema: Schema, options: ReadOptions) -> Examples:
    schema = replace(schema, missing=(*schema.missing, *options.missing))
    if schema.task == RANKING:
        _take_queries(table, schema.target)
    if schema.columns:
        _match_columns(table, schema)
    else:
        _match_matrix(table, schema)
    return _examples(table, schema)


def _choose_target(
    table: Table, target: str | int | None, task: str | None, missing: Sequence[str]
) -> tuple[Column | None, str]:
    if target is not None:
        name = table.column(str(target))
    elif task == ONE_CLASS and table.matrix is None:
        return None, task
    elif table.default_target:
        name = table.default_target
    elif task == ONE_CLASS:
        return None, task
    else:
        raise InputError(
            f"{table.source}: name the target, the column to predict: {listed(list(table.columns), most=40)}"
        )
    column = Column(name) if task in NUMERIC_TASKS else kinds.classify(table, name, missing)
    if task in NUMERIC_TASKS and table.columns[name].dtype.kind == "O":
        column = replace(kinds.classify(table, name, missing), is_text=False)
    if column.is_text:
        return column, task or CLASSIFICATION
    values = kinds.numbers(table, column, missing)
    task = task or _task_of_numbers(values)
    cells = table.columns[name]
    # Class codes such as 007 keep their spelling.
    if task not in NUMERIC_TASKS and cells.dtype.kind == "O":
        is_spelled = column.unit or any(re.match(r"\s*(0\d|\d{16})", str(cell)) for cell in pd.unique(cells))
        column = Column(name, is_text=bool(is_spelled))
    if column.unit in _TIME_UNITS:
        table.notes.append(f"Read {name!r} as {_TIME_UNITS[column.unit]}.")
    return column, task


def _task_of_numbers(values: NDArray[np.float64]) -> str:
    """Numbers are classes if there are two, up to ten whole ones that repeat, or evenly used codes 1 to k."""
    counts = pd.Series(values, copy=False).value_counts(sort=False)
    distinct = counts.index.to_numpy()
    if len(distinct) <= 2:
        return CLASSIFICATION
    if (distinct % 1).any() or counts.sum() < 2 * len(distinct):
        return REGRESSION
    are_codes = distinct.min() in (0, 1) and np.ptp(distinct) + 1 == len(distinct)
    evenly_used = counts.min() >= max(5, counts.mean() / 10)
    return CLASSIFICATION if len(distinct) <= 10 or (are_codes and evenly_used) else REGRESSION


def _with_columns(schema: Schema, table: Table, drop: Sequence[str], keep: Sequence[str]) -> Schema:
    dropped = set(table.each_column(drop))
    kept = set(table.each_column(keep))
    if schema.target and schema.target.name in dropped:
        raise InputError(f"{schema.target.name!r} is the target, so it cannot be dropped")
    used = []
    for name in table.columns:
        if schema.target and name == schema.target.name:
            continue
        reason: str | None = "as asked"
        if name not in dropped:
            column = kinds.classify(table, name, schema.missing)
            reason = None if name in kept else kinds.reason_to_leave_out(table, column, schema.missing)
        if reason:
            table.notes.append(f"Left out {name!r}: {reason}.")
        else:
            used.append(column)
            if column.unit in _TIME_UNITS:
                table.notes.append(f"Read {name!r} as {_TIME_UNITS[column.unit]}.")
    if not used:
        raise InputError(f"{table.source} has no column left to learn from. {' '.join(table.notes)}".strip())
    return replace(schema, columns=tuple(used))


def _with_spellings(schema: Schema, table: Table, options: ReadOptions) -> Schema:
    used = [*filter(None, [schema.target]), *schema.columns]

    def settled(column: Column) -> Column:
        is_target = column is schema.target
        return with_literal_spellings(table, column, is_target, used, schema.missing, options.spellings)

    return replace(
        schema, target=schema.target and settled(schema.target), columns=tuple(map(settled, schema.columns))
    )


def _match_columns(table: Table, schema: Schema) -> None:
    """Give the table's columns the names that they had in training."""
    wanted = [column.name for column in schema.columns]
    target = [schema.target.name] if schema.target else []
    if table.matrix is not None:
        if sparse.issparse(table.matrix) or table.matrix.shape[1] != len(wanted):
            raise InputError(
                f"{table.source} does not have the model's {len(wanted)} columns: {listed(wanted, most=40)}"
            )
        table.columns |= dict(zip(wanted, table.matrix.T, strict=True))
    elif not schema.named:
        layouts = [schema.all_names, [name for name in schema.all_names if name not in target], wanted]
        names = next((names for names in layouts if len(names) == len(table.columns)), None)
        if names is None:
            raise InputError(
                f"{table.source} has {len(table.columns)} columns. The training file had no header and "
                f"{len(schema.all_names)} columns. Give those in order, with or without the target"
            )
        table.columns = dict(zip(names, table.columns.values(), strict=True))
    found, in_training = table.find_each(wanted + target), set(schema.all_names)
    # A column that had its own name in training never stands in for one that is spelled alike.
    found = {name: match for name, match in found.items() if match == name or match not in in_training}
    if absent := [repr(name) for name in wanted if name not in found]:
        has = (
            f"It has {listed(list(map(repr, table.columns)), most=20)}" if table.named else "It has no header"
        )
        raise InputError(
            f"{table.source} lacks the column{'s' * (len(absent) > 1)} {listed(absent, most=20)}. {has}"
        )
    table.columns = {name: table.columns[match] for name, match in found.items()}


def _match_matrix(table: Table, schema: Schema) -> None:
    """Take the table's features by position, for a model that was trained on a matrix."""
    target = (table.find(schema.target.name) if schema.target else None) or table.default_target
    if table.matrix is None:
        if len(table.columns) == schema.width:
            target = None
        table.matrix = _side_by_side(table, target, schema)
        table.matrix_names = tuple(name for name in table.columns if name != target and table.named)
    for given, wanted in zip_longest(table.matrix_names, schema.matrix_names):
        if table.matrix_names and schema.matrix_names and given != wanted:
            raise InputError(
                f"{table.source} has to have the training file's attributes, in their order. "
                f"It has {given!r} in place of {wanted!r}"
            )
    if not (sparse.issparse(table.matrix) or schema.precomputed) and table.matrix.shape[1] != schema.width:
        raise InputError(
            f"{table.source} has {table.matrix.shape[1]} features, and the model takes {schema.width}"
        )
    table.columns = {schema.target.name: table.columns[target]} if schema.target and target else {}


def _side_by_side(table: Table, target: str | None, schema: Schema) -> NDArray[np.float64]:
    names = [name for name in table.columns if name != target] or list(table.columns)
    return np.column_stack([kinds.numbers(table, Column(name), schema.missing) for name in names])


def _examples(table: Table, schema: Schema) -> Examples:
    def values(column: Column) -> Any:
        return (categories if column.is_text else kinds.numbers)(table, column, schema.missing)

    serial = None
    if schema.columns:
        features = pd.DataFrame({column.name: values(column) for column in schema.columns}, copy=False)
    elif schema.precomputed:
        features, serial = kernel_values(table.matrix, schema.width, table.source)
    else:
        features = _matrix(table, schema)
    y, labelled = None, np.zeros(len(table.lines), bool)
    if schema.target and schema.target.name in table.columns:
        y = values(schema.target)
        labelled = ~pd.isna(y)
        if schema.task not in NUMERIC_TASKS:
            y = _labels(y, labelled)
    origin = replace(table, columns={}, matrix=None, queries=None, weights=None)
    return Examples(features, y, labelled, schema, origin, serial, table.queries, table.weights)


def _labels(y: Any, labelled: NDArray[np.bool_]) -> NDArray[Any]:
    """Whole numbers as integers, and other labels as text, so that 0.2 and 0.7 are two classes."""
    if isinstance(y, pd.Categorical):
        return np.array([*y.categories, ""], dtype=object)[y.codes]  # type: ignore[no-any-return]
    y = y if labelled.all() else np.where(labelled, y, 0)
    distinct = pd.unique(y)
    if (distinct % 1).any() or np.abs(distinct).max() > 2**53:
        return np.array([kinds.number_text(label) for label in y], dtype=object)
    return np.asarray(y, dtype=np.int64)


def _matrix(table: Table, schema: Schema) -> Any:
    X = table.matrix.astype(float, copy=False)
    if not sparse.issparse(X):
        kinds.check_magnitude(table, X.ravel(), "a feature", lambda position: position // X.shape[1])
        return X

    def row_of(position: int) -> int:
        return int(np.searchsorted(X.indptr, position, side="right")) - 1

    kinds.check_magnitude(table, X.data, "a feature", row_of)
    if (below := np.flatnonzero(X.indices < schema.first_index)).size:
        raise InputError(
            f"{table.place(row_of(below[0]))}: index 0 is used, and the model's indices start at 1"
        )
    shape = (X.shape[0], max(X.shape[1] - schema.first_index, schema.width))
    return sparse.csr_matrix((X.data, X.indices - schema.first_index, X.indptr), shape=shape)
