"""One unit, trained by the delta rule."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from svmopt.baselines.base import NetworkClassifier, check_choice, check_counts, with_bias
from svmopt.problems.validation import check_positive
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.jit import jit

ACTIVATIONS = ("step", "identity", "sigmoid", "tanh")
_STEP, _IDENTITY, _SIGMOID, _TANH = range(4)


class Perceptron(NetworkClassifier):
    """The unit o = g(w·x + b). After each row with target t,

        w ← w + η (t − o) g′ x,    b ← b + η (t − o) g′.

    The step function has no slope, so it takes g′ = 1: Rosenblatt's rule, which stops once the rows
    are separated. The identity gives the least-mean-squares rule of Widrow and Hoff. The rate η is
    `learning_rate` / max(‖x‖² + 1), so that a rate below 2 is stable on data of any size. Several
    classes get one unit each.

    After fitting: `coef_`, `intercept_`, and `n_iter_`, the number of passes over the rows.
    """

    def __init__(
        self,
        activation: str = "step",
        *,
        learning_rate: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.activation = activation
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start from zero weights, and pass over the rows until a pass changes nothing."""
        check_counts(max_iter=self.max_iter)
        inputs, signs = self._prepare(X, y, None, reset=True)
        random = check_random_state(self.random_state)
        changed = True
        while changed and self.n_iter_ < self.max_iter:
            order = random.permutation(len(inputs)) if self.shuffle else np.arange(len(inputs))
            changed = self._learn(inputs, signs, order)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Make one pass over these rows, in order. The first call needs `classes` if y lacks some."""
        inputs, signs = self._prepare(X, y, classes, reset=not hasattr(self, "weights_"))
        self._learn(inputs, signs, np.arange(len(inputs)))
        return self

    @property
    def coef_(self) -> FloatArray:
        """The weights w, a row for each unit."""
        return self.weights_[:, :-1]

    @property
    def intercept_(self) -> FloatArray:
        """The bias b of each unit."""
        return self.weights_[:, -1]

    def _prepare(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, *, reset: bool
    ) -> tuple[FloatArray, FloatArray]:
        check_choice("activation", self.activation, ACTIVATIONS)
        check_positive("learning_rate", self.learning_rate)
        rows, index = self._labelled_rows(X, y, classes, reset=reset)
        inputs, signs = np.ascontiguousarray(with_bias(rows)), self._signs(index)
        if reset:
            self.weights_: FloatArray = np.zeros((signs.shape[1], inputs.shape[1]))
            self.n_iter_: int = 0
            self._longest_squared = 1.0
        self._longest_squared = max(self._longest_squared, np.einsum("ij,ij->i", inputs, inputs).max())
        return inputs, signs

    def _learn(self, inputs: FloatArray, signs: FloatArray, order: NDArray[np.intp]) -> bool:
        self.n_iter_ += 1
        rate = self.learning_rate / self._longest_squared
        return bool(_one_pass(self.weights_, inputs, signs, order, rate, ACTIVATIONS.index(self.activation)))

    def _outputs(self, X: FloatArray) -> FloatArray:
        return X @ self.coef_.T + self.intercept_


@jit()
def _delta(net: float, sign: float, activation: int) -> float:
    """The error t − o, times the activation's slope."""
    if activation == _STEP:
        return sign if sign * net <= 0 else 0.0
    if activation == _IDENTITY:
        return sign - net
    if activation == _SIGMOID:
        output = 0.5 + 0.5 * np.tanh(net / 2)
        return float(((sign + 1) / 2 - output) * output * (1 - output))
    output = np.tanh(net)
    return float((sign - output) * (1 - output**2))


@jit()
def _one_pass(
    weights: FloatArray,
    inputs: FloatArray,
    signs: FloatArray,
    order: NDArray[np.intp],
    rate: float,
    activation: int,
) -> bool:
    changed = False
    for row in order:
        for unit in range(len(weights)):
            net = 0.0
            for column in range(inputs.shape[1]):
                net += weights[unit, column] * inputs[row, column]
            delta = _delta(net, signs[row, unit], activation)
            if delta != 0:
                changed = True
                for column in range(inputs.shape[1]):
                    weights[unit, column] += rate * delta * inputs[row, column]
    return changed
