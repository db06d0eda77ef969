"""Small neural networks with scikit-learn's interface, to compare support vector machines against."""

from svmopt.baselines.elman import ElmanClassifier
from svmopt.baselines.multilayer import MultilayerPerceptron
from svmopt.baselines.perceptron import Perceptron
from svmopt.baselines.rbf_network import RBFNetworkClassifier, RBFNetworkRegressor
from svmopt.baselines.recursive import RecursiveDeterministicPerceptron

__all__ = [
    "ElmanClassifier",
    "MultilayerPerceptron",
    "Perceptron",
    "RBFNetworkClassifier",
    "RBFNetworkRegressor",
    "RecursiveDeterministicPerceptron",
]
