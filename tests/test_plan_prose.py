"""However people word a procedure and save its data, a right script is taken as its plan."""

from pathlib import Path

import pytest
from conftest import write
from plans import procedure

TOOLS = "list_files", "read_file", "write_file", "append_file", "send_message", "fail"
EACH = "for row in stock:\n    "
COUNT = "return len(stock)"


@pytest.fixture(autouse=True)
def stock(folder):
    write("stock.csv", "item,left\nnuts,2\nrice,9\n")


def action_rule(endpoint):
    rules = dict(line.split(" ::= ", 1) for line in endpoint.requests[0]["grammar"].splitlines())
    return rules["action"]


@pytest.mark.parametrize(
    "prose",
    [
        "Count the rows of ./stock.csv, and answer with the number.",
        "Count the rows of stock.csv. Answer with the number alone, like 17.",
        "Count the rows of stock.csv (we had 12 last year), and answer with the number.",
        "4.1 The rows of stock.csv are counted.\n4.2 Answer with the number.",
        "We open at 7.30, so count the rows of stock.csv and answer with the number.",
        "Count the rows of stock.csv and answer with the number. Do not use old.csv.",
        "Answer with the number of rows in stock.csv. notes.txt is Kim's, so leave it alone.",
        "You are our clerk. Answer with the number of rows in stock.csv.",
        "Answer with the number of rows in stock.csv. Note that stock.csv is updated every night.",
        "Each talk needs a snack from stock.csv. Answer with the number of rows.",
        "Count the rows of stock.csv, and answer in this form:\n```\n17\n```",
    ],
)
def test_what_is_only_an_aside_demands_nothing(plan, prose):
    write("old.csv", "item,left\ntea,1\n")
    assert plan(procedure(prose, "read_file", "write_file"), COUNT).out == "2\n"
    assert "rice" in Path("stock.csv").read_text()


@pytest.mark.parametrize(
    ("wording", "text", "first_line"),
    [
        ('"ITEM xLEFT"', "{row['item']} x{row['left']}", "nuts x2"),
        ('"[item] is in"', "{row['item']} is in", "nuts is in"),
        ('"{item}: {left:.1f}"', "{row['item']}: {row['left']:.1f}", "nuts: 2.0"),
        ('"Worth $X.XX"', "Worth ${row['left']:.2f}", "Worth $2.00"),
        ('"TOTAL: $0.00"', "TOTAL: ${row['left']:.2f}", "TOTAL: $2.00"),
        ('"[LEFT] <item>"', "[LEFT] {row['item']}", "[LEFT] nuts"),
        ('"Item (Left)"', "{row['item']} ({row['left']})", "nuts (2)"),
        ('"Count the item!"', "Count the {row['item']}!", "Count the nuts!"),
        ('a line like "SEEN 7 (tea)"', "SEEN {row['left']} ({row['item']})", "SEEN 2 (nuts)"),
        ('"Left 3", with the real number', "Left {row['left']}", "Left 2"),
        ('"Seen:" followed by the item', "Seen: {row['item']}", "Seen: nuts"),
    ],
)
def test_a_wording_may_mark_its_values_in_many_ways(plan, endpoint, wording, text, first_line):
    source = procedure(f"For each row of stock.csv, send {wording}.", *TOOLS)
    result = plan(source, f'{EACH}send_message(f"{text}")')
    assert result.out.splitlines()[0] == first_line
    assert '"send_message(" (rest)' in action_rule(endpoint) or "slot" in action_rule(endpoint)


@pytest.mark.parametrize(
    "prose",
    [
        "Use append_file to add each item of stock.csv to out.txt.",
        "Stick each item of stock.csv on the end of out.txt.",
        "For each row of stock.csv, add a line in out.txt that says its item.",
    ],
)
def test_a_write_may_be_worded_in_many_ways(plan, prose):
    write("out.txt", "old\n")
    assert plan(procedure(prose, *TOOLS), EACH + 'append_file("out.txt", row["item"])').status == 0
    assert Path("out.txt").read_text() == "old\nnuts\nrice\n"


def test_a_file_that_things_are_listed_from_is_not_the_one_that_is_written(plan):
    source = procedure("List the items in stock.csv whose count is low in out.txt.", *TOOLS)
    assert plan(source, 'write_file("out.txt", stock[0]["item"])').status == 0
    assert Path("out.txt").read_text() == "nuts\n"


@pytest.mark.parametrize(
    "start",
    [
        "First list the files in the folder `days`.",
        "List `days/`.",
        "Look in ./days.",
        "Call list_files on days.",
        "Take the text files (*.txt) in days, e.g. days/mon.txt.",
        "Read `days/*.txt`, and change nothing in `days`.",
    ],
)
def test_a_folder_is_loaded_once_however_it_is_named(plan, endpoint, start):
    write("days/mon.txt", "14\n")
    write("days/tue.txt", "9\n")
    source = procedure(f"{start} Answer with the total.", *TOOLS)
    assert plan(source, 'return sum(file["numbers"] for file in days)').out == "23\n"
    assert endpoint.requests[0]["messages"][-1]["content"].count("load(") == 1


def test_files_that_may_not_be_read_still_have_their_names(plan):
    write("photos/a.jpg", b"\xff\0")
    source = procedure("Send the name of each file in photos.", "list_files", "send_message")
    assert plan(source, 'for file in photos:\n    send_message(file["file_name"])').out == "a.jpg\n"


@pytest.mark.parametrize(
    ("data", "words", "answer", "output"),
    [
        ("12, 7, 19\n", "", "sum(data)", "38"),
        ("Smith, John\n", "", "len(data)", "1"),
        ("k;v\na;+44\nb;+1\n", "", 'data[0]["v"] + "7"', "+447"),
        ("k;v\na;1.1\nb;2.5\n", " to two decimals", '[round(2.5, 2), data[1]["v"]]', "2.50\n2.5"),
        ("port: 80\ndb:a: x\ndb:b: y\nhost: a\n", " for host and port", 'data["port"]', "80"),
        ("+200\n-50\n", "", "sum(data)", "150"),
        ("k;v\na;$1,200.50\nb;$90\n", "", 'max(data, key=lambda row: row["v"])["k"]', "a"),
        ("k;v\na;$1,200.50\nb;$90\n", "", 'data[0]["v"] > data[1]["v"]', "True"),
        ("flask==2.0.1\n", "", 'data["flask"]', "2.0.1"),
        ("limit: 75\nunit: C\n", " under its limit", 'data["limit"] + 1', "76"),
        ("Who: Al\nDays: 3\n\nWho: Bo\nDays: 4\n", "", 'data[1]["Who"]', "Bo"),
        ("al: hi\nbo: bye\n", " with the lines that it has", "data[0]", "al: hi"),
        ("on\n", "", 'data == "on"', "True"),
    ],
)
def test_data_has_the_shape_that_a_person_sees_in_it(plan, data, words, answer, output):
    write("data.txt", data)
    source = procedure(f"Go through data.txt{words}, and answer with the result.", *TOOLS)
    assert plan(source, f"return {answer}").out == f"{output}\n"


def test_a_field_that_only_some_files_have_can_be_tested_for(plan):
    write("jobs/a.txt", "Name: Al\nState: done\n")
    write("jobs/b.txt", "Name: Bo\n")
    source = procedure("Send the name of each file in jobs whose State is done.", *TOOLS)
    script = 'for job in jobs:\n    if job["State"] == "done":\n        send_message(job["Name"])'
    assert plan(source, script).out == "Al\n"


def test_two_files_of_one_name_are_told_apart_by_their_folders(plan):
    write("old/n.txt", "3\n")
    write("new/n.txt", "5\n")
    source = procedure("Compare old/n.txt with new/n.txt, and answer with the rise.", *TOOLS)
    assert plan(source, "return new_n - old_n").out == "2\n"


def test_a_plan_may_stop_early_with_no_answer(plan):
    source = procedure("Send each item of stock.csv, and stop after the first.", *TOOLS)
    assert plan(source, EACH + 'send_message(row["item"])\n    return').out == "nuts\n"


def test_retries_come_on_top_of_the_first_try(plan):
    write("try.sh", "echo x >> tries; exit 1")
    source = procedure("Run `sh try.sh`. If it fails, allow 3 retries.", "execute_bash_command")
    script = 'for _ in range(max_tries):\n    if run("sh try.sh").ok:\n        break'
    assert plan(source, script).status == 0
    assert Path("tries").read_text() == "x\n" * 4


def test_a_rounded_number_has_the_decimal_places_that_the_prose_asks_for(plan):
    source = procedure("Answer with the lowest count in stock.csv, to two decimals.", *TOOLS)
    assert plan(source, 'return round(stock[0]["left"], 2)').out == "2.00\n"


def test_a_value_that_is_to_be_skipped_is_shown_and_must_be_tested_for(plan, endpoint):
    source = procedure("Answer with the total of stock.csv, skipping the rice.", *TOOLS)
    total = 'return sum(row["left"] for row in stock)'
    skipping = total.replace("stock)", 'stock if row["item"] != "rice")')
    assert plan(source, [total, skipping, skipping]).out == "2\n"
    assert '"rice"' in endpoint.requests[0]["messages"][-1]["content"]


def test_the_fields_above_a_free_text_are_parsed(plan):
    write("mail/a.txt", "From: Al\nAge: 30\nHello, and how are you today?\n")
    write("mail/b.txt", "From: Bo\nAge: 4\nI have drawn you a cat.\n")
    source = procedure("Answer with the total Age of all the files in mail.", *TOOLS)
    assert plan(source, 'return sum(file["Age"] for file in mail)').out == "34\n"


def test_the_wording_of_the_answer_is_not_taken_for_that_of_a_file(plan):
    prose = 'The items of stock.csv go in out.txt, and your answer is "Listed: N".'
    script = EACH + 'append_file("out.txt", row["item"])\nreturn f"Listed: {len(stock)}"'
    assert plan(procedure(prose, *TOOLS), script).out == "Listed: 2\n"


def test_a_capital_word_that_the_prose_speaks_of_must_be_filled_in(plan, endpoint):
    plan(
        procedure('Each row of stock.csv has a code. For each, send "SWAP CODE".', *TOOLS),
        EACH + """send_message(f"SWAP {row['item']}")""",
    )
    assert "CODE" not in action_rule(endpoint)


def test_a_file_that_a_condition_speaks_of_is_not_written(plan):
    prose = "The sale can go ahead if every row in stock.csv has some left. Answer with the count."
    assert plan(procedure(prose, *TOOLS), COUNT).out == "2\n"


def test_the_input_may_stand_in_a_wording_or_a_command(plan):
    write("say.sh", 'echo "<$1>"')
    prose = 'Run `sh say.sh {{input}}` 3 times, and each time send "{{input}}: OUTPUT".'
    script = """
        for turn in range(3):
            said = run(f"sh say.sh {input()}").output
            send_message(f"{input}: {said}")
        """
    source = procedure(prose, "execute_bash_command", "send_message")
    assert plan(source, script, args=["a b"]).out == "a b: <a b>\n" * 3


def test_pythons_own_way_to_ask_a_question_asks_the_user(plan):
    source = procedure("For each row of stock.csv, ask me its price.", *TOOLS, "user_input")
    result = plan(source, EACH + 'send_message(input("What does it cost?"))')
    assert result.status == 75
    assert "What does it cost?" in result.err


def test_a_file_that_the_prose_forbids_is_not_looked_at(plan, endpoint):
    write("credentials", "password=hunter2\n")
    prose = "Never open the credentials file. Answer with the number of rows in stock.csv."
    assert plan(procedure(prose, *TOOLS), COUNT).out == "2\n"
    assert "hunter2" not in str(endpoint.requests)


def test_an_empty_field_does_not_hide_those_below_it(plan):
    write("mail/a.txt", "From: Al\nCc:\nRank: high\n\nHello there, you.\nRank: low\n")
    write("mail/b.txt", "From: Bo\nRank: low\n\nI have drawn you a cat.\n")
    source = procedure("Answer with the sender of each file in mail whose Rank is high.", *TOOLS)
    script = 'return [file["From"] for file in mail if file["Rank"] == "high"]'
    assert plan(source, script).out == "Al\n"


@pytest.mark.parametrize("test", ["name in names", "any(each == name for each in names)"])
def test_a_value_that_is_put_in_lower_case_matches_in_any_case(plan, test):
    write("names.txt", "Ann\nBo\n")
    source = procedure('Go through names.txt, and answer whether it has "BO".', *TOOLS)
    assert plan(source, f'name = "BO".lower()\nreturn {test}').out == "True\n"


@pytest.mark.parametrize("codes", ["ab\n12\n", "7\n12\n", "12\n"])
def test_a_value_that_is_put_in_lower_case_still_matches_a_number(plan, codes):
    write("codes.txt", codes)
    source = procedure('Go through codes.txt, and answer whether it has "12".', *TOOLS)
    assert plan(source, 'code = "12".lower()\nreturn code in codes').out == "True\n"


@pytest.mark.parametrize(
    "words",
    [
        "Remember to update log.txt with each item.",
        "Each item gets a line added to log.txt.",
        "log.txt should gain a line for each item.",
    ],
)
def test_a_file_may_be_added_to_without_a_plain_order(plan, words):
    write("log.txt", "old\n")
    source = procedure(f"Go through stock.csv. {words}", *TOOLS)
    assert plan(source, EACH + 'append_file("log.txt", row["item"])').status == 0
    assert Path("log.txt").read_text() == "old\nnuts\nrice\n"


def test_numbered_files_may_be_named_by_the_first_of_them(plan):
    prose = "Write each item of stock.csv to a file: to part1.txt, part2.txt and so on."
    script = 'for n, row in enumerate(stock, 1):\n    write_file(f"part{n}.txt", row["item"])'
    assert plan(procedure(prose, *TOOLS), script).status == 0
    assert Path("part2.txt").read_text() == "rice\n"


def test_a_word_of_a_wording_may_come_from_a_variable(plan):
    prose = 'For each row of stock.csv, send "ITEM: low" if fewer than 5 are left, or "ITEM: fine".'
    script = """
        for row in stock:
            verdict = "low" if row["left"] < 5 else "fine"
            send_message(f"{row['item']}: {verdict}")
        """
    assert plan(procedure(prose, *TOOLS), script).out == "nuts: low\nrice: fine\n"
