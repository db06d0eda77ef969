import zipfile
from datetime import time, timedelta

import openpyxl
import pandas as pd
import pytest

from files.samples import cells
from svmopt import InputError
from svmopt.io.examples import read_examples, read_examples_like


@pytest.fixture
def workbook(tmp_path):
    def save(rows, merged=(), replaced=(), number_format=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell_range in merged:
            book.active.merge_cells(cell_range)
        for cell in book.active["A"][1:] if number_format else ():
            cell.number_format = number_format
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as old,
            zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new,
        ):
            for name in old.namelist():
                content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                for before, after in replaced:
                    content = content.replace(before, after)
                new.writestr(name, content)
        return tmp_path / "a.xlsx"

    return save


def test_a_merged_value_stands_in_each_of_its_cells(workbook):
    rows = [
        ["Survey"],
        ["site", "width", "depth", "y"],
        [None, "m", "m"],
        ["north", 1.5, 2, "u"],
        [None, 2.5, None, None],
        ["south", 4, None, "v"],
        [None, 5, 6, "u"],
        [],
        ["Note: all by hand"],
    ]
    merged = ["A1:D1", "A2:A3", "D2:D3", "A4:A5", "C4:C5", "D4:D5", "A6:A7", "A9:D10"]
    examples = read_examples(workbook(rows, merged), "y")
    assert cells(examples) == [["north", 1.5, 2], ["north", 2.5, 2], ["south", 4, -1], ["south", 5, 6]]
    assert examples.y.tolist() == ["u", "u", "v", "u"]


def test_a_value_that_is_merged_across_a_row_of_data(workbook):
    rows = [["a", "b", "c", "y"], [1, 2, 3, "u"], [4, None, 5, "v"]]
    assert cells(read_examples(workbook(rows, ["A3:B3"]), "y")) == [[1, 2, 3], [4, 4, 5]]


FORMULAS = [["a", "twice", "y"], [1, "=2*A2", "u"], [3, "=2*A3", "v"], [4, 8, "u"]]


@pytest.mark.parametrize("replaced", [[], [(b"<v></v>", b"")], [(b"<v></v>", b"<v>0</v>")]])
def test_a_formula_with_no_saved_value(workbook, saved, replaced):
    path = workbook(FORMULAS, replaced=replaced)
    training = read_examples(saved("a,twice,y\n1,x,u\n2,z,v\n"), "y")
    for read in (lambda: read_examples(path, "y"), lambda: read_examples_like(path, training)):
        with pytest.raises(InputError, match="row 2: the cell of 'twice' is a formula with no saved value"):
            read()
    assert cells(read_examples(path, "y", drop=["twice"])) == [[1], [3], [4]]


def test_formulas_that_have_a_value_or_are_not_data(workbook):
    values = [(b"A2</f><v>", b"A2</f><v>2"), (b'<c r="B3"', b'<c r="B3" t="str"')]
    path = workbook([*FORMULAS, ["Total", "=SUM(B2:B4)"]], replaced=values)
    assert cells(read_examples(path, "y")) == [[1, 2], [3, -1], [4, 8]]
    zeros = [(b"<v></v>", b"<v>0</v>"), (b' fullCalcOnLoad="1"', b"")]
    assert cells(read_examples(workbook(FORMULAS, replaced=zeros), "y")) == [[1, 0], [3, 0], [4, 8]]


def test_durations_are_seconds_in_every_format(workbook, saved):
    spans = [timedelta(seconds=90.5), timedelta(hours=2, minutes=3), timedelta(hours=26)]
    rows = [["took", "y"], *zip(spans, "uvu", strict=True)]
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    for source in [
        lambda: workbook(rows),
        lambda: workbook(rows, number_format="h:mm:ss"),
        lambda: frame,
        lambda: saved(frame.to_csv(index=False)),
        lambda: saved("took;y\n0:01:30,5;u\n02:03:00;v\n26:00:00;u\n"),
    ]:
        examples = read_examples(source(), "y")
        assert cells(examples) == [[90.5], [7380], [93600]]
        assert examples.notes == ["Read 'took' as seconds."]
    assert read_examples(frame, "took").y.tolist() == [90.5, 7380, 93600]
    clock = workbook([["at", "y"], [time(8, 30), "u"], [time(0, 0), "v"]])
    assert cells(read_examples(clock, "y")) == [[30600], [0]]


def test_minutes_and_hours_are_not_confused(saved):
    training = read_examples(saved("took,y\n1:30,u\n59:10,v\n"), "y")
    assert cells(training) == [[90], [3550]]
    with pytest.raises(InputError, match="line 2: '1:30:00'"):
        read_examples_like(saved("took\n1:30:00\n"), training)


def test_a_number_keeps_its_value_beside_text_with_decimal_commas(workbook):
    rows = [["typed", "real", "y"], ["1,5", 1.234, "u"], ["2,25", 735, "v"]]
    assert cells(read_examples(workbook(rows), "y")) == [[1.5, 1.234], [2.25, 735]]


@pytest.mark.parametrize(
    ("cover", "target"), [([["Export"], ["by us"]], "last"), ([["Made", 2024], ["Rows", 2]], "y")]
)
def test_a_cover_sheet_is_passed_over(tmp_path, cover, target):
    book = openpyxl.Workbook()
    for sheet, rows in [(book.active, cover), (book.create_sheet("Data"), [["a", "y"], [1, "u"], [2, "v"]])]:
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    examples = read_examples(tmp_path / "a.xlsx", target)
    assert cells(examples) == [[1], [2]] and "Read the sheet 'Data'" in examples.notes[0]
