"""The lessons in order. Each is a Markdown text, and a module with a function for each exhibit."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files

from svmopt.lessons.exhibit import Exhibit
from svmopt_solvers.runtime.errors import unknown_name

_PARTS = {
    "The problems": (
        "margins",
        "duality",
        "soft_margins",
        "kernels",
        "regression",
        "one_class",
        "multiclass",
    ),
    "The methods": ("smo", "interior_points", "first_order", "gsvm"),
    "Beyond convexity": ("transduction", "networks"),
}


@dataclass(frozen=True)
class Lesson:
    """One page. Its text starts with a title and a one-paragraph summary."""

    number: int
    name: str
    part: str

    @property
    def stem(self) -> str:
        """The name of its page and of its folder of figures."""
        return f"{self.number:02}-{self.name.replace('_', '-')}"

    @property
    def title(self) -> str:
        """The heading."""
        return self._sections()[0].removeprefix("# ")

    @property
    def summary(self) -> str:
        """What the lesson shows, in plain text."""
        return self._sections()[1]

    @property
    def body(self) -> str:
        """The rest of the text."""
        return self._sections()[2]

    def exhibit(self, name: str) -> Exhibit:
        """Compute one of its exhibits."""
        computed: Exhibit = getattr(import_module(f"svmopt.lessons.topics.{self.name}"), name)()
        return computed

    def _sections(self) -> list[str]:
        source = files("svmopt.lessons.topics") / f"{self.name}.md"
        return source.read_text(encoding="utf-8").split("\n\n", maxsplit=2)


LESSONS = tuple(
    Lesson(number, name, part)
    for number, (part, name) in enumerate(((p, n) for p, names in _PARTS.items() for n in names), start=1)
)


def choose(wanted: Iterable[str | int]) -> list[Lesson]:
    """The lessons with these numbers or names, in the order of the course. Commas may join several."""
    known = {str(lesson.number): lesson for lesson in LESSONS} | {lesson.name: lesson for lesson in LESSONS}
    known["kkt"] = known["duality"]
    chosen = set()
    for choice in (name.strip() for names in wanted for name in str(names).split(",")):
        key = choice.lstrip("0").lower().replace("-", "_")
        if key not in known:
            raise unknown_name("lesson", choice, known)
        chosen.add(known[key])
    return [lesson for lesson in LESSONS if lesson in chosen]
