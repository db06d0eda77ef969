"""Chang and Lin's collection of data sets in LIBSVM's format: its files, and checked downloads of them."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from svmopt.io.storage.compression import read_bytes
from svmopt_solvers.runtime.errors import InputError

COLLECTION_URL = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/"

_ADULT = (1605, 2265, 3185, 4781, 6414, 11220, 16100, 22696)  # of 32,561 rows; the test file has the rest
_WEB = (2477, 3470, 4912, 7366, 9888, 17188, 24692)  # of 49,749

# In each folder: a number of features, and the files that have it, with their published numbers of rows.
_FOLDERS: dict[str, list[tuple[int, dict[str, int]]]] = {
    "binary": [
        (123, {f"a{k}a": rows for k, rows in enumerate(_ADULT, 1)} | {"a9a": 32561}),
        (123, {f"a{k}a.t": 32561 - rows for k, rows in enumerate(_ADULT, 1)} | {"a9a.t": 16281}),
        (300, {f"w{k}a": rows for k, rows in enumerate(_WEB, 1)} | {"w8a": 49749}),
        (300, {f"w{k}a.t": 49749 - rows for k, rows in enumerate(_WEB, 1)} | {"w8a.t": 14951}),
        (14, {"australian": 690, "australian_scale": 690}),
        (10, {"breast-cancer": 683, "breast-cancer_scale": 683}),
        (8, {"cod-rna": 59535, "cod-rna.t": 271617}),
        (2000, {"colon-cancer.bz2": 62}),
        (54, {"covtype.libsvm.binary.bz2": 581012}),
        (8, {"diabetes_scale": 768}),
        (7129, {"duke.bz2": 44}),
        (2, {"fourclass": 862, "fourclass_scale": 862}),
        (24, {"german.numer": 1000, "german.numer_scale": 1000}),
        (5000, {"gisette_scale.bz2": 6000, "gisette_scale.t.bz2": 1000}),
        (13, {"heart": 270, "heart_scale": 270}),
        (22, {"ijcnn1.bz2": 49990, "ijcnn1.t.bz2": 91701}),
        (34, {"ionosphere_scale": 351}),
        (7129, {"leu.bz2": 38, "leu.t.bz2": 34}),
        (5, {"liver-disorders": 145, "liver-disorders.t": 200, "liver-disorders_scale": 145}),
        (500, {"madelon": 2000, "madelon.t": 600}),
        (112, {"mushrooms": 8124}),
        (1355191, {"news20.binary.bz2": 19996}),
        (68, {"phishing": 11055}),
        (47236, {"rcv1_test.binary.bz2": 677399, "rcv1_train.binary.bz2": 20242}),
        (20958, {"real-sim.bz2": 72309}),
        (3, {"skin_nonskin": 245057}),
        (60, {"sonar_scale": 208}),
        (60, {"splice": 1000, "splice.t": 2175, "splice_scale": 1000}),
        (4, {"svmguide1": 3089, "svmguide1.t": 4000}),
    ],
    "multiclass": [
        (128, {"aloi.bz2": 108000}),
        (126, {"connect-4": 67557}),
        (54, {"covtype.bz2": 581012}),
        (180, {"dna.scale": 2000, "dna.scale.t": 1186}),
        (9, {"glass.scale": 214}),
        (4, {"iris.scale": 150}),
        (16, {"letter.scale": 15000, "letter.scale.t": 5000}),
        (
            780,
            {"mnist.bz2": 60000, "mnist.t.bz2": 10000, "mnist.scale.bz2": 60000, "mnist.scale.t.bz2": 10000},
        ),
        (62061, {"news20.bz2": 15935, "news20.t.bz2": 3993}),
        (16, {"pendigits": 7494, "pendigits.t": 3498}),
        (36, {"satimage.scale": 4435, "satimage.scale.t": 2000}),
        (19, {"segment.scale": 2310}),
        (9, {"shuttle.scale": 43500, "shuttle.scale.t": 14500}),
        (256, {"usps.bz2": 7291, "usps.t.bz2": 2007}),
        (18, {"vehicle.scale": 846}),
        (13, {"wine.scale": 178}),
    ],
    "multiclass/sector": [
        (
            55197,
            {"sector.bz2": 6412, "sector.scale.bz2": 6412, "sector.t.bz2": 3207, "sector.t.scale.bz2": 3207},
        )
    ],
    "regression": [
        (8, {"abalone": 4177, "abalone_scale": 4177}),
        (14, {"bodyfat": 252, "bodyfat_scale": 252}),
        (8, {"cadata": 20640}),
        (12, {"cpusmall": 8192, "cpusmall_scale": 8192}),
        (16, {"eunite2001": 336, "eunite2001.t": 31}),
        (13, {"housing": 506, "housing_scale": 506}),
    ],
}
SHAPES = {
    f"{folder}/{file}": (rows, features)
    for folder, families in _FOLDERS.items()
    for features, files in families
    for file, rows in files.items()
}
COLLECTION = {Path(file).name.removesuffix(".bz2"): file for file in SHAPES}
"""Each set's name, and its path in the collection."""


def download(name: str) -> Path:
    """Fetch a set into $SVMOPT_CACHE, unless it is there already. $SVMOPT_MIRROR replaces the address.

    The collection publishes no checksums. So a file is kept only if it has the published shape, and an
    experiment records the hash of the rows that it used.
    """
    import pooch

    file = COLLECTION[name]
    kept = Path(os.environ.get("SVMOPT_CACHE") or pooch.os_cache("svmopt")).expanduser() / file
    receipt = kept.with_name(f"{kept.name}.checked")
    with suppress(OSError):
        if receipt.read_text() == str(kept.stat().st_size):
            return kept
    if not kept.is_file() or _fault(kept, SHAPES[file]):
        _fetch(name, kept)
    with suppress(OSError):  # a cache that cannot be written is checked every time
        receipt.write_text(str(kept.stat().st_size))
    return kept


def _fetch(name: str, kept: Path) -> None:
    import pooch

    url = f"{os.environ.get('SVMOPT_MIRROR', COLLECTION_URL).rstrip('/')}/{COLLECTION[name]}"
    headers: list[Any] = []
    downloader = pooch.HTTPDownloader(hooks={"response": lambda answer, **_: headers.append(answer.headers)})
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=kept.parent) as folder:
            fetched = Path(pooch.retrieve(url, None, kept.name, folder, downloader=downloader))
            has_length = "Content-Length" in headers[-1] or "Transfer-Encoding" in headers[-1]
            if not (fault := _fault(fetched, SHAPES[COLLECTION[name]], may_be_cut=not has_length)):
                fetched.replace(kept)
                return
    except OSError as error:
        fault = str(error)
    raise InputError(
        f"could not download {name} from {url} ({fault}). Put the file into a folder, "
        "and name that folder in SVMOPT_DATA"
    )


def _fault(path: Path, shape: tuple[int, int], may_be_cut: bool = False) -> str | None:
    """Why the file cannot be a set of that shape, if so. A file need not use the set's last features."""
    from svmopt.io.formats.libsvm_text import parse_libsvm

    with path.open("rb") as file:
        if file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            return "the answer is a web page, and not the data"
    try:
        content = read_bytes(path)
        X, _ = parse_libsvm(content, path.name)
    except InputError as error:
        return f"it is cut short, or is not the data: {str(error).replace(str(path), path.name)}"
    rows, features = X.shape[0], X.shape[1] - 1
    if rows != shape[0] or features > shape[1]:
        return (
            f"it has {rows:,} rows and {features:,} features, and the set has {shape[0]:,} and {shape[1]:,}"
        )
    return "it is cut short in its last row" if may_be_cut and not content.endswith(b"\n") else None
