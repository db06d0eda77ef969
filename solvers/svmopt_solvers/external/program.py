"""A problem in the shape that QP libraries take, and the way back from their answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from svmopt_solvers.forms.qp import GeneralQP, StandardForm
from svmopt_solvers.forms.solver import Iterate
from svmopt_solvers.runtime.arrays import FloatArray, Matrix

Side = Literal["auto", "primal", "dual"]


@dataclass(frozen=True)
class Answer:
    """A library's x, with multipliers that satisfy Px + q + Aᵀy − Cᵀz − (s − t) = 0."""

    x: FloatArray
    y: FloatArray
    z: FloatArray
    s_minus_t: FloatArray


@dataclass(frozen=True)
class Program:
    """A general QP, with the further constraints Cx ≥ h."""

    qp: GeneralQP
    C: Matrix
    h: FloatArray
    read: Callable[[Answer], Iterate]


def as_program(form: StandardForm | GeneralQP, side: Side = "auto") -> Program:
    """`auto` is the primal for a linear kernel, on whose dual libraries stall, and otherwise the dual."""
    if isinstance(form, GeneralQP):
        return _without_inequalities(form, _read_general)
    return _primal(form) if side == "primal" or (side == "auto" and form.gram.linear) else _dual(form)


def program_bytes(form: StandardForm | GeneralQP, copies: float) -> float:
    """Guess a library's memory, as so many copies of the matrix that it is handed."""
    if isinstance(form, GeneralQP):
        return 8.0 * copies * int(form.P.size + form.A.size)
    return 8.0 * copies * (form.gram.features.entries + 4 * form.size if form.gram.linear else form.size**2)


def _without_inequalities(qp: GeneralQP, read: Callable[[Answer], Iterate]) -> Program:
    return Program(qp, sparse.csr_array((0, qp.size)), np.zeros(0), read)


def _read_general(answer: Answer) -> Iterate:
    return Iterate(
        answer.x, None, answer.y, np.maximum(answer.s_minus_t, 0), np.maximum(-answer.s_minus_t, 0)
    )


def _dual(form: StandardForm) -> Program:
    """The standard form as it stands. A linear kernel keeps w = Zᵀβ as variables, and never forms K."""
    groups, n = sparse.csr_array(form.indicators()), form.size
    if not form.gram.linear:
        qp = GeneralQP(form.gram.to_array(), form.p, groups, form.sums, form.lower, form.upper)
        return _without_inequalities(qp, _read_general)
    Z = sparse.csr_array(form.gram.features.array)
    zeros, unlimited = np.zeros(Z.shape[1]), np.full(Z.shape[1], np.inf)
    qp = GeneralQP(
        sparse.diags_array(np.r_[np.zeros(n), zeros + 1], format="csr"),
        np.r_[form.p, zeros],
        sparse.block_array([[groups, None], [Z.T, -sparse.eye_array(len(zeros))]], format="csr"),
        np.r_[form.sums, zeros],
        np.r_[form.lower, -unlimited],
        np.r_[form.upper, unlimited],
    )
    return _without_inequalities(
        qp, lambda answer: Iterate(answer.x[:n], answer.x[n:], answer.y[: len(form.sums)])
    )


def _primal(form: StandardForm) -> Program:
    """The primal over (w, λ, ξ), with g = Zw + p + λ.

    Let a be the bound of β that is nearer to 0, and σ = ±1 point from it into the box. Then

        minimise  ½‖w‖² + λᵀc − aᵀg + (u − l)ᵀξ    subject to  σ·g + ξ ≥ 0,  ξ ≥ 0

    and β = a + σ·z for the multipliers z of the first constraints. A hard margin has no ξ.
    """
    rises = np.abs(form.lower) <= np.abs(form.upper)
    anchor, sign = np.where(rises, form.lower, form.upper), np.where(rises, 1.0, -1.0)
    d, groups = form.gram.features.shape[1], len(form.sums)
    scores = sparse.hstack(
        [sparse.csr_array(form.gram.features.array), sparse.csr_array(form.indicators()).T], format="csr"
    )
    penalties = np.zeros(0) if form.hard_margin else form.upper - form.lower
    q = np.r_[np.r_[np.zeros(d), form.sums] - scores.T @ anchor, penalties]
    qp = GeneralQP(
        sparse.diags_array((np.arange(len(q)) < d).astype(np.float64), format="csr"),
        q,
        sparse.csr_array((0, len(q))),
        np.zeros(0),
        np.r_[np.full(d + groups, -np.inf), np.zeros(len(penalties))],
        np.full(len(q), np.inf),
    )
    C = sparse.hstack([scores * sign[:, None], sparse.eye_array(form.size, len(penalties))], format="csr")
    return Program(
        qp,
        C,
        -sign * form.p,
        lambda answer: Iterate(anchor + sign * answer.z, answer.x[:d], answer.x[d : d + groups]),
    )


@dataclass(frozen=True)
class Inequalities:
    """A program's inequalities and finite bounds as rows of Gx ≤ h, for libraries that know no bounds."""

    G: Matrix
    h: FloatArray
    own_rows: int

    @classmethod
    def of(cls, program: Program) -> "Inequalities":
        qp, identity = program.qp, sparse.eye_array(program.qp.size, format="csr")
        h = np.r_[-program.h, -qp.lower, qp.upper]
        G = sparse.vstack([-program.C, -identity, identity], format="csr")
        return cls(G[np.flatnonzero(h < np.inf)], h[h < np.inf], len(program.h))

    def answer(self, x: FloatArray, y: FloatArray, multipliers: FloatArray) -> Answer:
        own = self.own_rows
        return Answer(x, y, multipliers[:own], -(self.G[own:].T @ multipliers[own:]))
