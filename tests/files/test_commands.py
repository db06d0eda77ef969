import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmopt
from files.samples import blobs
from svmopt.cli import main
from svmopt.problems.catalog import FORMULATIONS
from svmopt.training import fitting


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, *paths, code=0):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, paths)])
        output = capsys.readouterr()
        assert (stop.value.code or 0) == code, output
        return output.out + output.err

    return run


@pytest.fixture
def houses(run):
    random = np.random.default_rng(0)
    area, wall = random.uniform(50, 200, 60).round(1), random.choice(["brick", "Lehmwände"], 60)
    load = (1000 + 30 * area + 900 * (wall == "brick")).round(1)
    frame = pd.DataFrame({"id": range(101, 161), "area": area, "wall": wall, "load": load})
    frame["grade"] = np.where(load > 5200, "poor", "good")
    frame.to_csv("houses.csv", index=False)
    return frame


def test_from_a_csv_to_predictions_in_the_users_units(run, houses):
    said = run("train houses.csv --target load --drop grade --model m --tune --folds 3")
    for part in (
        "Task: regression",
        "Left out 'id'",
        "wall: 2 categories",
        "Tuned C, gamma, epsilon",
        "relative gap",
    ):
        assert part in said
    assert svmopt.load("m").cross_validation.value > 0.99
    said = run("predict m houses.csv --out p.csv --copy id")
    assert float(said.partition("Score on 'load': R² ")[2].split()[0]) >= 0.99
    written = pd.read_csv("p.csv")
    assert written["id"].tolist() == houses["id"].tolist()
    np.testing.assert_allclose(written["prediction"], houses["load"], rtol=0.02)
    assert "verified" in run("verify m houses.csv")
    houses.assign(load=houses["load"] * 1.1).to_csv("other.csv", index=False)
    assert "FAILED" in run("verify m other.csv", code=1)


def test_classes_probabilities_and_new_data(run, houses):
    assert "Task: classification" in run("train houses.csv --target grade --drop load --model m")
    Path("new.csv").write_text("WALL;Area\nsteel;199,5\nBrick;51\nbrick;\n")
    said = run("predict m new.csv --out p.csv --probabilities")
    assert "'steel' (line 2)" in said
    assert "median (line 4)" in said
    assert "Score" not in said
    written = pd.read_csv("p.csv")
    assert written["prediction"].tolist()[:2] == ["poor", "good"]
    likeliest = written[["probability_good", "probability_poor"]].idxmax(axis=1)
    assert likeliest.tolist() == ("probability_" + written["prediction"]).tolist()
    assert svmopt.load("m").predict(pd.DataFrame({"wall": ["brick"], "area": [51]})).tolist() == ["good"]
    Path("far.csv").write_text("wall,area\nbrick,1995\n")
    assert "'area' is far outside its training range" in run("predict m far.csv --out far.out")
    Path("new.csv").write_text("area\n100\n")
    assert "lacks the column 'wall'" in run("predict m new.csv --out p.csv", code=2)
    assert len(pd.read_csv("p.csv")) == 3


def test_the_same_predictions_from_a_european_export(run, houses):
    text = houses.rename(columns=str.upper).to_csv(
        index=False, sep=";", decimal=",", lineterminator="\r\n\r\n"
    )
    Path("export.csv").write_bytes(("Survey 2024\r\n" + text.replace(";", " ; ")).encode("cp1252"))
    for name in ("houses", "export"):
        run(f"train {name}.csv --target load --model m --folds 0")
        run(f"predict m houses.csv --out {name}.out")
    assert Path("export.out").read_text() == Path("houses.out").read_text()


@pytest.mark.parametrize("problem", FORMULATIONS)
def test_every_formulation_trains_predicts_and_verifies(run, houses, problem):
    task, estimator = FORMULATIONS[problem].task, FORMULATIONS[problem].estimator or problem
    houses.loc[40:, "grade"] = None
    houses.to_csv("houses.csv", index=False)
    columns = (
        "--target load --drop grade" if task in ("regression", "ranking") else "--target grade --drop load"
    )
    said = run(f"train houses.csv {columns} --model m --problem {problem.lower()} --folds 2")
    assert f"Model: {estimator}" in said
    assert "Cross-validated" in said
    assert ("Left out, because the target is empty: lines 42" in said) == (
        task == "classification" and problem != "Transductive"
    )
    run("predict m houses.csv --out p.csv")
    assert pd.read_csv("p.csv")["prediction"].notna().sum() == 60
    run("verify m houses.csv")


def test_solvers_and_parameters_are_passed_on(run, houses):
    flags = "--solver ipm -C 3 --kernel poly --degree 2 --class-weight brick=2 --solver-option time_limit=60"
    assert "Tuned gamma:" in run(
        f"train houses.csv --target wall --model m {flags} --no-probabilities --tune --folds 2"
    )
    estimator = svmopt.load("m").estimator
    assert (estimator.solver_, estimator.C, estimator.kernel_.degree) == ("ipm", 3, 2)
    assert estimator.class_weight_.tolist() == [1, 2]
    assert "--probabilities" in run("predict m houses.csv --out p.csv --probabilities", code=2)


def test_the_score_comes_from_rows_that_the_model_has_not_seen():
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(80, 5))).assign(y=random.normal(size=80))
    model = svmopt.train(noise, "y", C=1000, gamma=5)
    assert model.score(noise) > 0.9 > 0.1 > model.cross_validation.value


def test_a_libsvm_file_through_export_predict_and_verify(run):
    X, y = blobs(3)
    Path("data").write_text("".join(f"{k} 1:{a} 2:{b} 4:{c}\n" for k, (a, b, c, _) in zip(y, X, strict=True)))
    run("train data --model m --scale none --folds 0")
    run("export m --out libsvm.model")
    run("predict m data --out ours.csv")
    assert "Score on 'label': accuracy" in run("predict libsvm.model data --out theirs.csv")
    assert Path("ours.csv").read_text() == Path("theirs.csv").read_text()
    run("verify libsvm.model data -C 1")
    run("verify libsvm.model data -C 4", code=1)
    assert "give --C" in run("verify libsvm.model data", code=2)


def test_an_estimator_saved_in_python_works_in_the_commands(run, houses):
    svmopt.save(svmopt.SVC().fit(houses[["area", "load"]], houses["grade"]), "m")
    assert "accuracy" in run("predict m houses.csv --out p.csv --target grade")
    run("verify m houses.csv --target grade")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.csv --target load --model m", "absent.csv: No such file"),
        ("train . --target load --model m", "directory"),
        ("train houses.csv --model m", "name the target"),
        ("train houses.csv --target lod --model m", "Did you mean 'load'"),
        ("train houses.csv --target id --task classification --model m", "too many classes"),
        ("train houses.csv --target wall --task regression --model m", "line 2: .* is not a number"),
        ("train houses.csv --target load --model m --problem nusvm", "Did you mean"),
        ("train houses.csv --target load --model m --solver smoo", "Did you mean 'smo'"),
        ("train houses.csv --target load --model m --nu 0.1", "unknown parameter 'nu'"),
        ("train houses.csv --target load --model m -C -1", "C must be"),
        ("train houses.csv --target load --model m --gamma wide", "gamma must be"),
        ("train houses.csv --target load --model m --set seed=1", "seed is no parameter"),
        ("train houses.csv --target load --model m --encoding klingon", "unknown encoding"),
        ("train houses.csv --task one-class --tune --model m", "no labels"),
        ("train houses.csv --target load --model houses.csv", "would be lost"),
        ("train absent.csv --target load --model houses.csv", "is not a model file"),
        ("predict houses.csv houses.csv --out p.csv", "is not a model file"),
        ("predict m houses.csv --out ./houses.csv", "would be lost"),
    ],
)
def test_bad_input_gives_one_line_and_loses_nothing(run, houses, line, message):
    before = Path("houses.csv").read_bytes()
    last = run(line, code=2).splitlines()[-1]
    assert pd.Series(last).str.contains(f"^error: .*{message}").item(), last
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_ctrl_c_leaves_quietly(run, houses, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "cross_validate", interrupt)
    assert "Traceback" not in run("train houses.csv --target load --model m", code=130)
    assert not Path("m").exists()


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "svmopt", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "rich", "pydantic", "sklearn", "matplotlib"}


@pytest.mark.parametrize(
    ("name", "flags", "least"),
    [
        ("penguins.csv", "--target species", 0.97),
        ("penguins_raw.csv", "--target Species", 0.97),
        ("titanic_train.csv", "--target Survived", 0.8),
        ("synchronous_machine.csv", "--target If", 0.98),
        ("winequality-red.csv", "--target quality --no-probabilities", 0.6),
        ("abalone.data", "--target last", 0.5),
        ("credit-g.arff", "--target class", 0.75),
        ("labor.arff", "--target class", 0.9),
    ],
)
def test_files_as_people_saved_them(run, shared_data, name, flags, least):
    path = shared_data / "tables" / name
    run(f"train {flags} --model m --folds 0", path)
    run("predict --out p.csv m", path)
    assert svmopt.load("m").score(path) > least


def test_the_lost_decimal_point(run, shared_data):
    said = run("train --target Y1 --drop Y2 --model m --folds 0", shared_data / "tables" / "ENB2012_data.csv")
    assert "line 625: Y1 = 6366 is extreme" in said
    assert svmopt.load("m").estimator.shape_fit_ == (768, 8)
