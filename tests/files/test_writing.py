import csv

import openpyxl
import pytest

from svmopt.io.storage.writing import replacing, write_atomically, write_csv, write_table
from svmopt_solvers.runtime.errors import InputError


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_atomically(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replacing_keeps_links_and_permissions(tmp_path):
    write_atomically(tmp_path / "a", "old")
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "link").symlink_to("a")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "a").read_text() == "new"
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", ["=A1"], [["=1+1", "@SUM(A1)", "-2+3", "+", "-1.5", -2, None, 'a,"b"\n']])
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=A1"],
            ["'=1+1", "'@SUM(A1)", "'-2+3", "+", "-1.5", "-2", "", 'a,"b"\n'],
        ]


def test_a_table_is_written_in_the_format_of_its_name(tmp_path):
    write_table(tmp_path / "a.tsv", ["a", "b"], [["x", 1.5]])
    assert (tmp_path / "a.tsv").read_text() == "a\tb\nx\t1.5\n"
    write_table(tmp_path / "a.xlsx", ["a", "b"], [["=1+1", 1.5]])
    row = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in row] == [("=1+1", "s"), (1.5, "n")]
    with pytest.raises(InputError, match="does not write"):
        write_table(tmp_path / "a.xls", ["a"], [])
