"""These tests read tables and JSON Lines in the forms in which people save them."""

import csv
import io
import json
from pathlib import Path

import pytest
from conftest import write
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as some

from mentals.base.errors import UsageError
from mentals.batch.columns import Columns, Selection
from mentals.batch.inputs import read_rows

EXPECTED = [("007", "Café, bitte; sofort", {"my_tone": "01"}), ("8", 'a "b"\nc', {})]
COMMAS = 'id,input,my_tone\n007,"Café, bitte; sofort",01\n8,"a ""b""\nc",\n'
SEMICOLONS = 'ID;Input;My Tone\n007;"Café, bitte; sofort";01\n8;"a ""b""\nc";\n'


def rows(content, name="in.csv"):
    found = read_rows(
        write(name, content), Columns(["my_tone"], str, Selection()), lambda text: None
    )
    return [(row.id, row.input, row.variables) for _, row in found]


@pytest.mark.parametrize(
    "content",
    [
        COMMAS,
        SEMICOLONS,
        *(COMMAS.encode(each) for each in ("utf-8-sig", "utf-16", "cp1252")),
        *(COMMAS.replace("\n", end) for end in ("\r\n", "\r")),
        f"Input,\n{COMMAS}",
        f"sep=;\n{SEMICOLONS}",
        f"Tickets, March 2026\n\n{COMMAS}",
        f"Tickets;;\n;;\n{SEMICOLONS};;\n \n",
        'id\tinput\tmy-tone\t\n007\tCafé, bitte; sofort\t01\t\n\n8\t"a ""b""\nc"\t\t',
        'id, input, my_tone\n007, "Café, bitte; sofort", 01\n8, "a ""b""\nc", \n',
        COMMAS.replace("\n8,", "\n\ufeffid,input,my_tone\n8,"),
    ],
)
def test_a_table_however_it_is_saved(content):
    assert rows(content) == EXPECTED


def test_the_first_accent_may_come_late():
    filler = "input\n" + ("plain text " * 50 + "\n") * 2200
    for encoding in ("utf-8", "cp1252"):
        assert rows(f"{filler}Le café est prêt".encode(encoding))[-1][1] == "Le café est prêt"


def test_one_column_keeps_its_commas_and_without_input_the_whole_row_is_it():
    assert rows("Prompts\ninput\na, b; c\ninput") == [(1, "a, b; c", {}), (2, "input", {})]
    whole = json.dumps({"name": "pen", "price": "1,50"})
    assert rows("Stock;\nname;price\npen;1,50\n") == [(1, whole, {})]


def test_json_lines_keep_their_numbers_and_the_type_of_an_id():
    lines = ['{"ID": 1, "Input": "a", "my_tone": 1.10}', "", '{"id": "2", "input": 1e2}']
    assert rows("\r\n".join(lines).encode("utf-8-sig"), "in.txt") == [
        (1, "a", {"my_tone": "1.10"}),
        ("2", "1e2", {}),
    ]
    assert rows('"bare"', "in.jsonl") + rows('{"n": 1e2}', "in.jsonl") == [
        (1, "bare", {}),
        (1, '{"n": 1e2}', {}),
    ]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in.csv", "", "no header"),
        ("in.csv", "id,input\n1,a,b", "line 2: it has 3 cells"),
        ("in.csv", "id,input\n1,a\nTotal: 1", "line 3: it has 1 cell"),
        ("in.csv", 'id,input\n1,"a\n2,b\n', "line 2: unexpected end"),
        ("in.csv", "id,input\n,a", "line 2: its id"),
        ("in.csv", "input,Input\na,b", "two columns"),
        ("in.csv", "first text\nsecond text", "header or a row"),
        ("in.csv", "1,some text\n2,more", "header or a row"),
        ("in.csv", "Export,March\nname,input\na,b", "either this or line 2"),
        ("in.csv", "name;price\nid;1,50", "either this or line 2"),
        ("in.csv", "review\nGood, cheap\nBad, slow", "either this or line 2"),
        ("in.csv", "Tickets, March\nname,text\na,b", "header or a row"),
        ("in.csv", "question\nwhy\nmy tone\nhow", "either this or line 3"),
        ("in.csv", "id,input\n1,a\nInput,ID\nb,2", "line 3: it is the header again"),
        ("in.tsv", 'id\tinput\n1\t"Hi\n2\tb\n3\t5"', "line 2: a quote there joins"),
        ("in.csv", "input\ncafé\n".encode() + b"caf\xe9 noir", "mixes encodings"),
        ("in.jsonl", '{"input": "a"}\n{"inptu": "b"}', "line 2: either all rows have `input`"),
        ("in.csv", b"PK\3\4\0\0\0\1\2", "not text"),
        ("in.xlsx", b"PK\3\4\0\0\0\1\2", "is no workbook, is damaged"),
        ("in.XLS", "<table></table>", "spreadsheet\nsave it as CSV or .xlsx$"),
        ("in.parquet", b"PAR1\0\0\1", "save it as CSV or JSON Lines"),
        ("in.pdf", "%PDF-1.4\n", "a PDF or an image\nsave its table as CSV"),
        ("in.jsonl", '{"input": "a"}\n{"input": "b', "line 2: expected one JSON object"),
        ("in.jsonl", 'My rows\n{"input": "a"}', "line 1: expected"),
        ("in.json", '[{"input": "a"}]', "line 1: expected"),
        ("in.jsonl", '{"id": null, "input": "a"}', "its id"),
    ],
)
def test_what_is_ambiguous_is_named_with_its_line(name, content, words):
    with pytest.raises(UsageError, match=words):
        rows(content, name)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    some.lists(some.text('ab0 ,;|\t"\né=', min_size=1), min_size=1, max_size=6),
    some.sampled_from(",;\t|"),
    some.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    some.booleans(),
)
def test_any_table_that_a_program_writes_is_read_back(texts, separator, quoting, has_title):
    assume(separator != "\t" or not any(0 < t.count("\n") == t.count("\t") for t in texts))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([["Report"]] * has_title + [["input", "id"]])
    writer.writerows([each, f"0{at}"] for at, each in enumerate(texts))
    assert rows(text.getvalue()) == [(f"0{at}", each, {}) for at, each in enumerate(texts)]


# A file has no NUL, and its line ends are read as LF.
ANY_TEXT = some.text(some.characters(codec="utf-8", exclude_characters="\0\r")).filter(str.strip)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ANY_TEXT)
@example("ok ✓")
@example("v1→v2")
@example("\ufeffa\n\ufeffb\x1f\x85\u2028 ")
def test_any_text_comes_back_unchanged_from_each_reader(text):
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_ALL).writerows([["id", "input"], ["a", text]])
    assert rows(table.getvalue()) == [("a", text, {})]
    line = json.dumps({"id": "a", "input": text + "\r\0"}, ensure_ascii=False)
    assert rows(line, "in.jsonl") == [("a", text + "\r\0", {})]
    write("in/a", "." + text)  # at a file's start, a byte order mark is no text
    ((_, row),) = read_rows(Path("in"), Columns([], str, Selection()), lambda text: None)
    assert row.input == "." + text


def test_no_character_separates_the_cells_of_a_single_column():
    assert rows("input\na\x1fb") == [(1, "a\x1fb", {})]
