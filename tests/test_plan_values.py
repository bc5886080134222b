"""A plan reads data as people save it, and its plain comparisons mean what a person would mean."""

import csv
import io
import json
from pathlib import Path

import pytest
from conftest import mentals, write
from hypothesis import given
from hypothesis import strategies as st
from plans import procedure

from mentals.lang.demands import read_demands
from mentals.lang.sentences import sentences
from mentals.planner.layouts import layout_of
from mentals.planner.library.formats import plan_csv
from mentals.planner.library.numbers import plan_value
from mentals.planner.library.parsing import plan_parse
from mentals.planner.library.texts import plan_text

PRICES = procedure(
    'For each row of prices.csv, write a line "ITEM: PRICE" to out.txt.', "read_file", "write_file"
)
COPY = """
    for row in prices:
        append_file("out.txt", f"{row['item']}: {row['price']}")
    """


@pytest.mark.parametrize(
    "data",
    [
        "item,price\ncafé,4.50\n007,3\n".encode(),
        "item;price\r\ncafé;4.50\r\n\r\n007;3".encode("cp1252"),
        "item\tprice\ncafé\t4.50\n007\t3\n".encode("utf-16"),
        '"item", price\n"café", 4.50\n,\n007, 3\n'.encode("utf-8-sig"),
    ],
)
def test_a_table_gives_the_same_lines_however_it_is_saved(plan, data):
    write("prices.csv", data)
    write("out.txt", "old\n")
    assert plan(PRICES, COPY).status == 0
    assert Path("out.txt").read_text() == "café: 4.50\n007: 3\n"


def test_a_file_that_is_built_line_by_line_is_written_once(plan):
    write("prices.csv", "item,price\n" + "nut,1\n" * 2000)
    assert plan(PRICES, COPY, args=["-d"]).err.count("write_file") <= 2
    assert Path("out.txt").read_text() == "nut: 1\n" * 2000


def test_a_result_without_lines_replaces_the_old_one(plan):
    write("prices.csv", "item,price\nnut,1\n")
    write("out.txt", "old\n")
    source = procedure(
        "Write each item of prices.csv over 9 to out.txt.", "read_file", "write_file"
    )
    script = 'for row in prices:\n    if row["price"] > 9:\n        append_file("out.txt", row)'
    assert plan(source, script).status == 0
    assert Path("out.txt").read_text() == ""


def test_a_list_that_must_be_kept_is_added_to_without_append_file(plan):
    write("prices.csv", "item,price\nnut,1\n")
    write("out.txt", "old")
    assert plan(PRICES.replace("write a", "add a"), COPY).status == 0
    assert Path("out.txt").read_text() == "old\nnut: 1\n"


def test_an_order_ignores_case(plan):
    write("names.txt", "bo\nCy\nAl\n")
    prose = "Take all the names in names.txt. Write them to out.txt, alphabetically."
    script = 'write_file("out.txt", sorted(names))'
    assert plan(procedure(prose, "read_file", "write_file"), script).status == 0
    assert Path("out.txt").read_text() == "Al\nbo\nCy\n"


def test_a_write_to_a_file_that_the_prose_adds_to_keeps_its_text(plan):
    write("prices.csv", "item,price\nnut,1\n")
    write("out.txt", "old\n")
    script = COPY.replace("append_file", "write_file")
    assert plan(PRICES.replace("write a", "add a"), script).status == 0
    assert Path("out.txt").read_text() == "old\nnut: 1\n"


@pytest.mark.parametrize(
    "script",
    [
        'for line in read_file("rates.txt"):\n    send_message(line.split("=")[0])',
        "for name, rate in rates:\n    send_message(name)",
        "for name in sorted(rates, key=rates.get):\n    send_message(name)",
        "for name in Counter(list(rates)):\n    send_message(name)",
    ],
)
def test_a_loop_goes_through_lines_and_pairs(plan, script):
    write("rates.txt", "day=4\nnight=6\n")
    source = procedure("Send the name of each rate in rates.txt.", "read_file", "send_message")
    assert plan(source, script).out == "day\nnight\n"


def test_a_printed_number_is_compared_as_a_number(plan):
    write("names.txt", "9\n100\n")
    write("use.sh", "echo $1%")
    prose = "For each line of names.txt, run `sh use.sh NAME`. At 85 or more, send the name."
    script = """
        for name in names:
            result = run(f"sh use.sh {name}")
            if result.output.strip() >= 85:
                send_message(name)
        """
    source = procedure(prose, "read_file", "execute_bash_command", "send_message")
    assert plan(source, script).out == "100\n"


def test_a_variable_may_have_the_name_of_a_function(plan):
    write("costs.txt", "1\n2\n")
    source = procedure("Answer with the sum of costs.txt.", "read_file")
    assert plan(source, "sum = sum(costs)\nreturn sum").out == "3\n"


def test_files_that_the_prose_names_by_a_pattern_are_parsed(plan):
    write("parts.txt", "nut\nbolt\n")
    write("notes/nut.txt", "got: 3\n")
    write("notes/bolt.txt", "got: 12\n")
    prose = "For each part in parts.txt, read notes/PART.txt and send how many we got."
    script = 'for part in parts:\n    send_message(load(f"notes/{part}.txt")["got"])'
    source = procedure(prose, "read_file", "send_message")
    assert plan(source, script).out == "3\n12\n"


def test_the_model_is_shown_a_row_that_differs_from_the_first(plan, endpoint):
    write("prices.csv", "item,price\nnut,1\noil,2\ntea,?\n")
    assert plan(PRICES, COPY).status == 0
    assert '{"item": "tea", "price": "?"}' in endpoint.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "prose",
    [
        "Write the item of each row of in.csv to out.txt.",
        "Save the first line of in.csv as out.txt.",
        "Write the contents of in.csv into out.txt.",
        "Add the total as the last line of out.txt.",
        "Replace the contents of out.txt with in.csv.",
    ],
)
def test_a_file_that_is_read_is_not_taken_for_the_output(prose):
    (sentence,) = read_demands(prose, [])
    assert [each.target for each in sentence.demands] == ["out.txt"]


def test_two_spellings_of_a_number_compute_alike_and_are_written_as_read(plan):
    write("prices.csv", "item,price\nnut,4.5\ntea,4.50\noil,1.1\n")
    script = """
        for row in prices:
            if row["price"] * 3 != 3.3:
                append_file("out.txt", f"{row['price']}: {row['price'] * 3}")
        """
    assert plan(PRICES, script).status == 0
    assert Path("out.txt").read_text() == "4.5: 13.5\n4.50: 13.5\n"


def test_a_sum_of_decimals_has_no_rounding_error(plan):
    write("costs.txt", "0.1\n0.2\n")
    source = procedure("Answer with the sum of costs.txt.", "read_file")
    assert plan(source, "return sum(costs)").out == "0.3\n"


@pytest.mark.parametrize(
    ("reply", "judged", "out"),
    [("Yes, I do.", [], "Ann\n"), ("n", [], ""), ("go on then", ["Yes"], "Ann\n")],
)
def test_a_person_may_agree_in_other_words(plan, endpoint, reply, judged, out):
    write("names.txt", "Ann\n")
    prose = "For each line of names.txt, ask me whether to invite them, and if so send the name."
    script = """
        for name in names:
            reply = user_input(f"Invite {name}?")
            if reply == "yes":
                send_message(name)
        """
    assert plan(procedure(prose, "read_file", "user_input", "send_message"), script).status == 75
    endpoint.script += judged
    assert mentals("resume", "last", "--answer", reply).out == out


def test_a_judgement_is_asked_for_each_file(plan, endpoint):
    write("mail/a.txt", "It came broken.")
    write("mail/b.txt", "Thank you.")
    prose = "For each file in mail, decide whether it complains, and if so send its name."
    script = """
        for file in mail:
            if judge("Is this a complaint?", file["text"]):
                send_message(file["file_name"])
        """
    source = procedure(prose, "read_file", "list_files", "send_message")
    assert plan(source, script, "Yes.", "no").out == "a.txt\n"
    assert "Thank you." in endpoint.told()


def test_a_failing_command_is_tried_as_often_as_the_prose_says(plan):
    write("sync.sh", "echo try >> tries; exit 1")
    prose = "Run `sh sync.sh`, and retry twice if it fails. If it never works, fail."
    script = """
        for attempt in range(max_tries):
            result = run("sh sync.sh")
            if result:
                break
        if not result:
            fail("no luck")
        """
    assert plan(procedure(prose, "execute_bash_command", "fail"), script).status == 1
    assert Path("tries").read_text() == "try\n" * 3


@pytest.mark.parametrize(
    ("text", "suffix", "value"),
    [
        ("a=1\n# note\nb = x\n", ".txt", {"a": 1, "b": "x"}),
        ("red apples 40\nbeets 35\n", ".txt", [("red apples", 40), ("beets", 35)]),
        ("4: Cold, and late.\n7: Fine.\n", ".txt", [(4, "Cold, and late."), (7, "Fine.")]),
        ("A1 No light\nA2 Door is stuck\n", ".txt", [("A1", "No light"), ("A2", "Door is stuck")]),
        ("Ann Lee\nBo\n", ".txt", ["Ann Lee", "Bo"]),
        ("1\n2.5\n", ".txt", [1, 2.5]),
        ('{"a": 1}\n{"a": 2}\n', ".jsonl", [{"a": 1}, {"a": 2}]),
        ("nut,1\ntea,2\n", ".csv", [("nut", 1), ("tea", 2)]),
    ],
)
def test_layouts(text, suffix, value):
    assert plan_parse(text, *layout_of([text], suffix, is_folder=False)) == value


@given(st.text('ab 1.,;:=|"{}[]\t\n\r-', max_size=40), st.sampled_from([".txt", ".csv"]))
def test_any_text_fits_the_layout_that_is_found_for_it(text, suffix):
    json.dumps(plan_parse(text, *layout_of([text], suffix, is_folder=False)))


@given(st.text("0123456789.-", max_size=12))
def test_a_number_is_written_as_it_was_read(text):
    assert plan_text(plan_value(text)) == text


@given(st.lists(st.tuples(*[st.text('a ,"\n', min_size=1, max_size=5)] * 2), max_size=4))
def test_rows_are_written_as_csv(rows):
    assert list(map(tuple, csv.reader(io.StringIO(plan_csv(rows, ","))))) == rows


WORDS = ["Write", "add", "run", "the", "to", "if", "not", "`sh a.sh`", "out.txt", '"Hi NAME."']
SIGNS = ["1.", "e.g.", *'.,\n-"`(']


@given(st.lists(st.sampled_from(WORDS + SIGNS), max_size=25).map(" ".join))
def test_sentences_keep_every_word_and_demand_only_what_they_name(prose):
    assert [*filter(str.isalpha, "".join(sentences(prose)))] == [*filter(str.isalpha, prose)]
    for sentence in read_demands(prose, []):
        assert all(each.target in sentence.text for each in sentence.demands)
