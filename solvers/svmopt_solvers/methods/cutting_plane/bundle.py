"""The cuts that the cutting-plane method remembers."""

import numpy as np

from svmopt_solvers.arrays import FloatArray, dot
from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.methods.cutting_plane.master import solve_master

_MOST_CUTS = 200
_FEWEST_CUTS = 16
_BYTES = 2**28
_IDLE_ROUNDS = 20


class Bundle:
    """Cut j is a feasible β_j, which says that loss(w) ≥ −⟨w, Zᵀβ_j⟩ − pᵀβ_j.

    A cut that has had no weight for a while gives up its place. If every place is in use, the two
    lightest cuts become their weighted mean, which is a cut too and keeps the master's solution.
    """

    def __init__(self, form: StandardForm) -> None:
        self._form, self._transposed = form, form.gram.factor.T
        width = self._transposed.shape[0]
        places = min(max(_BYTES // (8 * (form.size + width)), _FEWEST_CUTS), _MOST_CUTS)
        self._betas, self._normals = np.empty((places, form.size)), np.empty((places, width))
        self._offsets, self._products = np.zeros(places), np.zeros((places, places))
        self._weights, self._idle = np.zeros(places), np.zeros(places, dtype=np.intp)
        self.size = 0

    def add(self, beta: FloatArray) -> None:
        place = self._free_place()
        self._store(place, beta, self._transposed @ beta)
        if self.size == 1 and not self._form.hard_margin:
            self._weights[place] = 1.0

    def minimise(self) -> tuple[FloatArray, FloatArray]:
        """Return the w that minimises ½‖w‖² + the highest cut, and the β of which it is made."""
        held = slice(self.size)
        weights = self._weights[held] = solve_master(
            self._products[held, held], self._offsets[held], self._weights[held], not self._form.hard_margin
        )
        self._idle[held] = np.where(weights > 0, 0, self._idle[held] + 1)
        return weights @ self._normals[held], weights @ self._betas[held]

    def _free_place(self) -> int:
        idlest, is_full = int(self._idle.argmax()), self.size == len(self._weights)
        if self._idle[idlest] >= (1 if is_full else _IDLE_ROUNDS):
            return idlest
        if not is_full:
            self.size += 1
            return self.size - 1
        pair = np.argsort(self._weights)[:2]
        total = self._weights[pair].sum()
        shares = self._weights[pair] / total
        self._store(pair[1], shares @ self._betas[pair], shares @ self._normals[pair])
        self._weights[pair] = 0.0, total
        return int(pair[0])

    def _store(self, place: int, beta: FloatArray, normal: FloatArray) -> None:
        self._betas[place], self._normals[place], self._idle[place] = beta, normal, 0
        self._offsets[place] = dot(self._form.p, beta)
        held = slice(self.size)
        self._products[place, held] = self._products[held, place] = self._normals[held] @ normal
