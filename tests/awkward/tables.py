"""Random tables for `train`, with heavy tails, stand-ins for missing, repeated rows and rare classes.

Each draw checks two things on fresh rows of the same source. The printed score must agree with theirs. And
on the intact ones, the model must be nearly as good as scikit-learn's of the table before it was spoiled.
Where far values are real, it must be as good as the model with `--scale standard`.

    python -m tests.awkward.tables 1000
"""

import re
import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import svm

import svmopt

FRESH_ROWS = 2000
SHAPES = {
    "plain": lambda z: z,
    "offset": lambda z: 5000 + 30 * z,
    "whole": lambda z: np.round(45 + 12 * z),
    "lognormal": lambda z: 100 * np.exp(2 * z),
    "two tails": lambda z: np.sinh(2.5 * z),
}


@dataclass
class Rows:
    table: pd.DataFrame
    causes: np.ndarray
    """The normal variables behind the columns."""
    truth: np.ndarray
    """The target before it was spoiled."""
    intact: np.ndarray
    """The rows whose features are not spoiled."""


class Source:
    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.is_regression = random.random() < 0.45
        self.kernel = random.choice(["rbf", "linear"], p=[0.75, 0.25])
        self.size, self.copies = random.choice([150, 300, 600]), random.choice([1, 1, 1, 2, 5])
        width = random.integers(2, 7)
        straight = self.kernel == "linear"  # a line cannot undo a bent column
        self.shapes = random.choice(list(SHAPES)[: 3 if straight else None], width).tolist()
        self.direction = random.normal(size=width)
        self.direction /= np.linalg.norm(self.direction)
        self.noise = random.choice([0.05, 0.3, 1.0, 30.0])
        self.spoiler = random.choice(["none", "stand-in", "two stand-ins", "slips", "empty"])
        self.stand_in = random.choice([-9999999, 99999999, 1e30])
        self.share = random.choice([0.005, 0.05, 0.15])
        self.target = random.choice(["normal", "cauchy", "stand-in", "slips"])
        self.wild_share = random.choice([0.01, 0.1, 0.19])
        self.cuts = [[0], [1.3], [2.0], [-0.5, 0.5], [0, 2.2]][random.integers(5)]
        self.options = {"kernel": str(self.kernel), "tune": random.random() < 0.15, "seed": seed}
        if not self.is_regression:
            self.options |= {"probability": False, "class_weight": random.choice([None, "balanced"])}

    def rows(self, count):
        random = self.random
        causes = random.normal(size=(count, len(self.shapes)))
        X = np.column_stack([SHAPES[shape](z) for shape, z in zip(self.shapes, causes.T, strict=True)])
        hit = (random.random((count, 2)) < self.share) & (self.spoiler != "none")
        second = -self.stand_in * random.choice([1, 2], (count, 2))
        spoiled = {"slips": 1e5 * X[:, :2], "empty": np.nan, "two stand-ins": second}
        X[:, :2] = np.where(hit, spoiled.get(self.spoiler, self.stand_in), X[:, :2])
        signal = causes @ self.direction + self.noise * random.normal(size=count)
        signal /= np.hypot(1, self.noise)
        truth = y = 20 + 3 * signal if self.is_regression else np.digitize(signal, self.cuts)
        if self.is_regression and self.target != "normal":
            wild = {"cauchy": truth + 100 * random.standard_cauchy(count), "slips": 1000 * truth}
            y = np.where(random.random(count) < self.wild_share, wild.get(self.target, 999999), truth)
        return Rows(pd.DataFrame(X).add_prefix("x").assign(y=y), causes, truth, ~hit.any(axis=1))

    def reference(self, rows):
        """scikit-learn's model of the table before it was spoiled."""
        if self.is_regression:
            model = svm.SVR(kernel=self.kernel, C=3 * self.copies, epsilon=0.3)
        else:
            model = svm.SVC(kernel=self.kernel, C=self.copies, class_weight=self.options["class_weight"])
        return model.fit(rows.causes, rows.truth)

    def __repr__(self):
        return repr({key: value for key, value in vars(self).items() if key not in ("random", "direction")})


def faults_of(seed):
    source = Source(seed)
    rows, fresh = source.rows(source.size), source.rows(FRESH_ROWS)
    if len(np.unique(rows.truth)) == 1:
        return []
    table = pd.concat([rows.table] * source.copies).sample(frac=1, random_state=seed)
    with warnings.catch_warnings(action="error"):
        model = svmopt.train(table, "y", **source.options)
    predicted, reference = model.predict(fresh.table), source.reference(rows).predict(fresh.causes)
    judge = _judge_regression if source.is_regression else _judge_classes
    return list(judge(source, model.cross_validation, fresh, predicted, reference))


def _far_cluster(random, count):
    is_far = random.random(count) < 0.3
    return np.where(is_far, random.uniform(1000, 2000, count), random.uniform(0, 10, count))


def _a_few_far(random, count):
    return np.where(
        random.random(count) < 0.03, random.uniform(100, 300, count), random.uniform(0, 10, count)
    )


REAL_COLUMNS = {
    "a far cluster": (_far_cluster, [5, 500, 1500]),
    "a few far": (_a_few_far, [7, 50]),
    "doses": (lambda random, count: random.choice([0.0, 1, 2, 3, 4, 5, 100, 200], count), [2.5, 50, 150]),
    "amounts": (lambda random, count: np.exp(1.5 * random.normal(size=count)), [0.5, 3, 10]),
}


def faults_with_real_far_values(seed):
    """Compare with `--scale standard` on a table whose target follows its far values."""
    random = np.random.default_rng(seed)
    name = list(REAL_COLUMNS)[seed % len(REAL_COLUMNS)]
    draw, cuts = REAL_COLUMNS[name]
    size, kernel = random.choice([300, 500]), str(random.choice(["rbf", "linear"]))
    a, b = draw(random, size + FRESH_ROWS), draw(random, size + FRESH_ROWS)
    targets = {"cut": a > random.choice(cuts), "difference": a - b > 0.5, "line": 3 * a}
    target = str(random.choice(list(targets)))
    table = pd.DataFrame({"a": a, "noise": random.normal(size=len(a)), "y": targets[target]})
    table = table.assign(b=b) if target == "difference" else table
    options = {"task": "regression"} if target == "line" else {"probability": False}
    errors = []
    for scale in ("auto", "standard"):
        with warnings.catch_warnings(action="error"):
            model = svmopt.train(table[:size], "y", kernel=kernel, scale=scale, folds=0, **options)
        predicted, truth = model.predict(table[size:]), table.y[size:]
        if target == "line":
            errors.append(np.mean(np.abs(predicted - truth)) / truth.std())
        else:
            errors.append(np.mean(predicted.astype(str) != truth.astype(str)))
    if errors[0] > 1.1 * errors[1] + 0.02:
        return [
            f"{name}, {target}, {kernel}: the error is {errors[0]:.3f}, and {errors[1]:.3f} if standardised"
        ]
    return []


def _judge_classes(source, printed, fresh, predicted, reference):
    accuracy = np.mean(predicted == fresh.truth)
    chance = 4 * np.sqrt(accuracy * (1 - accuracy) / source.size) + 0.02
    if printed and abs(printed.value - accuracy) > chance:
        yield f"the printed accuracy is {printed.value:.3f}, and that of fresh rows {accuracy:.3f}"
    ours, theirs = (_kappa(fresh.truth[fresh.intact], each[fresh.intact]) for each in (predicted, reference))
    rarest = source.size * np.bincount(fresh.truth).min() / FRESH_ROWS
    # With a handful of rows in a class, one spoiled cell among them changes any model.
    if rarest >= 10 and ours < theirs - 0.1 - 1 / np.sqrt(rarest):
        yield f"κ is {ours:.3f}, and {theirs:.3f} for the table before it was spoiled"


def _judge_regression(source, printed, fresh, predicted, reference):
    errors = np.abs(predicted - fresh.table.y)
    claimed = float(re.search(r"median error (\S+)", printed.detail)[1])
    # A fold has fewer rows to learn from than the final model, so a printed error may be somewhat high.
    below, chance = np.mean(errors < claimed), 2 / np.sqrt(source.size)
    if below < 0.5 - chance or np.mean(errors < claimed / 1.3) > 0.5 + chance:
        yield f"the printed median error is {claimed:.3g}, and that of fresh rows {np.median(errors):.3g}"
    ours, theirs = (np.median(np.abs(each - fresh.truth)[fresh.intact]) for each in (predicted, reference))
    if ours > 1.25 * theirs + 0.6:  # the target's standard deviation is 3
        yield f"the median error is {ours:.3g}, and {theirs:.3g} for the table before it was spoiled"


def _kappa(truth, predicted):
    by_chance = sum(np.mean(truth == label) * np.mean(predicted == label) for label in np.unique(truth))
    return (np.mean(truth == predicted) - by_chance) / (1 - by_chance)


if __name__ == "__main__":
    count, first = (int(argument) for argument in [*sys.argv[1:], "0"][:2])
    failed = 0
    for seed in range(first, first + count):
        if faults := faults_of(seed) + faults_with_real_far_values(seed):
            failed += 1
            print(f"draw {seed}: {'; '.join(faults)}\n  {Source(seed)}", flush=True)
    print(f"{failed} of {count} draws have a fault")
    sys.exit(bool(failed))
