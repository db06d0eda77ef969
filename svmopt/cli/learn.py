"""svmopt learn: write the lessons."""

from pathlib import Path
from typing import Annotated

import typer


def learn(
    out: Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")] = Path("svmopt-lessons"),
    lesson: Annotated[
        list[str] | None, typer.Option(help="Write only these lessons, by number or name, as in 2,3,smo.")
    ] = None,
) -> None:
    """Write offline lessons that replay the solvers."""
    from svmopt.lessons import build_site

    first_page = build_site(
        out, lesson or (), on_lesson=lambda page: typer.echo(f"{page.number:2}. {page.title}", err=True)
    )
    typer.echo(f"Open {first_page} in a browser.")
