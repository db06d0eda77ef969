"""The progress bar that `verbose` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import log

from svmopt_solvers.forms.results import Progress


@contextmanager
def progress_bar(title: str, parts: int, tol: float) -> Iterator[Callable[[int, Progress], None]]:
    """Yield a listener for each part's progress. A part is as far along as the digits of its gap."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[state]}", markup=False),
        progress.TimeElapsedColumn(),
    )
    done = [0.0] * parts
    with progress.Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task(title, total=parts, state="")

        def listen(part: int, now: Progress) -> None:
            share = 1.0 if now.gap <= tol else log(now.gap) / log(tol) if now.gap < 1 else 0.0
            done[part] = max(done[part], share)
            which = f"problem {part + 1} of {parts}: " if parts > 1 else ""
            bar.update(task, completed=sum(done), state=f"{which}gap {now.gap:.1e}, {now.iterations:,} steps")

        yield listen
