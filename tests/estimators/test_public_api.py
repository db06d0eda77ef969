"""The source uses nothing of scikit-learn that begins with an underscore, since any release may change it."""

import ast
from pathlib import Path

from sklearn import svm
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

ROOT = Path(__file__).parents[2]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_attributes():
    """Those of each kind of object that we extend or are handed."""
    search = GridSearchCV(svm.SVC(), {"C": [1]}, cv=2).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    scorers = [check_scoring(search, scoring) for scoring in ("accuracy", ["accuracy"])]
    objects = [search, search.best_estimator_, make_pipeline(search), MLPClassifier(), KFold(), *scorers]
    return {name for each in objects for name in dir(each) if is_private(name)}


def private_uses(source, attributes):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = (
                f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".") for alias in node.names
            )
            yield from (
                ".".join(path) for path in paths if path[0] == "sklearn" and any(map(is_private, path))
            )
        elif isinstance(node, ast.Attribute) and node.attr in attributes:
            yield node.attr
        elif isinstance(node, ast.Constant) and node.value in attributes:  # as in getattr
            yield node.value


def test_no_private_name_of_scikit_learn_is_used():
    attributes = private_attributes()
    planted = (
        "import sklearn.svm._base\nfrom sklearn.utils import _safe_indexing\nm._gamma\nself._get_scorers()"
    )
    assert len(list(private_uses(planted, attributes))) == 4
    files = [file for folder in ("svmopt", "solvers") for file in (ROOT / folder).rglob("*.py")]
    found = [(file.name, use) for file in files for use in private_uses(file.read_bytes(), attributes)]
    assert not found, str(found)
