"""What a case can be. Jobs run in this process, and their numbers are checked independently."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR, OneClassSVM

from svmopt.experiment.running.fitting import fit
from svmopt.experiment.running.scoring import assess
from svmopt_solvers.runtime.errors import UnsupportedError


def jobs(lab, case, top='solvers = ["smo"]'):
    plan = lab.write(f"tol = 1e-7\n{top}\n[[cases]]\n{case}").plan()
    return list(plan.jobs(plan.runs))


def outcome(job):
    fitted = fit(job, 1, lambda *_: None)
    return fitted.result.model_copy(update=assess(fitted.model, job.split))


IRIS = 'data = "iris"\nscale = "standard"\ntest_size = 0.4\nkernel = "rbf"\n'


@pytest.mark.parametrize(
    ("scheme", "peer"), [("ovo", SVC(tol=1e-7)), ("ovr", OneVsRestClassifier(SVC(tol=1e-7)))]
)
def test_several_classes_are_solved_in_parts(lab, scheme, peer):
    (job,) = jobs(lab, f'{IRIS}problem = "CSVC"\nmulticlass = "{scheme}"')
    result, split = outcome(job), job.split
    assert result.status == "optimal"
    assert result.predictions == [str(label) for label in peer.fit(split.X, split.y).predict(split.X_test)]
    assert result.test_score == peer.score(split.X_test, split.y_test)
    assert result.trace[-1].bounds.primal == pytest.approx(result.bounds.primal)


def test_regression_is_scored_by_r2(lab):
    (job,) = jobs(lab, 'data = "diabetes"\nscale_target = true\ntest_size = 0.5\nproblem = "EpsilonSVR"')
    split = job.split
    expected = SVR(kernel="linear", tol=1e-7).fit(split.X, split.y).score(split.X_test, split.y_test)
    assert outcome(job).test_score == pytest.approx(expected, abs=1e-3)


def test_a_one_class_model_is_scored_by_auc_when_the_inliers_are_named(lab):
    (job,) = jobs(lab, f'{IRIS}problem = "OneClass"\npositive = [1, 2]')
    split = job.split
    expected = roc_auc_score(split.y_test, OneClassSVM(tol=1e-7).fit(split.X).decision_function(split.X_test))
    assert outcome(job).test_score == pytest.approx(expected, abs=2e-3)


def test_baselines_run_once_for_a_whole_grid_and_only_on_their_task(lab):
    top = (
        'solvers = []\nbaselines = [{ name = "LogisticRegression", C = 0.01 }, "sklearn.linear_model.Ridge"]'
    )
    logistic, ridge = jobs(lab, f'{IRIS}problem = "CSVC"\nC = [1, 10, 100]', top)
    split = logistic.split
    expected = LogisticRegression(C=0.01).fit(split.X, split.y).score(split.X_test, split.y_test)
    assert outcome(logistic).test_score == expected
    with pytest.raises(UnsupportedError, match="classifier"):
        outcome(ridge)


def test_inline_data_gives_the_widest_margin(lab):
    data = "data = { X = [[1, 0], [0, 1], [-1, 0], [0, -1]], y = [1, 1, -1, -1] }"
    for job in jobs(lab, f'{data}\nproblem = ["HardMarginSVC", "GSVM"]'):
        assert outcome(job).probe[0] == pytest.approx(1, abs=1e-5)


def test_hidden_labels_never_reach_the_transductive_problem(lab):
    case = 'data = "moons"\nnoise = 0.05\nlabelled = 2\nproblem = "Transductive"\n'
    case += 'kernel = "rbf"\ngamma = 2\nC = 10'
    transductive, inductive = jobs(lab, case)
    assert sorted(transductive.split.y) == [-1, 1]
    assert len(transductive.split.X_hidden) == 198
    result = outcome(transductive)
    assert result.status == "locally_optimal"
    assert result.unlabelled_error <= 0.02 < outcome(inductive).unlabelled_error


def test_a_file_of_labelled_rows_makes_a_case_of_each_line(lab):
    (lab.folder / "splits.csv").write_text("0,1\r\n\r\n2;3.0;4e+00\r\n")
    made = jobs(lab, 'data = "blobs"\nlabelled = "splits.csv"\nproblem = "Transductive"')
    assert [job.split.y.tolist() for job in made[::2]] == [[-1, 1], [-1, 1, -1]]


def test_compare_needs_no_config(lab, capsys):
    rng = np.random.default_rng(0)
    sizes = rng.normal(size=60)
    lines = [
        f"{1000 * size:.1f};{rng.choice(['red', 'blue'])};{'big' if size > 0 else 'small'}" for size in sizes
    ]
    (lab.folder / "things.csv").write_text("\n".join(["size;colour;kind", *lines]))
    command = ["compare", lab.folder / "things.csv", "--out", lab.out, "--solvers", "smo,ipm"]
    assert lab.command(*command) == 2
    assert "name the target" in capsys.readouterr().err
    assert lab.command(*command, "--target", "kind") == 0
    assert [(row["kernel"], row["status"]) for row in lab.rows()[::2]] == [
        ("rbf", "optimal"),
        ("linear", "optimal"),
    ]
    assert min(float(row["test_score"]) for row in lab.rows()) > 0.8
