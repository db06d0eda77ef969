"""SVMlight's convention for transduction: the classes are −1 and 1, and 0 marks a row with no label."""

from dataclasses import replace

import pandas as pd

from svmopt.io.examples import Examples


def has_svmlight_labels(examples: Examples) -> bool:
    return examples.y is not None and set(pd.unique(examples.y[examples.labelled])) == {-1, 0, 1}


def zero_as_unlabelled(examples: Examples) -> Examples:
    return replace(examples, labelled=examples.labelled & (examples.y != 0))
