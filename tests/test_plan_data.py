"""The model is shown what it must know of data that people have typed, and a plan can use it."""

import json
from pathlib import Path

import pytest
from conftest import write
from hypothesis import given
from hypothesis import strategies as st
from plans import Names, procedure
from scripted import done

from mentals.planner.library.parsing import plan_parse
from mentals.planner.samples import sample_of
from mentals.planner.spoken_layouts import spoken_layout

TOOLS = "list_files", "read_file", "write_file", "append_file", "send_message"
pytestmark = pytest.mark.usefixtures("folder")


def opening(endpoint):
    return endpoint.requests[-1]["messages"][-1]["content"]


def test_the_model_names_the_columns_of_rows_without_a_header(plan, endpoint):
    write("jobs.txt", "roof 40 3\ndoor 15 9\n")
    source = procedure("Answer with the total cost of the jobs in jobs.txt.", *TOOLS)
    names = Names('"roof" is the job, 40 is the cost in euros, 3 is the days left')
    script = 'return sum(row["cost"] for row in jobs)'
    assert plan(source, [names, script, script]).out == "55\n"
    assert '[{"job": "roof", "cost": 40, "days_left": 3}, ...]' in opening(endpoint)
    write("jobs.txt", "sink 7 1\nwall 2 2\n")
    assert plan(source, "").out == "9\n"


def test_rows_keep_their_positions_if_two_columns_get_one_name(plan):
    write("jobs.txt", "roof 40 3\ndoor 15 9\n")
    source = procedure("Answer with the total cost of the jobs in jobs.txt.", *TOOLS)
    names = Names('"roof" is the job, 40 is the cost, 3 is the cost')
    assert plan(source, [names, *["return sum(row[1] for row in jobs)"] * 2]).out == "55\n"


def test_named_rows_can_be_unpacked_and_get_no_header(plan):
    write("jobs.txt", "roof 40\ndoor 15\n")
    source = procedure("Write each row of jobs.txt to out.csv, and answer the total.", *TOOLS)
    script = 'write_file("out.csv", jobs)\nreturn sum(cost for job, cost in jobs)'
    assert plan(source, [Names('"roof" is the job, 40 is the cost'), script, script]).out == "55\n"
    assert Path("out.csv").read_text() == "roof,40\ndoor,15\n"


def test_a_column_of_kinds_is_shown_with_its_values(plan, endpoint):
    write("crop/a.txt", "May: plums 8 kg\nMay: pears 2 kg\n")
    write("crop/b.txt", "June: plums 11 kg\n")
    source = procedure("Answer with the total of plums in the folder crop, not pears.", *TOOLS)
    names = Names('"May" is the month, "plums" is the plums, "8 kg" is the weight')
    script = 'return sum(r["weight"] for f in crop for r in f["rows"] if r["kind"] == "plums")'
    assert plan(source, [names, script, script]).out == "19\n"
    assert '# ["kind"] is "plums" or "pears".' in opening(endpoint)


@pytest.mark.parametrize(
    ("text", "prose", "value"),
    [
        ("lamp\nradio (broken)\n", "broken ones", [("lamp", ""), ("radio", "broken")]),
        (
            "Al - bass (on leave)\nBo - alto\n",
            "on leave",
            [("Al", "bass", "on leave"), ("Bo", "alto", "")],
        ),
        ("lamp 3\n  (broken)\nfan 2\n", "broken", ["lamp 3", "  (broken)", "fan 2"]),
        ("flour (plain)\nrice\n", "all", ["flour (plain)", "rice"]),
        ("lamp\nradio (broken)\n", "lines that are broken", ["lamp", "radio (broken)"]),
        ("foot passenger x4\ncar x2\n", "", [("foot passenger", 4), ("car", 2)]),
        ("red plums 8 kg\npears 2 kg\n", "", [("red plums", "8 kg"), ("pears", "2 kg")]),
        ("Al: Flat 12\nBo: Room 3\n", "", [("Al", "Flat 12"), ("Bo", "Room 3")]),
        ("Sorry, I am away.\nYes, gladly!\n", "", ["Sorry, I am away.", "Yes, gladly!"]),
    ],
)
def test_a_line_has_the_fields_that_the_prose_sees_in_it(text, prose, value):
    layout = spoken_layout([text], ".txt", prose, False)
    assert plan_parse(text, *layout) == value


@given(
    st.lists(st.sampled_from(["ab", "big", " (big)", " x2", " 3 kg", *" \n(),:-1"])).map("".join)
)
def test_any_text_fits_the_layout_that_the_prose_leads_to(text):
    layout = spoken_layout([text], ".txt", "the big ones", False)
    value = plan_parse(text, *layout)
    assert json.dumps(value)
    assert "\n" not in sample_of(value)


def test_each_kind_of_line_is_shown_and_its_words_may_be_searched_for(plan, endpoint):
    write("games.txt", "Al beat Bo\nCy beat Al\nBo drew with Cy\nAl drew with Cy\n")
    source = procedure("Answer with the number of draws in games.txt.", *TOOLS)
    assert plan(source, 'return sum(1 for line in games if "drew" in line)').out == "2\n"
    assert '["Al beat Bo", "Bo drew with Cy", ...]' in opening(endpoint)


def test_a_file_that_lacks_a_field_is_shown(plan, endpoint):
    for name, text in {
        "a": "Who: Al\nRoom: Oak",
        "b": "Who: Bo\nRoom: Elm",
        "c": "Who: Cy",
    }.items():
        write(f"talks/{name}.txt", text)
    plan(procedure("Answer with the number of files in talks.", *TOOLS), "return len(talks)")
    assert '{"file_name": "c.txt", "Who": "Cy"}' in opening(endpoint)
    assert "Elm" not in opening(endpoint)


def test_a_file_that_the_input_names_is_described(plan, endpoint):
    write("staff/al.txt", "Grade: 3\nBoss: bo\n")
    write("staff/bo.txt", "Grade: 9\nBoss: none\n")
    prose = "Start at staff/{{input}}.txt, and follow each boss until none. Answer the total grade."
    script = """
        total = 0
        name = input
        while name != "none":
            total += load(f"staff/{name}.txt")["Grade"]
            name = load(f"staff/{name}.txt")["Boss"]
        return total
        """
    assert plan(procedure(prose, *TOOLS), script, args=["al"]).out == "12\n"
    assert '{"Grade": 3, "Boss": "bo"}' in opening(endpoint)


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        ('data["load"] > data["limit"]', "False"),
        ('data["limit"] - data["load"]', "26"),
        ('int(data["load"])', "84"),
        ('data["load"] == 84', "True"),
        ('data["load"]', "84 kg"),
        ('data["load"] + "!"', "84 kg!"),
    ],
)
def test_an_amount_with_a_unit_computes_as_its_number(plan, answer, output):
    write("data.txt", "load: 84 kg\nlimit: 110 kilos\n")
    source = procedure("Compare load and limit in data.txt, and answer with the result.", *TOOLS)
    assert plan(source, f"return {answer}").out == f"{output}\n"


@pytest.mark.parametrize(
    ("amounts", "fault"),
    [
        (("2 kg", "500 g"), "another unit of weight"),
        (("1 hour", "20 minutes"), "another unit of time"),
        (("$5", "3 eur"), "another unit of currency"),
        (("30 an hour", "200 a day"), "another unit of rate"),
        (("900", "1.5 million"), "no plain amount"),
    ],
)
def test_amounts_in_two_units_are_never_added_up(plan, amounts, fault):
    write("data.csv", "thing,size\n" + "a,{}\nb,{}\n".format(*amounts) * 3)
    source = procedure("Answer with the total size in data.csv.", *TOOLS)
    result = plan(source, ['return sum(float(row["size"]) for row in data)'] * 5)
    assert (result.status, result.out) == (1, "")
    assert fault in result.err


def test_a_field_in_a_file_cannot_pose_as_its_path(plan):
    write("other.txt", "private\n")
    write("jobs/a.txt", "path: other.txt\nwho: Al\n")
    write("jobs/b.txt", "path: other.txt\nwho: Bo\n")
    source = procedure("Send the path of each file in jobs.", *TOOLS)
    script = 'for file in jobs:\n    send_message([file["path"], file["path field"]])'
    assert plan(source, script).out == "jobs/a.txt\nother.txt\njobs/b.txt\nother.txt\n"


def test_values_match_in_any_case_where_the_prose_says_so(plan):
    write("asked.txt", "Ann\nbo\nCy\n")
    write("came.txt", "ANN\nBo\n")
    prose = "Answer with each name of asked.txt that came.txt lacks, ignoring case."
    script = "return [name for name in asked if name not in came]"
    assert plan(procedure(prose, *TOOLS), script).out == "Cy\n"


def test_a_helper_with_files_of_its_own_gets_no_input_and_is_planned_too(plan, endpoint):
    write("sold.txt", "4\n5\n")
    helper = "# sold\n## use: read_file\n\nAdd up sold.txt, and answer with the total.\n"
    source = procedure("Call `sold`, and answer with twice its total.", "sold") + helper
    assert plan(source, [*["return 2 * sold()"] * 2, *["return sum(sold)"] * 2]).out == "18\n"
    assert "# sold() is a helper" in endpoint.requests[0]["messages"][-1]["content"]


def test_a_helper_with_files_of_its_own_still_gets_what_it_is_given(plan, endpoint):
    write("cities.txt", "Oslo\n")
    helper = "# fare\n## use: read_file\n\nLook up the city in fares.csv and say what it costs.\n"
    source = procedure("Send the `fare` of each line of cities.txt.", *TOOLS, "fare") + helper
    assert plan(source, "for city in cities:\n    send_message(fare(city))", done("4")).out == "4\n"
    assert "Oslo" in endpoint.text()


def test_a_row_is_copied_and_searched_as_its_line(plan):
    write("todo.txt", "buy plums 2 kg\ncall 3 friends\nbuy figs 1 kg\n")
    source = procedure('Append each line of todo.txt with "buy" to log.txt.', *TOOLS)
    script = 'for line in todo:\n    if "buy" in line:\n        append_file("log.txt", line)'
    names = Names('"buy plums" is the task, "2 kg" is the size')
    assert plan(source, [names, script, script]).status == 0
    assert Path("log.txt").read_text() == "buy plums 2 kg\nbuy figs 1 kg\n"


def test_a_table_keeps_its_header_beside_rows_with_the_same_names(plan):
    write("jobs.csv", "job,cost\nsink,7\nwall,2\n")
    write("paid.txt", "sink 7\ndoor 15\n")
    source = procedure("Write each row of jobs.csv that paid.txt lacks to out.csv.", *TOOLS)
    script = 'write_file("out.csv", [row for row in jobs if row not in paid])'
    assert plan(source, [Names('"sink" is the job, 7 is the cost'), script, script]).status == 0
    assert Path("out.csv").read_text() == "job,cost\nwall,2\n"


@pytest.mark.parametrize(
    ("cells", "prose", "answer", "output"),
    [
        (".5|2|.25", "", "sum(float(each) for each in cells)", "2.75"),
        (".5 kg|2 kg", "", "sum(float(each) for each in cells)", "2.5"),
        ("3|4", "", 'min(float("inf"), *cells)', "3"),
        ("milk|6 eggs|bread", ", alphabetically", "sorted(cells)", "6 eggs\nbread\nmilk"),
        ("100 km/h", "", 'cells[0] > "40 km/h"', "True"),
        ("aB3x|Ab3X", ", and ignore any special cases", "cells[0] == cells[1]", "False"),
    ],
)
def test_cells_compute_as_a_person_would_expect(plan, cells, prose, answer, output):
    write("data.csv", "id,cell\n" + "".join(f"1,{each}\n" for each in cells.split("|")))
    source = procedure(f"Go through data.csv, and answer with the result{prose}.", *TOOLS)
    script = f'cells = [row["cell"] for row in data]\nreturn {answer}'
    assert plan(source, script).out == f"{output}\n"
