"""Options choose a batch's columns, and a workbook reads like the CSV that it would save."""

import datetime
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
from conftest import write
from flows import flow
from test_batch import batch, results

TABLE = "Ticket,Body,id,Status\nT-1,one,7,=open\nT-2,two,7,shut\n"


@pytest.fixture(autouse=True)
def agent(folder):
    write("a.gen", flow("root", "return input", "input: a text"))


def workbook(*rows, more=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name in more:
        book.create_sheet(name).append(["input"])
        book[name].append([name])
    book.save("in.xlsx")
    return book


def test_named_columns():
    write("in.csv", TABLE)
    options = "--input-column", "body", "--id-column", "ticket", "--keep", "Status"
    assert batch(*options, "--keep", "body", out="out.csv").status == 0
    header, first, _ = Path("out.csv").read_text("utf-8-sig").splitlines()
    assert header.startswith('"id","input.Status","body","status","output"')
    assert first.startswith('"T-1","\'=open","one","ok","one"')


def test_a_column_can_be_kept_later_without_a_new_run():
    write("in.csv", "input,note\none,first\n")
    batch()
    assert "skipping 1 finished row" in batch("--keep", "note").err
    assert results("kept") == [({"note": "first"},)]


@pytest.mark.parametrize(
    ("name", "table", "sent"),
    [
        ("in.csv", "a,b,c\nx,1.50,z\n", '{"b": "1.50", "a": "x"}'),
        ("in.jsonl", '{"a": "x", "b": 1.50, "c": "z"}', '{"b":1.50,"a":"x"}'),
    ],
)
def test_several_input_columns_are_one_object(name, table, sent):
    batch("--input-column", "b", "--input-column", "a", inputs=write(name, table))
    assert results("output") == [(sent,)]


@pytest.mark.parametrize("option", ["--input-column", "--id-column", "--keep"])
def test_a_column_that_is_not_there(option):
    write("in.csv", "Ticket,Body\nT-1,one\n")
    result = batch(option, "bdoy")
    assert result.status == 2
    assert "there is no column `bdoy`" in result.err
    assert not Path("out.jsonl").exists()


def test_the_cells_of_a_workbook():
    names = ["id", "zip", "share", "day", "paid", "sum", "text", "empty"]
    day, text = datetime.date(2026, 3, 1), 'é, "a";\nb'
    book = workbook(["Orders"], [], names, [17, 420, 0.07, day, True, 0.1 + 0.2, text], [])
    book.active["B4"].number_format, book.active["C4"].number_format = "00000", "0%"
    book.active["Z90"].number_format = "0%"
    book.save("in.xlsx")
    assert "line 1 is taken for a title" in batch(inputs="in.xlsx").err
    ((output,),) = results("output")
    cells = ["17", "00420", "7%", "2026-03-01", "TRUE", "0.3", text, ""]
    assert json.loads(output) == dict(zip(names, cells, strict=True))


def test_one_of_several_sheets_must_be_named():
    workbook(["input"], ["first"], more=["May"])
    assert "name one with --sheet: Sheet, May" in batch(inputs="in.xlsx").err
    assert batch("--sheet", "may", inputs="in.xlsx").status == 0
    assert results("output") == [("May",)]


def test_a_formula_without_a_result_is_refused():
    workbook(["id", "input"], [1, "=1+1"])
    assert "formula in B2 has never been calculated" in batch(inputs="in.xlsx").err


def test_an_error_names_the_sheets_row():
    workbook(["id", "input"], [1, "a\nb"], [], [1, "c"])
    assert "lines 2 and 4 have the same id" in batch(inputs="in.xlsx").err


def test_an_archive_that_unpacks_past_the_limit_is_refused():
    with zipfile.ZipFile("in.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "x")
        archive.infolist()[0].file_size = 10**9
    assert "unpacks to more than the limit" in batch(inputs="in.xlsx").err
