"""A formulation in a config's plug-in file, through workers, resuming, scoring and the report."""

from importlib.resources import files

import pytest

from svmopt import InputError

PINBALL = (files("svmopt.experiment") / "starter" / "my_problem.py").read_text(encoding="utf-8")
QUANTILE = """
from svmopt.problems.regression import RegressionProblem

class Quantile(RegressionProblem):
    def __init__(self, X, y, tau, C=1.0, *, kernel=None):
        super().__init__(X, y, kernel)
        self.fill_in(-self.y, (tau - 1) * C * self.weights, tau * C * self.weights, sums=[0])
"""
CONFIG = """
plugins = ["solvers.py"]
solvers = ["smo", "ipm", "libsvm"]
repeats = 1
[[cases]]
data = "iris"
scale = "standard"
test_size = 0.3
problem = ["PinballSVC", "CSVC"]
tau = 0.2
kernel = "rbf"
[[cases]]
data = "diabetes"
rows = 150
scale = "standard"
scale_target = true
test_size = 0.3
problem = "Quantile"
tau = 0.5
"""


def test_it_is_solved_scored_reported_and_resumed(lab):
    lab.write(CONFIG, PINBALL + QUANTILE).run()
    rows = [row for row in lab.rows() if "CSVC" not in row["case"]]
    assert [row["status"] for row in rows] == ["optimal", "optimal", "unsupported"] * 2
    assert float(rows[0]["test_score"]) > 0.85
    assert float(rows[3]["test_score"]) > 0.2
    assert "The source of PinballSVC has the hash" in lab.text("report.html")
    first, keys = lab.rows(), set(lab.plan().runs)
    lab.run()
    assert lab.rows() == first
    changed = set(lab.write(CONFIG, PINBALL.replace("-tau, 1", "-tau, 2") + QUANTILE).plan().runs)
    assert len(changed & keys) == 3  # only the built-in problem's runs are kept


@pytest.mark.parametrize(
    ("config", "plugin", "message"),
    [
        (CONFIG.replace('plugins = ["solvers.py"]', ""), "", "A problem of your own needs plugins"),
        (CONFIG.replace("tau = 0.2", "tua = 0.2"), QUANTILE, "Did you mean 'tau'"),
        (CONFIG.replace("tau = 0.2", "tau = 7"), QUANTILE, "tau from 0 to 1"),
        (CONFIG.replace("tau = 0.5", ""), QUANTILE, "missing .* 'tau'"),
        (CONFIG, QUANTILE.replace("C=1.0", "C=1.0, seed=0"), "'seed' has the name of another key"),
        (CONFIG, QUANTILE + "    task = None\n", "Quantile declares no task"),
    ],
    ids=range(6),
)
def test_a_slip_is_named_before_any_work(lab, config, plugin, message):
    with pytest.raises(InputError, match=message):
        lab.write(config, PINBALL + plugin).plan()
