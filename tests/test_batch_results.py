"""These tests check the numbers, warnings, errors and model names in a batch's results."""

import codecs
import csv
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT, code, eventually, finish, start, write
from media import pdf
from scripted import bash, call, done, refusal
from test_batch import PLAIN, WORKER, batch, echo, results, words

CAT = code("root", "cat")


def table(path="o.csv"):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def restore_sample(sample, out="out.jsonl"):
    os.mkdir(f"{out}.batch")
    with closing(sqlite3.connect(f"{out}.batch/state.sqlite")) as database:
        database.executescript((ROOT / "tests/samples" / sample).read_text())


def test_a_plain_number_stays_one_and_a_formula_is_guarded():
    numbers = ["-5.00", "+3.5", "-.5", "-1,234.50", "-1e-5", "-7%"]
    formulas = ["-1+1", "-A1", "=5", "@5", "-5\n=1", "-", "+1 555"]
    write("a.gen", CAT)
    write("in.csv", "input\n" + "".join(f'"{each}"\n' for each in numbers + formulas))
    assert batch(out="o.csv").status == 0
    assert [row["output"] for row in table()] == numbers + [f"'{each}" for each in formulas]


def test_a_table_has_one_byte_order_mark_however_often_it_goes_on():
    write("a.gen", CAT)
    for content in ("input\nGrüße\n", "input\nGrüße\nmehr\n"):
        write("in.csv", content)
        assert batch(out="o.csv").status == 0
    assert Path("o.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert Path("o.csv").read_bytes().count(codecs.BOM_UTF8) == 1
    assert [row["output"] for row in table()] == ["Grüße", "mehr"]


def test_a_legacy_encoding_is_reported_to_the_user_and_the_model(stage, endpoint):
    stage(PLAIN, *[done()] * 3)
    write("in.csv", "input\ncafé\ntea\n".encode("cp1252"))
    warning = "in.csv is not UTF-8, and is read as Windows-1252"
    assert warning in batch("-q", "-j1").err
    assert "Windows-1252" in endpoint.text(0)
    assert "Windows-1252" not in endpoint.text(1)
    assert results("warnings") == [([warning],), ([],)]
    assert " · 1 warning" in batch().err

    write("in/a.txt", "café".encode("cp1252"))
    assert "a.txt is not UTF-8" in batch("-q", inputs="in", out="o.csv").err
    assert "Windows-1252" in endpoint.text(2)
    assert table()[0].popitem() == ("warnings", "a.txt is not UTF-8, and is read as Windows-1252")


@pytest.mark.parametrize("text", ["tea", "café"])
def test_a_pdf_page_without_text_is_reported_as_that(stage, endpoint, text):
    stage(PLAIN, done())
    write("in/a.pdf", pdf(text, ""))
    warning = "a.pdf: it has 1 page without text; a scanned page needs OCR first"
    assert warning in batch("-q", inputs="in").err
    assert results("warnings") == [([warning],)]
    assert "Windows-1252" not in endpoint.text()


def test_a_legacy_encoding_changes_neither_what_code_gets_nor_the_row():
    write("a.gen", code("root", "echo x >> log; cat"))
    for encoding in ("cp1252", "utf-8"):
        write("in.csv", "input\ncafé\n".encode(encoding))
        assert batch().status == 0
    assert results("output") == [("café",)]
    assert Path("log").read_text() == "x\n"


def test_a_row_with_an_unknown_outcome_is_not_ok(stage):
    stage(WORKER, bash("touch begun; sleep 5"), done("Sent."))
    words(1)
    process = start("batch", "a.gen", "in.csv", "-o", "out.jsonl")
    eventually(Path("begun").exists)
    process.kill()
    finish(process)
    assert batch().status == 1
    ((status, output, error, warnings, journal),) = results(
        "status", "output", "error", "warnings", "journal"
    )
    assert status == "failed"
    assert output == "Sent."
    assert "outcome unknown" in error
    assert warnings == [error]
    assert os.path.exists(journal)


def test_an_error_of_several_lines_is_shown_with_its_cause(stage):
    stage(WORKER, *[call("no_such_tool")] * 20)
    words(1)
    assert "no_such_tool" in batch().err.partition("The last one:")[2].splitlines()[0]


def test_it_says_which_model_made_the_finished_rows(stage):
    stage(PLAIN, *[echo] * 3)
    words(2)
    assert "by old" in batch("--model", "old").err
    assert batch("-q", "--model", "old").err == ""
    assert "2 finished rows made by `old`, not by `new`" in batch("-q", "--model", "new").err
    words(3)
    assert "by new, old" in batch("--model", "new").err
    assert "2 finished rows made by `old`" in batch("-q", "--model", "new").err
    assert results("models") == [(["old"],), (["old"],), (["new"],)]


def test_a_resumed_row_names_only_the_models_that_replied(stage):
    stage(WORKER, refusal(400), bash("true"), refusal(400), done())
    words(1)
    for model in ("mute", "first", "second"):
        batch("--retry-failed", "--model", model)
    assert results("models") == [(["first", "second"],)]


def test_rows_of_the_first_format_have_no_known_model(stage):
    stage(PLAIN)
    words(2)
    restore_sample("batch-1.sql")
    assert "2 finished rows made by a model that an earlier" in batch("-q", "--model", "new").err


@pytest.mark.parametrize("sample", ["batch-1.sql", "batch-2.sql"])
def test_each_format_goes_on(stage, sample):
    stage(PLAIN, echo)
    words(3)
    restore_sample(sample)
    assert batch().status == 0
    assert results("output") == [("word0",), ("word1",), ("word2",)]


def test_a_table_of_the_first_format_goes_on_and_its_garbled_rows_can_be_redone(monkeypatch):
    monkeypatch.setenv("MENTALS_API_KEY", "sk-sample-1234567890")
    write("a.gen", code("root", "echo x >> log; cat"))
    for name, text in {"a": "ok ✓", "b": "two", "c": "sk-sample-1234567890", "d": "new"}.items():
        write(f"in/{name}", text)
    restore_sample("batch-1-table.sql", "o.csv")
    write("o.csv", (ROOT / "tests/samples/batch-1-table.csv").read_bytes())
    assert batch(inputs="in", out="o.csv").status == 1
    assert [row["status"] for row in table()] == ["failed", "ok", "ok", "ok"]
    assert "garbled" in table()[0]["error"]
    assert Path("log").read_text() == "x\n"
    assert batch("--retry-failed", inputs="in", out="o.csv").status == 0
    assert table()[0]["output"] == "ok ✓"
    assert Path("log").read_text() == "x\n" * 2
