"""Elman's recurrent network, with its gradient computed backward or forward in time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.utils import check_random_state

from svmopt.baselines.base import NetworkClassifier, check_choice, check_counts, with_bias
from svmopt.problems.validation import check_positive
from svmopt_solvers.runtime.arrays import FloatArray
from svmopt_solvers.runtime.errors import InputError

_SENSITIVITY_CELLS = 2**22


@dataclass(frozen=True)
class ElmanWeights:
    """The network h_t = tanh(`hidden` · [h_{t−1}, x_t, 1]) from h_0 = 0, with scores `output` · [h_T, 1]."""

    hidden: FloatArray
    output: FloatArray

    @property
    def recurrent(self) -> FloatArray:
        """The weights on the previous state. Where they are zero, this is a multilayer perceptron."""
        return self.hidden[:, : len(self.hidden)]

    def step(self, state: FloatArray, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """What the hidden layer reads, and its new state."""
        read = with_bias(np.hstack([state, x]))
        return read, np.tanh(read @ self.hidden.T)

    def scores(self, sequences: FloatArray) -> FloatArray:
        """The class scores after the last step. `sequences` has the shape (rows, steps, features)."""
        state: FloatArray = np.zeros((len(sequences), len(self.hidden)))
        for x in sequences.swapaxes(0, 1):
            _, state = self.step(state, x)
        return with_bias(state) @ self.output.T

    def flat(self) -> FloatArray:
        """All weights as one vector."""
        return np.concatenate([self.hidden.ravel(), self.output.ravel()])

    def shaped(self, flat: FloatArray) -> "ElmanWeights":
        """Weights of this shape, from a vector."""
        hidden, output = np.split(flat, [self.hidden.size])
        return ElmanWeights(hidden.reshape(self.hidden.shape), output.reshape(self.output.shape))


def through_time(
    weights: ElmanWeights, sequences: FloatArray, labels: NDArray[np.intp]
) -> tuple[float, ElmanWeights]:
    """The summed cross-entropy and its gradient, by back-propagation through time.

    It stores every state, then carries the error ∂loss/∂h_t back from the last step to the first.
    """
    state: FloatArray = np.zeros((len(sequences), len(weights.hidden)))
    history = []
    for x in sequences.swapaxes(0, 1):
        read, state = weights.step(state, x)
        history.append((read, state))
    loss, output_gradient, error = _output_layer(weights, state, labels)
    hidden_gradient = np.zeros_like(weights.hidden)
    for read, state in reversed(history):
        delta = error * (1 - state**2)
        hidden_gradient += delta.T @ read
        error = delta @ weights.recurrent
    return loss, ElmanWeights(hidden_gradient, output_gradient)


def real_time(
    weights: ElmanWeights, sequences: FloatArray, labels: NDArray[np.intp]
) -> tuple[float, ElmanWeights]:
    """The same loss and gradient, by real-time recurrent learning (Williams and Zipser).

    It stores no past, and carries the sensitivity S_t = ∂h_t/∂hidden forward instead:

        S_t[k, i, j] = (1 − h_t[k]²) (Σ_m recurrent[k, m] S_{t−1}[m, i, j] + [k = i] read_t[j]).
    """
    units = np.arange(len(weights.hidden))
    loss, hidden_gradient, output_gradient = 0.0, np.zeros_like(weights.hidden), np.zeros_like(weights.output)
    block = max(1, _SENSITIVITY_CELLS // (len(units) * weights.hidden.size))
    for start in range(0, len(sequences), block):
        rows = sequences[start : start + block]
        state: FloatArray = np.zeros((len(rows), len(units)))
        sensitivity = np.zeros((len(units), len(rows), *weights.hidden.shape))
        for x in rows.swapaxes(0, 1):
            read, state = weights.step(state, x)
            sensitivity = np.tensordot(weights.recurrent, sensitivity, axes=1)
            sensitivity[units, :, units] += read
            sensitivity *= (1 - state**2).T[:, :, None, None]
        block_loss, block_gradient, error = _output_layer(weights, state, labels[start : start + block])
        loss += block_loss
        output_gradient += block_gradient
        hidden_gradient += np.tensordot(error.T, sensitivity, axes=2)
    return loss, ElmanWeights(hidden_gradient, output_gradient)


def _output_layer(
    weights: ElmanWeights, state: FloatArray, labels: NDArray[np.intp]
) -> tuple[float, FloatArray, FloatArray]:
    """The loss, and its gradients in the output weights and in the last state."""
    read, right = with_bias(state), (np.arange(len(labels)), labels)
    log_probabilities = log_softmax(read @ weights.output.T, axis=1)
    delta = np.exp(log_probabilities)
    delta[right] -= 1
    return -float(log_probabilities[right].sum()), delta.T @ read, delta @ weights.output[:, :-1]


_GRADIENTS: dict[str, Callable[[ElmanWeights, FloatArray, NDArray[np.intp]], tuple[float, ElmanWeights]]] = {
    "bptt": through_time,
    "rtrl": real_time,
}


class ElmanClassifier(NetworkClassifier):
    """A hidden layer that also reads its own previous state (Elman, *Finding Structure in Time*).

    Each row is a sequence, read from left to right, `features_per_step` columns at a time. L-BFGS
    minimises the mean cross-entropy after the last step, plus ½ `alpha` ‖weights‖². `gradient` is
    "bptt" or "rtrl". With `recurrent=False` the recurrent weights stay zero, so there is no memory.

    After fitting: `weights_`, `loss_` and `n_iter_`.
    """

    def __init__(
        self,
        hidden_units: int = 16,
        *,
        features_per_step: int = 1,
        gradient: str = "bptt",
        recurrent: bool = True,
        alpha: float = 1e-3,
        max_iter: int = 200,
        random_state: int | None = 0,
    ) -> None:
        self.hidden_units = hidden_units
        self.features_per_step = features_per_step
        self.gradient = gradient
        self.recurrent = recurrent
        self.alpha = alpha
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on whole sequences, with the exact gradient."""
        check_choice("gradient", self.gradient, list(_GRADIENTS))
        check_counts(
            hidden_units=self.hidden_units, features_per_step=self.features_per_step, max_iter=self.max_iter
        )
        check_positive("alpha", self.alpha, zero=True)
        rows, labels = self._labelled_rows(X, y)
        sequences, start = self._as_sequences(rows), self._first_weights()

        def objective(flat: FloatArray) -> tuple[float, FloatArray]:
            loss, gradient = _GRADIENTS[self.gradient](start.shaped(flat), sequences, labels)
            if not self.recurrent:
                gradient.recurrent[:] = 0
            penalty = self.alpha * float(flat @ flat) / 2
            return loss / len(rows) + penalty, gradient.flat() / len(rows) + self.alpha * flat

        best = minimize(
            objective, start.flat(), jac=True, method="L-BFGS-B", options={"maxiter": self.max_iter}
        )
        self.weights_: ElmanWeights = start.shaped(best.x)
        self.loss_, self.n_iter_ = best.fun, best.nit
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """The probability of each class."""
        sequences = self._as_sequences(self._new_rows(X))
        return np.asarray(softmax(self.weights_.scores(sequences), axis=1))

    def _outputs(self, X: FloatArray) -> FloatArray:
        scores = self.weights_.scores(self._as_sequences(X))
        return np.diff(scores, axis=1) if len(self.classes_) == 2 else scores

    def _as_sequences(self, X: FloatArray) -> FloatArray:
        if X.shape[1] % self.features_per_step:
            raise InputError(
                f"features_per_step={self.features_per_step} does not divide the {X.shape[1]} columns of X"
            )
        return X.reshape(len(X), -1, self.features_per_step)

    def _first_weights(self) -> ElmanWeights:
        random, units = check_random_state(self.random_state), self.hidden_units
        # An orthogonal matrix neither shrinks nor inflates the state, so early inputs reach the loss.
        recurrent = np.linalg.qr(random.normal(size=(units, units)))[0] * self.recurrent
        inputs = random.normal(size=(units, self.features_per_step + 1)) / np.sqrt(self.features_per_step + 1)
        output = random.normal(size=(len(self.classes_), units + 1)) / np.sqrt(units + 1)
        return ElmanWeights(np.hstack([recurrent, inputs / 2]), output)
