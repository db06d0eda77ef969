"""Categories and classes that differ only in case, or in a full stop."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import svmopt
from svmopt.cli import app
from svmopt.experiment.cases.sources import Library
from svmopt.experiment.config.keys import Sampling
from svmopt.io.examples import read_examples
from svmopt.io.table import ReadOptions

WORDS = ["hid", "hId", "had", "hAd"]


def table(means, seed=0, rows=120):
    which = np.arange(rows) % 4
    x, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return pd.DataFrame({"x": x + np.array(means)[which], "noise": noise, "word": np.array(WORDS)[which]})


DIFFERENT, ALIKE = [0, 8, 16, 24], [0, 0, 8, 8]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_a_frames_own_values_are_never_merged(tmp_path, dtype):
    frame = table(DIFFERENT).astype({"word": dtype})
    svmopt.save(svmopt.train(frame, "word", folds=0), tmp_path / "m")
    model = svmopt.load(tmp_path / "m")
    assert sorted(model.classes) == sorted(WORDS)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert model.score(frame) == model.score(tmp_path / "a.csv") > 0.95
    assert svmopt.train(frame, "x", folds=0).score(tmp_path / "a.csv") > 0.95
    assert read_examples(table(ALIKE), "x").features["word"].nunique() == 4


def test_an_arrays_own_labels_are_never_merged(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(4), y=WORDS)
    assert read_examples(tmp_path / "a.npz").y.tolist() == WORDS


def test_classes_whose_rows_differ_are_ambiguous_in_a_csv(saved):
    path = saved(table(DIFFERENT).to_csv(index=False))
    with pytest.raises(
        svmopt.InputError, match=r"line \d: 'h.d' \(30 rows\) and 'h.d'.*ambiguous.*--spellings"
    ):
        read_examples(path, "word")
    for choice, classes in [("apart", 4), ("merged", 2)]:
        assert len(set(read_examples(path, "word", options=ReadOptions(spellings=choice)).y)) == classes


def test_categories_whose_rows_differ_stay_apart(saved):
    examples = read_examples(saved(table(DIFFERENT).to_csv(index=False)), "x")
    assert examples.features["word"].tolist() == WORDS * 30
    assert "ambiguous" in examples.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_spellings_whose_rows_are_alike_are_one(saved, seed):
    examples = read_examples(saved(table(ALIKE, seed).to_csv(index=False)), "word")
    assert set(examples.y) == {"hid", "had"}


def test_a_rare_spelling_is_a_slip(saved):
    frame = table(DIFFERENT)
    frame = frame[frame.word.isin(["hid", "had"]) | (frame.index < 12)]
    assert set(read_examples(saved(frame.to_csv(index=False)), "word").y) == {"hid", "had"}


def test_an_estimators_own_classes_stay_apart_in_a_file(saved):
    frame = table(DIFFERENT)
    estimator = svmopt.SVC().fit(frame[["x", "noise"]], frame.word)
    assert svmopt.verify(estimator, saved(frame.to_csv(index=False)), target="word")


def test_the_commands_and_configs_take_the_choice(saved, tmp_path):
    path = saved(table(DIFFERENT).to_csv(index=False))
    line = ["train", str(path), "--target", "word", "--model", str(tmp_path / "m"), "--folds", "0"]
    assert CliRunner().invoke(app, [*line, "--spellings", "apart"]).exit_code == 0
    assert len(svmopt.load(tmp_path / "m").classes) == 4
    source = Library(tmp_path).source(Sampling(data=path.name, target="word", spellings="merged"), None)
    assert len(set(source.y)) == 2
