"""Small seeded data, and every kind of estimator to fit to it."""

import numpy as np

import svmopt


def blobs(classes=2, rows=60, seed=0):
    """Overlapping classes, with labels that are out of order, and some features zero."""
    random = np.random.default_rng(seed)
    which = np.arange(rows) % classes
    X = random.normal(size=(rows, 4)) + 2 * np.eye(4)[which] + 1
    X[random.random(X.shape) < 0.15] = 0
    return X, np.array([7, -2, 30, 4])[which]


def wave(rows=60, seed=0):
    X, _ = blobs(rows=rows, seed=seed)
    return X, 10 + np.sin(X[:, 0]) + X[:, 1] + np.random.default_rng(seed).normal(size=rows) / 5


# name: (estimator, parameters, classes in the data; 0 for a numeric target)
ESTIMATORS = {
    "binary": ("SVC", {"probability": True, "class_weight": {7: 2.0}}, 2),
    "linear": ("SVC", {"kernel": "linear", "C": 3}, 3),
    "hard margin": ("SVC", {"C": np.inf}, 2),
    "pairs": ("SVC", {"kernel": "poly", "coef0": 1, "probability": True}, 4),
    "rest": ("SVC", {"multiclass": "ovr"}, 3),
    "coupling": ("SVC", {"multiclass": "coupling"}, 3),
    "joint": ("SVC", {"multiclass": "joint"}, 3),
    "linear joint": ("SVC", {"multiclass": "joint", "kernel": "linear"}, 3),
    "nu": ("NuSVC", {"nu": 0.6}, 3),
    "linear nu": ("NuSVC", {"nu": 0.7, "kernel": "linear"}, 2),
    "svr": ("SVR", {"C": 5}, 0),
    "linear svr": ("SVR", {"kernel": "linear"}, 0),
    "nu svr": ("NuSVR", {}, 0),
    "one class": ("OneClassSVM", {"nu": 0.2}, 2),
    "svdd": ("SVDD", {"nu": 0.2}, 2),
    "linear svdd": ("SVDD", {"nu": 0.2, "kernel": "linear"}, 2),
    "polynomial svdd": ("SVDD", {"nu": 0.2, "kernel": "poly"}, 2),
    "logistic": ("KernelLogisticRegression", {}, 3),
    "generalised": ("GeneralizedSVC", {"C": 2}, 2),
    "transductive": ("TransductiveSVC", {}, 2),
}
ONLY_IN_VERSION_2 = {
    "squared hinge": ("SVC", {"loss": "squared_hinge"}, 3),
    "huber": ("SVR", {"loss": "huber", "delta": 0.2}, 0),
    "rowless": ("LinearSVC", {"penalty": "l1"}, 3),
    "rowless svr": ("LinearSVR", {}, 0),
    "ranker": ("RankSVM", {"kernel": "rbf"}, 0),
    "options": (
        "as_estimator",
        {
            "problem": svmopt.problems.CSVC,
            "kernel": "linear",
            "l1": 0.5,
            "constraints": ([[1, 0, 0, 0]], 1.5),
        },
        2,
    ),
}
IN_VERSION = {1: ESTIMATORS, 2: ESTIMATORS | ONLY_IN_VERSION_2}


def data_for(name, rows=60):
    classes = IN_VERSION[2][name][2]
    X, y = blobs(classes, rows) if classes else wave(rows)
    if name == "transductive":
        y[rows // 2 :] = -1
    return X, y


def fitted(name, rows=60):
    kind, parameters, _ = IN_VERSION[2][name]
    return getattr(svmopt, kind)(**parameters).fit(*data_for(name, rows))


def cells(examples):
    """A table's features as lists, with −1 for an empty cell."""
    return examples.features.astype(object).fillna(-1).to_numpy().tolist()
