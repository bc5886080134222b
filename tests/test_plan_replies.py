"""A plan reads the replies of people, commands and helpers, and dry runs make up fitting ones."""

from pathlib import Path

import pytest
from conftest import write
from plans import procedure
from scripted import done

from mentals.planner.planning import MOST_DRAFTS

BASH = "execute_bash_command"
pytestmark = pytest.mark.usefixtures("folder")


def test_a_third_kind_of_reply_is_no_refusal(plan):
    write("class.txt", "Al\nBo\nCy\n")
    prose = 'Ask me about each name in class.txt: y, n or late. Answer "N absent, M late".'
    script = """
        replies = []
        absent = 0
        for name in class_:
            reply = user_input(name)
            if reply == "n":
                absent += 1
            elif reply == "late":
                replies.append(name)
        return f"{absent} absent, {len(replies)} late"
        """
    result = plan(procedure(prose, "read_file", "user_input"), script, piped="y\nlate\nno\n")
    assert result.out == "1 absent, 1 late\n"


def test_a_decimal_reply_is_no_whole_number(plan):
    prose = "Ask me for a number until it is a whole one. Answer with it."
    script = """
        while True:
            try:
                return int(user_input("Which?"))
            except ValueError:
                continue
        """
    assert plan(procedure(prose, "user_input"), script, piped="4.5\n7\n").out == "7\n"


def test_a_command_prints_in_a_dry_run_what_the_prose_shows(plan):
    write("heat.sh", "echo temp 70 C\n")
    prose = 'Run `sh heat.sh` two times. It prints a line like "temp 412 C". Answer with the sum.'
    first = 'return sum(int(run("sh heat.sh").output.split()[1]) for n in range(2))'
    second = 'return sum(number(run("sh heat.sh").output) for n in range(2))'
    assert plan(procedure(prose, BASH), [first, second]).out == "140\n"


def test_a_helper_gives_in_a_dry_run_the_answers_that_it_lists(plan):
    write("notes.txt", "fine\n")
    source = procedure(
        "Call `tone` on each line of notes.txt. Answer how many are good.", "read_file", "tone"
    )
    source += "\n# tone\n\nReply with one word: good or bad.\n"
    first = """
        counts = {"good": 0, "bad": 0}
        for note in notes:
            counts[tone(note)] += 1
        return counts["good"]
        """
    second = 'return sum(tone(note) == "good" for note in notes)'
    assert plan(source, [first, second], done("good")).out == "1\n"


def test_drafts_may_judge_a_record_or_its_main_field(plan):
    for name in "ab":
        write(f"jobs/{name}.txt", f"who: {name}\nnote: the heel of {name} is needed by noon\n")
    prose = "Decide whether each ticket in the folder jobs is urgent. Answer with those that are."
    script = 'return [job["who"] for job in jobs if judge("Is it urgent?", job["note"])]'
    scripts = [script, script.replace('"note"', '"text"')]
    source = procedure(prose, "list_files", "read_file")
    assert plan(source, scripts, done("no"), done("yes")).out == "b\n"


@pytest.mark.parametrize(
    "script",
    [
        'for page in [1, 2]:\n    append_file("all.txt", run(f"sh page.sh {page}").output)',
        """
        for page in [1, 2]:
            command = f"sh page.sh {page}"
            result = run(command)
            append_file("all.txt", result.output)
        """,
        """
        results = [run(f"sh page.sh {page}") for page in [1, 2]]
        write_file("all.txt", [each.output for each in results if each.ok])
        """,
    ],
)
def test_the_output_of_commands_is_saved_with_no_tool_to_read(plan, script):
    write("page.sh", "echo page $1\n")
    prose = "Run `sh page.sh PAGE` for each of the pages 1 and 2. Write each output to all.txt."
    assert plan(procedure(prose, BASH, "write_file"), script).status == 0
    assert Path("all.txt").read_text() == "page 1\npage 2\n"


def test_data_may_not_stand_for_more_than_a_placeholder(plan):
    write("jobs.txt", "a\n" * 5)
    prose = "For each line of jobs.txt, run `sh drop.sh build/NAME.tmp`."
    script = 'for job in jobs:\n    run(f"sh drop.sh {job}")'
    result = plan(procedure(prose, BASH, "read_file"), [script] * (MOST_DRAFTS - 1))
    assert "a command that the prose does not give" in result.err


@pytest.mark.parametrize("test", ["city", "city is not None"])
def test_a_helper_that_says_none_has_found_nothing(plan, test):
    write("trips.txt", "to Oslo\nat home\n")
    prose = "Call `city_of` on each line of trips.txt. Answer with the cities."
    source = (
        procedure(prose, "read_file", "city_of") + "\n# city_of\n\nName the city, or say NONE.\n"
    )
    script = f"""
        cities = []
        for trip in trips:
            city = city_of(trip)
            if {test}:
                cities.append(city)
        return cities
        """
    assert plan(source, script, done("Oslo"), done("NONE")).out == "Oslo\n"
