"""The bundle of cuts, and the master problem: a small QP over their weights μ.

    minimise  ½ μᵀKμ + bᵀμ    subject to  μ ≥ 0,  Σμ = 1

K holds the inner products of the cuts' normals, and b their offsets.
"""

import numpy as np

from svmopt_solvers.forms.qp import StandardForm
from svmopt_solvers.linalg.active_set import Face, descend
from svmopt_solvers.methods.cutting_plane.loss import term_sum
from svmopt_solvers.methods.cutting_plane.tuning import TUNING
from svmopt_solvers.runtime.arrays import EPSILON, FloatArray, dot


class Bundle:
    """Cut j is a feasible β_j, which says that loss(w) ≥ −⟨w, Zᵀβ_j⟩ − pᵀβ_j − Σh(β_j).

    A cut that has had no weight for a while gives up its place. If every place is in use, the two
    cuts of least weight become their weighted mean, which is a cut too and keeps the master's solution.
    """

    def __init__(self, form: StandardForm) -> None:
        self._form, width, (fewest, most) = form, form.gram.features.shape[1], TUNING.bundle_size
        places = min(max(TUNING.bundle_bytes // (8 * (form.size + width)), fewest), most)
        self._betas, self._normals = np.empty((places, form.size)), np.empty((places, width))
        self._offsets, self._products = np.zeros(places), np.zeros((places, places))
        self._weights, self._idle = np.zeros(places), np.zeros(places, dtype=np.intp)
        self.size = 0

    def add(self, beta: FloatArray) -> None:
        place = self._free_place()
        self._store(place, beta, self._form.gram.features.transposed_times(beta))
        if self.size == 1:
            self._weights[place] = 1.0

    def minimise(self) -> tuple[FloatArray, FloatArray]:
        """Return the w that minimises ½‖w‖² + the highest cut, and the β of which it is made."""
        held = slice(self.size)
        weights = self._weights[held] = _solve_master(
            self._products[held, held], self._offsets[held], self._weights[held]
        )
        self._idle[held] = np.where(weights > 0, 0, self._idle[held] + 1)
        return weights @ self._normals[held], weights @ self._betas[held]

    def _free_place(self) -> int:
        idlest, is_full = int(self._idle.argmax()), self.size == len(self._weights)
        if self._idle[idlest] >= (1 if is_full else TUNING.idle_iterations):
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
        self._offsets[place] = dot(self._form.p, beta) + term_sum(self._form, beta)
        held = slice(self.size)
        self._products[place, held] = self._products[held, place] = self._normals[held] @ normal


def _solve_master(K: FloatArray, b: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the best μ by the active-set method. The last `weights` lack one cut, so few need to enter."""
    weights, face = weights.copy(), Face(K, np.zeros(len(K), dtype=np.intp), 1)
    for _ in range(TUNING.master_entries):
        gradient, is_used = K @ weights + b, weights > 0
        gradient -= weights @ gradient
        noise = 4 * EPSILON * (np.abs(K) @ weights + np.abs(b))
        entering = np.where(is_used, np.inf, gradient + noise).argmin()
        if is_used[entering] or gradient[entering] + noise[entering] >= 0:
            break
        is_used[entering] = True
        cuts = is_used.nonzero()[0]
        box = np.zeros(len(cuts)), np.full(len(cuts), np.inf)
        weights[cuts] = descend(face.take(cuts), weights[cuts], gradient[cuts], box, noise[entering], len(K))[
            0
        ]
        if weights[entering] == 0:  # Only rounding can send it straight back out.
            break
    return np.asarray(weights / weights.sum())
