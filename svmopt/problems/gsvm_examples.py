"""The worked examples of Qi, Silvestrov and Nazir, arXiv:1606.05664, under the paper's numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svmopt_solvers.runtime.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    X: FloatArray
    y: FloatArray
    paper_w: FloatArray
    """The paper's answer, which is not always the widest margin."""


def _example(name: str, positive: ArrayLike, negative: ArrayLike, paper_w: ArrayLike) -> Example:
    positive, negative = np.array(positive, dtype=float), np.array(negative, dtype=float)
    y = np.repeat([1.0, -1.0], [len(positive), len(negative)])
    return Example(name, np.vstack([positive, negative]) + 0.0, y, np.array(paper_w, dtype=float))


def _windows(name: str, a: list[float], m: int, k: float) -> Example:
    """Each positive point keeps m cyclically adjacent entries of a, and the negative ones k times them."""
    d = len(a)
    positive = np.array(a) * ((np.arange(d) - np.arange(d)[:, None]) % d < m)
    return _example(name, positive, k * positive, 2 / (m * (1 - k)) / np.array(a))


def _axes(name: str, a: list[float], stretch: float, k: float) -> Example:
    """The positive points are a_i·e_i and b_i·e_i with b = stretch·a, and the negative ones k times them."""
    positive = np.vstack([np.diag(a), stretch * np.diag(a)])
    return _example(name, positive, k * positive, 2 / (1 - k) / np.array(a))


_UNIT = np.eye(2)
_CORNERS = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1]])

EXAMPLES = (
    _example("2.2", _UNIT, -_UNIT, [1, 1]),
    _example("2.3, first", _UNIT, -_UNIT / 2, [4 / 3, 4 / 3]),
    _example("2.3, second", _UNIT / 2, -2 * _UNIT, [4 / 5, 4 / 5]),
    _example("2.3, third", [*_UNIT, *_UNIT / 2], [*-_UNIT / 2, *-2 * _UNIT], [2, 2]),
    _windows("2.11, a = (2, 2, 2)", [2, 2, 2], m=2, k=-0.5),
    _windows("2.11, a = (1, 2, 3)", [1, 2, 3], m=2, k=-0.5),
    _windows("2.12, a = (2, 2, 2, 2)", [2, 2, 2, 2], m=2, k=-0.5),
    _windows("2.12, a = (1, 2, 3, 4)", [1, 2, 3, 4], m=2, k=-0.5),
    _axes("2.13, b = a", [1, 2, 3], stretch=1, k=0.5),
    _axes("2.13, b = 1.5a", [1, 2, 3], stretch=1.5, k=0.5),
    _axes("2.13, b = 3a", [1, 2, 3], stretch=3, k=0.5),
    _example("2.14", _CORNERS, -_CORNERS / 2, [4 / 3, 0, 4 / 3]),
)
