"""svmopt export"""

from pathlib import Path
from typing import Annotated

import typer

from svmopt.cli import file_options as shared
from svmopt_solvers.runtime.errors import InputError


def export(
    model: shared.SavedModel,
    out: Annotated[Path, typer.Option(help="The LIBSVM model file to write.")],
    range_file: Annotated[
        Path | None, typer.Option("--range", help="Where to write the model's scaling, for svm-scale -r.")
    ] = None,
) -> None:
    """Write a saved model in LIBSVM's format."""
    from svmopt.training.export import export_libsvm
    from svmopt.training.model_file import load

    shared.check_model_output(out, model)
    if range_file:
        shared.check_output(range_file, model)
        if range_file.resolve() == out.resolve():
            raise InputError("--out and --range must be different files")
    numbers = export_libsvm(load(model), out, range_file)
    typer.echo(f"Wrote {out}.")
    if range_file:
        typer.echo(f"Wrote {range_file}. Put data through svm-scale -r with it before svm-predict.")
    if any(label != number for label, number in numbers.items()):
        typer.echo(
            "LIBSVM's labels are whole numbers: "
            + ", ".join(f"{n} is {label}" for label, n in numbers.items())
        )
