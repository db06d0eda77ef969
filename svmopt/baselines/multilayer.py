"""scikit-learn's multilayer perceptron, held to textbook back-propagation."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neural_network import MLPClassifier

from svmopt.baselines.base import NetworkClassifier, check_choice, check_counts
from svmopt.problems.validation import check_positive
from svmopt_solvers.runtime.arrays import FloatArray


class MultilayerPerceptron(NetworkClassifier):
    """Gradient descent with momentum on the cross-entropy, with gradients by back-propagation.

    In the mode "batch" each step uses the mean gradient of all rows. In the mode "online" there is a
    step after every row, so it takes smaller steps and fewer passes: `learning_rate` and `max_iter`
    default to 0.1 and 2,000 in batch mode, and to 0.01 and 200 online.

    After fitting: `network_`, the `MLPClassifier`, and `n_iter_`, the number of passes.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (16,),
        *,
        mode: str = "batch",
        activation: str = "tanh",
        learning_rate: float | None = None,
        momentum: float = 0.9,
        alpha: float = 1e-4,
        max_iter: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.mode = mode
        self.activation = activation
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.alpha = alpha
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Descend until the loss stops falling."""
        check_choice("mode", self.mode, ("batch", "online"))
        check_choice("activation", self.activation, ("tanh", "logistic", "relu", "identity"))
        rows, index = self._labelled_rows(X, y)
        batch_size, rate, passes = (len(rows), 0.1, 2000) if self.mode == "batch" else (1, 0.01, 200)
        rate = rate if self.learning_rate is None else self.learning_rate
        passes = passes if self.max_iter is None else self.max_iter
        check_positive("learning_rate", rate)
        check_counts(max_iter=passes)
        self.network_ = MLPClassifier(
            self.hidden_layer_sizes,
            activation=self.activation,
            solver="sgd",
            batch_size=batch_size,
            learning_rate_init=rate,
            momentum=self.momentum,
            nesterovs_momentum=False,
            alpha=self.alpha,
            max_iter=passes,
            random_state=self.random_state,
        ).fit(rows, index)
        self.n_iter_ = self.network_.n_iter_
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """The probability of each class."""
        rows = self._new_rows(X)
        return np.asarray(self.network_.predict_proba(rows))

    def _outputs(self, X: FloatArray) -> FloatArray:
        probabilities: FloatArray = self.network_.predict_proba(X)
        return probabilities[:, 1:] - 0.5 if len(self.classes_) == 2 else probabilities
