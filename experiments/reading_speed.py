"""Time the reader on files of 100 MB, beside the library call that does its parsing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from svmopt.io.examples import read_examples

SIZE = 10**8
ROWS = 50_000


def contents() -> dict[str, tuple[str, str]]:
    """Each file's header, and rows to repeat."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(ROWS, 10)).round(6)).add_prefix("x")
    pairs = (
        " ".join(f"{j}:{value}" for j, value in enumerate(row, 1)) for row in numbers.to_numpy().tolist()
    )
    libsvm = "".join(f"{i % 2} {row}\n" for i, row in enumerate(pairs))
    numbers["label"] = random.integers(0, 2, ROWS)
    mixed = numbers.assign(x0=numbers["x0"].where(numbers["x1"] > -1))
    mixed.insert(0, "colour", random.choice(["red", "green, dark", "blue"], ROWS))
    mixed.insert(0, "name", [f"item {i}" for i in range(ROWS)])
    tables = {"numbers.csv": numbers, "mixed.csv": mixed}
    files = {name: (",".join(t) + "\n", t.to_csv(index=False, header=False)) for name, t in tables.items()}
    return files | {"libsvm.txt": ("", libsvm)}


def seconds(read: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = perf_counter()
        read()
        return perf_counter() - start

    return min(once() for _ in range(repeats))


def main() -> None:
    print(f"{'file':<12}{'library':>9}{'svmopt':>9}{'ratio':>7}")
    with TemporaryDirectory() as folder:
        for name, (header, rows) in contents().items():
            path = Path(folder, name)
            path.write_text(header + rows * (1 + SIZE // len(rows)))
            library, repeats = (pd.read_csv, 3) if header else (load_svmlight_file, 1)
            theirs = seconds(partial(library, path), repeats)
            ours = seconds(partial(read_examples, path, "label"), repeats)
            print(f"{name:<12}{theirs:>8.2f}s{ours:>8.2f}s{ours / theirs:>7.2f}")


if __name__ == "__main__":
    main()
