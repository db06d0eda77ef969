"""The report as one HTML file that needs no network.

Summary figures are embedded. A case's curves are drawn by the browser when the case is opened, from a few
numbers, so that hundreds of cases stay quick.
"""

from base64 import b64encode
from math import isfinite
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from svmopt.plot import SolverStyle
from svmopt.report.compose import CASES, FEW_CASES, Report

_DASHES = {"-": "", "--": "6 3", ":": "1.5 3", "-.": "7 3 1.5 3"}
_MARKER_SIZE = 7
_SEGMENTS = {int(Path.MOVETO): "M", int(Path.LINETO): "L", int(Path.CURVE3): "Q", int(Path.CURVE4): "C"}


def html(report: Report, drawings: dict[str, bytes]) -> str:
    """`drawings` holds each chart's SVG."""
    environment = Environment(
        loader=PackageLoader("svmopt.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["embedded"] = lambda name: b64encode(drawings[name]).decode()
    curves = {
        page.anchor: [
            [solver, {axis: list(map(_rounded, values)) for axis, values in curve.items()}]
            for solver, curve in page.curves.items()
        ]
        for page in report.pages
    }
    return environment.get_template("report.html").render(
        report=report,
        manifest=report.results.manifest,
        cases_section=CASES,
        few_cases=len(report.pages) <= FEW_CASES,
        data={"styles": [[s, _style(style)] for s, style in report.styles.items()], "curves": curves},
    )


def _rounded(value: float) -> float | None:
    return float(f"{value:.3g}") if isfinite(value) else None


def _style(style: SolverStyle) -> dict[str, Any]:
    """A solver's look in SVG's terms, with the very marker that Matplotlib draws."""
    marker = MarkerStyle(style.marker)
    outline = marker.get_path().transformed(
        marker.get_transform() + Affine2D().scale(_MARKER_SIZE, -_MARKER_SIZE)
    )
    path = "".join(
        _SEGMENTS[int(code)] + " ".join(f"{v:.1f}" for v in points) if int(code) in _SEGMENTS else "Z"
        for points, code in outline.iter_segments()
    )
    return {"color": style.color, "dash": _DASHES[style.linestyle], "marker": path}
