"""Data by name. The collection is served by a local server."""

import bz2
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest

from svmopt import InputError
from svmopt.io import datasets

ROWS = b"1 1:1 2:1\n-1 1:-1\n1 2:3\n"


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """The paths that the mirror was asked for. It has only ijcnn1."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    (tmp_path / "site/binary").mkdir(parents=True)
    (tmp_path / "site/binary/ijcnn1.bz2").write_bytes(bz2.compress(ROWS))
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("SVMOPT_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SVMOPT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("SVMOPT_DATA", raising=False)
        yield asked
        server.shutdown()


def test_a_set_of_the_collection_is_downloaded_once(lab, requests):
    lab.write('solvers = ["smo"]\n[[cases]]\ndata = "ijcnn1"\nproblem = "CSVC"')
    assert [(case.rows, case.features) for _ in range(2) for case in lab.plan().manifest.cases] == [
        (3, 2)
    ] * 2
    assert requests == ["/binary/ijcnn1.bz2"]


def test_the_data_folder_comes_before_any_download(tmp_path, requests, monkeypatch):
    monkeypatch.setenv("SVMOPT_DATA", str(tmp_path / "site/binary"))
    assert datasets.locate("ijcnn1", tmp_path) == tmp_path / "site/binary/ijcnn1.bz2"
    assert requests == []


def test_a_failed_download_says_what_to_do_and_leaves_no_file(tmp_path, requests):
    with pytest.raises(InputError, match=r"could not download a9a.*404.*SVMOPT_DATA"):
        datasets.locate("a9a", tmp_path)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", datasets.GENERATED)
def test_generated_sets_follow_their_seed(name):
    (X, y), (again, _), (other, _) = (datasets.GENERATED[name](40, seed) for seed in (1, 1, 2))
    assert X.shape == (40, 2)
    assert np.bincount(y).tolist() == [20, 20]
    assert np.array_equal(X, again)
    assert not np.array_equal(X, other)
