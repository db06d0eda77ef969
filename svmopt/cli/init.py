"""svmopt init: a config and two plug-ins to start from."""

from importlib.resources import files
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from svmopt_solvers.runtime.errors import InputError

_STARTERS = ("experiment.toml", "my_solver.py", "my_problem.py")


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
) -> None:
    """Write a starter config, an example solver and an example formulation.

    The files are experiment.toml, my_solver.py and my_problem.py. Nothing is overwritten.
    """
    if taken := [str(folder / name) for name in _STARTERS if (folder / name).exists()]:
        raise InputError(f"{' and '.join(taken)} would be overwritten. Name another folder: svmopt init DIR")
    folder.mkdir(parents=True, exist_ok=True)
    for name in _STARTERS:
        with (folder / name).open("xb") as file:
            file.write(files("svmopt.experiment").joinpath("starter", name).read_bytes())
        typer.echo(f"Wrote {folder / name}")
    typer.echo(f"Next: svmopt run {quote(str(folder / _STARTERS[0]))} --out {quote(str(folder / 'results'))}")
