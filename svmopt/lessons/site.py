"""The lessons as a folder of pages that need no server and no network."""

from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from svmopt.lessons.exhibit import Picture, number, row_state_key
from svmopt.lessons.folder import SiteFolder
from svmopt.lessons.markup import code_style, to_html
from svmopt.lessons.syllabus import LESSONS, Lesson, choose

_TEMPLATES = Environment(
    loader=PackageLoader("svmopt.lessons"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = number


def build_site(
    out: str | PathLike[str],
    only: Iterable[str | int] = (),
    *,
    on_lesson: Callable[[Lesson], object] | None = None,
) -> Path:
    """Write the lessons, or `only` those with these numbers or names, and return the first page.

    `on_lesson` is called before each lesson is computed.
    """
    lessons = choose(only) or list(LESSONS)
    folder = SiteFolder(Path(out))
    files = {
        "index.html": _render("index.html", lessons=lessons),
        "lessons.css": _render("lessons.css") + "\n" + code_style(),
        "slider.js": _render("slider.js"),
        "figures/row-states.svg": row_state_key(),
    }
    folder.check([*files, *(f"{lesson.stem}.html" for lesson in lessons)])
    for before, lesson, after in zip([None, *lessons[:-1]], lessons, [*lessons[1:], None], strict=True):
        if on_lesson is not None:
            on_lesson(lesson)
        body = to_html(lesson.body, partial(_show, lesson, files))
        files[f"{lesson.stem}.html"] = _render(
            "lesson.html", lesson=lesson, body=body, before=before, after=after
        )
    folder.write(files)
    return folder.path / "index.html"


def _show(lesson: Lesson, files: dict[str, str], name: str) -> str:
    """Compute an exhibit, add its pictures to `files`, and return its HTML."""
    paths: dict[str, str] = {}

    def address(picture: Picture) -> str:
        path = paths.setdefault(picture.svg, f"figures/{lesson.stem}/{name}-{len(paths):03}.svg")
        files[path] = picture.svg
        return path

    return _render("exhibit.html", name=name, exhibit=lesson.exhibit(name), address=address)


def _render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)
