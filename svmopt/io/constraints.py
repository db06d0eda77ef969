"""Linear constraints Aw ≥ h on the weights of a file's features, in the file's own units."""

from typing import Any

import numpy as np
from scipy import sparse

from svmopt.io.columns import kinds
from svmopt.io.columns.kinds import Column
from svmopt.io.examples import Schema
from svmopt.io.preparation import Preparation, select_columns
from svmopt.io.reader import read_table
from svmopt.io.table import ReadOptions, listed
from svmopt.problems.validation import check_matrix
from svmopt_solvers.runtime.errors import InputError

BOUND = "at_least"


def read_constraints(given: Any, schema: Schema) -> tuple[Any, Any]:
    """Return (A, h), where A has a column for each numeric feature.

    `given` is that pair, or a table with a row for each constraint. The table's columns are named after
    some of the features, and `at_least` holds h. An empty coefficient is 0.
    """
    if schema.precomputed:
        raise InputError("constraints act on the weights of the features, so they need a linear kernel")
    names = [column.name for column in schema.columns if not column.is_text]
    width = len(names) if schema.columns else schema.width
    if isinstance(given, tuple | list) and len(given) == 2:
        A, h = given
        A = check_matrix([A] if np.ndim(A) == 1 else A, "the constraints' A")
        if A.shape[1] != width:
            raise InputError(f"the constraints' A has {A.shape[1]} columns, for {width} numeric features")
        return sparse.csr_array(A), h

    table = read_table(given, ReadOptions(header=True), [BOUND])
    if (bound := table.find(BOUND)) is None:
        raise InputError(f"{table.source} needs the column {BOUND!r}, with the bound of each constraint")
    h = kinds.numbers(table, Column(bound), ())
    if np.isnan(h).any():
        raise InputError(f"{table.place(np.isnan(h).argmax())}: {BOUND!r} is empty")
    if not schema.columns:
        names = list(schema.matrix_names or map(str, range(schema.first_index, schema.first_index + width)))
    del table.columns[bound]
    found = table.find_each(names)
    if strangers := [repr(name) for name in table.columns if name not in found.values()]:
        raise InputError(
            f"{table.source}: {listed(strangers)} is none of the numeric features {listed(names)}"
        )
    A = sparse.lil_array((len(h), width))
    for place, name in enumerate(names):
        if name in found:
            A[:, [place]] = np.nan_to_num(kinds.numbers(table, Column(found[name]), ()))[:, None]
    return A.tocsr(), h


def on_prepared_features(A: Any, preparation: Preparation, width: int) -> Any:
    """Restate A for the `width` columns that the model sees. Dividing a feature multiplies its weight."""
    assert preparation.scaling_.is_affine
    A = A if preparation.used_ is None else select_columns(A, preparation.used_)
    A = sparse.csr_array(A @ sparse.diags_array(1 / preparation.scaling_.divisor))
    A.resize((A.shape[0], width))  # The categories come last.
    return A
