"""svmopt learn: write the lessons."""

from pathlib import Path
from typing import Annotated

import typer


def learn(
    out: Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")] = Path("svmopt-lessons"),
    lesson: Annotated[
        list[str] | None, typer.Option(help="Write only this lesson, by number or name. May be repeated.")
    ] = None,
) -> None:
    """Write lessons that replay the solvers, as pages that work offline."""
    from svmopt.lessons import build_site

    first_page = build_site(
        out, lesson or (), on_lesson=lambda page: typer.echo(f"{page.number:2}. {page.title}", err=True)
    )
    typer.echo(f"Open {first_page} in a browser.")
