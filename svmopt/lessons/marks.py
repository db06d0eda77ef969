"""Small marks that point at rows in a picture of the plane."""

from matplotlib.axes import Axes

from svmopt import plot
from svmopt.plot.style import INK
from svmopt_solvers.arrays import FloatArray

_WIDTH_OVER_HEIGHT = 1.23


def view(X: FloatArray) -> tuple[float, float, float, float]:
    """The rows' bounding box, grown to fill a picture."""
    left, right, bottom, top = plot.bounding_box(X)
    half = max(top - bottom, (right - left) / _WIDTH_OVER_HEIGHT) / 2
    x, y = (left + right) / 2, (bottom + top) / 2
    return x - half * _WIDTH_OVER_HEIGHT, x + half * _WIDTH_OVER_HEIGHT, y - half, y + half


def star(ax: Axes, rows: FloatArray) -> None:
    """Put a star behind each of these rows."""
    ax.plot(
        *rows.T, "*", markersize=23, color="#F0E442", markeredgecolor=INK, markeredgewidth=0.6, zorder=2.5
    )


def name(ax: Axes, row: FloatArray, text: object) -> None:
    """Write a short name beside a row."""
    ax.annotate(str(text), (row[0], row[1]), xytext=(8, 6), textcoords="offset points", fontweight="bold")
