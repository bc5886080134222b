"""A plan computes with numbers and dates as people spell them, or says that it cannot."""

import datetime
import json
from pathlib import Path

import pytest
from conftest import write
from hypothesis import given
from hypothesis import strategies as st
from plans import procedure

from mentals.planner.library.dates import plan_moment

SOURCE = procedure("Go through data.csv, and answer with the result.", "read_file")


def compute(plan, cells, code, separator=",", drafts=2):
    rows = [f'{n}{separator}"{cell}"' for n, cell in enumerate(cells.split("|") * 3)]
    write("data.csv", "\n".join([f"id{separator}cell", *rows]))
    script = f'a, b = data[0]["cell"], data[1]["cell"]\n{code}'
    return plan(SOURCE, [script] * drafts)


@pytest.mark.parametrize(
    ("cells", "code", "output"),
    [
        ("$100.00|-$30.00", "return sum([a, b])", "70"),
        ("100|(12.50)", "return a + b", "87.5"),
        ("1|−5", "return b < 0", "True"),
        ("2,50|3", "return a * b", "7.5"),
        ("1.234,5 €|0,5 €", "return a + b", "1235"),
        ("9,50|10,00", "return a > b", "False"),
        ("9,500|12,000", "return max(a, b)", "12,000"),
        ("1,200|3,400", "return a + b", "4600"),
        ("08|09", "return sum([a, b])", "17"),
        ("2024-03|1", 'return a.split("-")[0] + a.split("-")[1]', "202403"),
        ("02134|1", 'return f"{a:6}|"', "02134 |"),
        ("2024-03-05T09:00:00.5Z|1", 'return a > "2024-03-05T12:00:00"', "False"),
        ("007|1", 'return f"#{a:>4}" + "-" * b', "# 007-"),
        ("$2.50|2", "a *= b\nreturn a", "5"),
        ("2 kg|1", "a += b\nreturn a", "3"),
        ("5 kg|1", "return 2 <= a <= 10", "True"),
        ("10:15|9:00", "return a > b", "True"),
        ("1 pm|11:30 am", "return min(a, b)", "11:30 am"),
        ("02/03/2024|15/01/2024", "return sorted([a, b])[0]", "15/01/2024"),
        ("02/03/2024|01/15/2024", 'return a < "2024-02-04"', "True"),
        ("9 Dec 2023|Jan 5, 2024", "return max(a, b)", "Jan 5, 2024"),
    ],
)
def test_a_number_or_a_date_is_never_computed_as_a_text(plan, cells, code, output):
    result = compute(plan, cells, code)
    assert result.out == f"{output}\n", result.err


@pytest.mark.parametrize(
    ("cells", "code", "separator", "fault"),
    [
        ("1,250|2", "return a > 5", ";", "thousands or decimals"),
        ("1.250|2,5", "return sum([a, b])", ",", "thousands or decimals"),
        ("1:30|2:15", "return a + b", ",", "added or joined"),
        ("3|NA", "return sum([a, b])", ",", "'NA' is no number to add up"),
        ("030|0123", "return a + b", ",", "added or joined"),
        ("1:30|2", "return a * b", ",", "expected one number"),
        ("02/03/2024|01/04/2024", "return a < b", ",", "its day or month"),
    ],
)
def test_a_spelling_with_two_readings_is_refused(plan, cells, code, separator, fault):
    result = compute(plan, cells, code, separator, drafts=5)
    assert (result.status, result.out) == (1, "")
    assert fault in result.err


def test_decimal_points_between_semicolons_compute(plan):
    assert compute(plan, "1.25|2.5", "return a + b", ";").out == "3.75\n"


def test_a_printed_number_is_found_among_words(plan):
    write("stubs.csv", "number,name\n101,Al\n105,Bo\n")
    write("drum.sh", "echo ticket 105")
    prose = "Run `sh drum.sh`. Go through stubs.csv, and answer with the name for that ticket."
    script = """
        ticket = run("sh drum.sh").output
        return [row["name"] for row in load("stubs.csv") if row["number"] == ticket]
        """
    assert plan(procedure(prose, "read_file", "execute_bash_command"), script).out == "Bo\n"


def test_json_gets_no_rounding_error_and_loses_no_digits(plan):
    write("trip.json", '{"g": 6.6743015123e-11, "lat": 51.123456789012345, "costs": [0.1, 0.2]}')
    source = procedure("Total trip.json, and write it all to out.json.", "read_file", "write_file")
    script = 'trip["total"] = sum(trip["costs"])\nwrite_file("out.json", trip)'
    assert plan(source, script).status == 0
    expected = json.loads(Path("trip.json").read_text()) | {"total": 0.3}
    assert json.loads(Path("out.json").read_text()) == expected


@given(
    st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from(["%Y/%m/%d", "%d %B %Y", "%b %d, %Y"]),
    st.sampled_from([" %H:%M:%S", ", %I:%M:%S %p", "T%H:%M:%S"]),
)
def test_every_spelling_of_a_moment_gives_the_same_key(moment, date, time):
    assert plan_moment(moment.strftime(date + time)) == moment.isoformat(" ", "seconds")
