"""The benchmark's machinery, on tiny data. No test here depends on how fast anything is."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from sklearn.datasets import dump_svmlight_file, make_classification


@pytest.fixture
def benchmark(monkeypatch, tmp_path):
    """Return a function that runs one suite on one tiny case, and returns the Markdown file."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from experiments.benchmark import __main__, cases, kernel, suites, timing

    monkeypatch.setattr(timing, "_CHEAP_SECONDS", 0)
    monkeypatch.setattr(timing, "sleep", lambda _: None)
    monkeypatch.setattr(kernel, "GRID", {"C": [1, 2]})
    X, y = make_classification(80, 5, random_state=0)
    dump_svmlight_file(X, y, str(tmp_path / "toy"), zero_based=False)

    def run(suite, *arguments, **parameters):
        tiny = [cases.case("toy", C=1, **parameters), cases.case("toy[60] halves scaled", C=2, **parameters)]
        monkeypatch.setitem(suites.SUITES, suite, replace(suites.SUITES[suite], cases=tiny))
        paths = ["--data", tmp_path, "--results", tmp_path / "results", "--out", tmp_path / "out.md"]
        __main__.main([suite, *map(str, paths), *arguments])
        return (tmp_path / "out.md").read_text(encoding="utf-8")

    return run


@pytest.mark.parametrize("suite", ["small", "predict", "clarabel", "liblinear", "dense", "sgd", "auto"])
def test_a_suite_makes_its_table(benchmark, suite):
    if suite == "dense":
        pytest.importorskip("cvxopt")
        pytest.importorskip("piqp")
    text = benchmark(suite, kernel="linear" if suite in ("clarabel", "liblinear", "sgd") else "rbf")
    assert f"(`{suite}`)" in text
    assert "Geometric mean" in text


def test_we_are_asked_for_the_peers_gap_and_reuse_is_marked(benchmark, tmp_path):
    first = benchmark("fit", "--only", "toy,")
    assert "†" not in first
    assert "Not measured: toy[60]" in first
    row = json.loads((tmp_path / "results/fit.json").read_bytes())["toy, SVC, C 1"]["row"]
    best = min(filter(None, (row["LIBSVM"], row["oneDAL"])), key=lambda peer: peer["seconds"])
    assert row["svmopt"]["gap"] <= best["gap"] < 1e-2
    assert row["× best peer"] == best["seconds"] / row["svmopt"]["seconds"]
    marked = [line for line in benchmark("fit", "--reuse-peers").splitlines() if line.startswith("| toy")]
    assert ["†" in line for line in marked] == [True, False]


def test_a_filter_that_matches_nothing_is_an_error(benchmark):
    with pytest.raises(SystemExit, match="2"):
        benchmark("fit", "--only", "nothing")
