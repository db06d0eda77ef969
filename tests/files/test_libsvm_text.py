import bz2
import gzip
import lzma

import numpy as np
import pytest

import svmopt
from svmopt.io.examples import read_examples, read_examples_like
from svmopt.io.formats.libsvm_text import read_libsvm
from svmopt.io.preparation import Preparation
from svmopt.io.storage import compression
from svmopt_solvers.runtime.errors import InputError

CLEAN = b"1 1:0.5 3:2\n-1 2:1.5\n1\n"
DENSE = [[0.5, 0, 2], [0, 1.5, 0], [0, 0, 0]]


def saved(tmp_path, content, name="data"):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.decode().encode("utf-16"),
        CLEAN.replace(b"\n", b"\r\n"),
        b"# by hand\r" + CLEAN.replace(b"\n", b"\r"),
        b"# a comment\n1 1:0.5 3:2 # 4:4\n\n-1 2:1.5\n+1\n",
        b"1 qid:7 1:0.5 3:2\n-1 qid:7 2:1.5\n1 qid:8\n",
        b"1 qid:7 3:2 1:0.5\n-1\t2:1.5 \n1",
    ],
    ids=["clean", "bom", "utf-16", "crlf", "cr", "comments", "qid", "unsorted"],
)
def test_forms_of_one_file(tmp_path, content):
    path = saved(tmp_path, content)
    examples = read_examples(path)
    for X, y in [read_libsvm(path), (examples.features, examples.y)]:
        assert X.toarray().tolist() == DENSE
        assert y.tolist() == [1, -1, 1]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_whole_and_cut(tmp_path, suffix, module):
    packed = module.compress(CLEAN)
    assert read_libsvm(saved(tmp_path, packed, f"a.{suffix}"))[0].toarray().tolist() == DENSE
    with pytest.raises(InputError, match="cut short"):
        read_libsvm(saved(tmp_path, packed[:-9], f"a.{suffix}"))


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_libsvm(saved(tmp_path, gzip.compress(CLEAN * 100), "a.gz"))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1 1:nan", "not a finite number"),
        (b"1 1:1e999", "not a finite number"),
        (b"nan 1:1", "label"),
        (b"1 2:1 2:3", "index 2 is repeated"),
        (b"1 2:1 1:1 2:3", "index 2 is repeated"),
        (b"1 4294967296:1", "above the limit"),
        (b"1 2000000000:1", "above the limit"),
        (b"1 -1:1", "index:value"),
        (b"1 1:1 2", "index:value"),
        (b"1:1 2:1", "label is missing"),
    ],
)
@pytest.mark.parametrize("read", [read_libsvm, read_examples])
def test_a_fault_is_named_with_file_and_line(tmp_path, read, row, cause):
    with pytest.raises(InputError, match=f"bad.txt, line 5: .*{cause}"):
        read(saved(tmp_path, b"# top\n" + CLEAN + row + b"\n", "bad.txt"))


def test_empty_first_and_last_columns_do_not_shift(tmp_path):
    training = read_examples(saved(tmp_path, b"1 1:1 2:2 3:3\n-1 1:4 2:5 3:6\n"))
    preparation = Preparation("none").fit(training.features)
    for content, row in [(b"1 2:7\n", [0, 7, 0]), (b"1 3:7 9:1\n", [0, 0, 7])]:
        test = read_examples_like(saved(tmp_path, content), training)
        assert preparation.transform(test.features).tolist() == [row]
    assert "never used" in preparation.surprises(test.features)[0][0]
    assert read_libsvm(saved(tmp_path, b"1 2:7\n"), n_features=3)[0].toarray().tolist() == [[0, 7, 0]]
    with pytest.raises(InputError, match="line 1: index 9"):
        read_libsvm(saved(tmp_path, b"1 9:7\n"), n_features=3)


def test_indices_from_zero_keep_their_meaning(tmp_path):
    from_zero = read_examples(saved(tmp_path, b"1 0:1 1:2\n-1 0:3 1:4\n"))
    assert read_examples_like(saved(tmp_path, b"1 1:7\n"), from_zero).features.toarray().tolist() == [[0, 7]]
    from_one = read_examples(saved(tmp_path, CLEAN))
    with pytest.raises(InputError, match="line 2: index 0"):
        read_examples_like(saved(tmp_path, b"1 1:7\n1 0:7\n"), from_one)


def test_memory_does_not_grow_with_the_largest_index(tmp_path):
    examples = read_examples(saved(tmp_path, b"1 1:1\n-1 99999999:1\n"))
    assert Preparation().fit_transform(examples.features).shape == (2, 2)


def test_fractional_labels_are_two_classes(tmp_path):
    examples = read_examples(saved(tmp_path, b"0.2 1:1\n0.7 1:2\n0.2 1:3\n"))
    assert examples.task == "classification"
    assert examples.y.tolist() == ["0.2", "0.7", "0.2"]


def test_a_test_file_that_never_uses_the_last_feature(shared_data):
    training = read_examples(shared_data / "a9a.xz")
    test = read_examples_like(shared_data / "a9a.t.xz", training)
    assert test.features.shape == (16281, 123)
    assert np.isin(test.y, [-1, 1]).all()


def test_query_ids_are_kept_and_reported(tmp_path):
    lines = [f"{i % 3} qid:{7 + i // 4} 1:{i % 3 + i / 50} # qid:0\n" for i in range(24)]
    (tmp_path / "data").write_text("".join(lines))
    assert read_examples(tmp_path / "data").take([0, 3, 4, 23]).queries.tolist() == [0, 0, 1, 5]
    notes = " ".join(svmopt.train(tmp_path / "data", task="classification", folds=0).notes)
    assert "query ids (qid), 6 in all" in notes and "does not rank" in notes and "as classification" in notes


def test_rows_with_no_label_are_predicted(saved):
    model = svmopt.train(saved("1 1:1 2:1\n1 1:2 2:1\n-1 1:-1 2:-1\n-1 1:-2 2:-2\n", "train"), folds=0)
    for text in ["1:2 2:1\n1:-2 2:-1\n", " 2:3\n\n 1:-3\n", "1 1:2 2:1\nqid:4 1:-2 2:-1\n"]:
        assert model.predict(saved(text, "new")).tolist() == [1, -1]
    assert model.read(saved("2:3\n\n1:-3\n", "new")).notes[0].startswith("Skipped as empty: line 2")
    assert model.score(saved("1 1:2 2:1\n1:-2 2:-1\n", "new")) == 1


def test_a_querys_rows_share_a_fold(saved):
    """The labels are coin flips, one for each query, whose rows lie close together."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(size=(60, 6)), random.integers(2, size=60)
    lines = (
        f"{labels[q]} qid:{q} "
        + " ".join(f"{j}:{x}" for j, x in enumerate(random.normal(centres[q], 0.01), 1))
        for q in np.repeat(np.arange(60), 4)
    )
    score = svmopt.train(saved("\n".join(lines), "data"), C=100).cross_validation
    assert score.value < 0.7 and "each query's rows in one fold" in score.detail
