"""The benchmark's machinery, on tiny data. No test here depends on how fast anything is."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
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

    def run(suite, *arguments, data=("toy", "toy[60] halves scaled"), **parameters):
        tiny = [cases.case(name, C=C, **parameters) for C, name in enumerate(data, 1)]
        monkeypatch.setitem(suites.SUITES, suite, replace(suites.SUITES[suite], cases=tiny))
        paths = ["--data", tmp_path, "--results", tmp_path / "results", "--out", tmp_path / "out.md"]
        __main__.main([suite, *map(str, paths), *arguments])
        return (tmp_path / "out.md").read_text(encoding="utf-8")

    return run


def test_the_qp_suite_certifies_both_sides(benchmark, tmp_path):
    pytest.importorskip("piqp")
    from scipy.io import savemat

    (tmp_path / "qp_sparse").mkdir()
    rows = {"A": [[1, -1], [1, 1], [1, 0], [0, 1]], "l": [0, -1e20, 0, 0], "u": [0, 2, 9, 9]}
    savemat(tmp_path / "qp_sparse" / "toy.mat", {"P": [[1, 0], [0, 1]], "q": [-3, -3], **rows})
    benchmark("qp", data=["toy"])
    (entry,) = json.loads((tmp_path / "results" / "qp.json").read_text(encoding="utf-8")).values()
    assert max(entry["row"][side]["gap"] for side in ("PIQP", "ipm")) < 1e-6


@pytest.mark.parametrize("suite", ["small", "predict", "clarabel", "liblinear", "dense", "sgd", "auto"])
def test_a_suite_makes_its_table(benchmark, suite):
    if suite == "dense":
        pytest.importorskip("cvxopt")
        pytest.importorskip("piqp")
    text = benchmark(suite, kernel="linear" if suite in ("clarabel", "liblinear", "sgd") else "rbf")
    assert f"(`{suite}`)" in text
    assert "Geometric mean" in text


@pytest.mark.parametrize(
    ("suite", "peer", "settings"),
    [
        ("linearsvc", "sklearn", {"estimator": "LinearSVC"}),
        ("multicore", "liblinear", {"estimator": "LinearSVC"}),
        ("rehline", "rehline", {"estimator": "HuberSVR", "delta": 0.5, "data": ["toy first"]}),
        ("rehline", "rehline", {"estimator": "QuantileSVR", "tau": 0.9, "data": ["toy first"]}),
    ],
)
def test_a_peer_of_another_loss_solves_our_problem(benchmark, tmp_path, suite, peer, settings):
    pytest.importorskip(peer)
    benchmark(suite, **settings)
    for entry in json.loads((tmp_path / f"results/{suite}.json").read_bytes()).values():
        theirs, mine, _ = entry["row"].values()
        assert mine["gap"] <= max(theirs.get("gap", 1e-4), 1e-12) < 1e-2


def test_a_ranker_is_tested_on_the_last_part_of_its_fold(benchmark, tmp_path):
    y, part = np.arange(50) % 2, np.arange(50) // 10 + 1
    np.savez(tmp_path / "queries", X=np.where(part == 5, -y, y)[:, None], y=y, qid=part, part=part)
    benchmark("ranking", data=["queries 1", "queries 2"], estimator="RankSVM")
    first, second = json.loads((tmp_path / "results/ranking.json").read_bytes()).values()
    assert float(first["row"]["Test NDCG@10"]) < float(second["row"]["Test NDCG@10"]) == 1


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
