"""The model is shown wordings as templates, and slips with only one meaning cost no draft."""

import json
from pathlib import Path

import pytest
from conftest import write
from plans import procedure

TOOLS = "read_file", "append_file", "send_message"
SEND = "for row in stock:\n    send_message(f\"Order {row['item']}\")"
ORDERS = "Order tea\nOrder nuts\n"


@pytest.fixture(autouse=True)
def stock(folder):
    write("stock.csv", "item,left\ntea,4\nnuts,2\n")


@pytest.mark.parametrize(
    ("prose", "shown"),
    [
        ('send "ITEM (LEFT)"', "{item} ({left})"),
        ('send "L low, DAYS days"', "{l} low, {days} days"),
        ('send "KEPT rows kept, LEFT to check"', "{kept} rows kept, {left} to check"),
        ('send "A x B: GOOD out of N"', "{a} x {b}: {good} out of {n}"),
        ('send "Call OWNER", OWNER being who sells it', "Call {owner}"),
        ('send a warning, "WARNING: ITEM"', "WARNING: {item}"),
        ('check the stock, and send "OUT OF STOCK: ITEM"', "OUT OF STOCK: {item}"),
        ('send "TOTAL: N at HH:MM"', "TOTAL: {n} at HH:MM"),
        ('if it contains "FATAL ERROR", send the error', "FATAL ERROR"),
    ],
)
def test_only_the_values_in_a_wording_become_fields(plan, endpoint, prose, shown):
    write("stock.csv", "item,left\n" + "tea,4\n" * 5)
    plan(procedure(f"For each row of stock.csv, {prose}.", *TOOLS), ["1 +"] * 5)
    assert f'"{shown}"' in endpoint.requests[0]["messages"][-2]["content"]


@pytest.mark.parametrize(
    "script",
    [
        'for row in stock:\n    send_message(f"Order {item}")',
        SEND.replace("in stock", 'in sorted(stock, key=lambda row: row["item"])'),
        f'prices = load("prices.csv")\n{SEND}\nreturn "Done"',
        f'if os.path.exists("stock.csv"):\n    pass\n{SEND}',
    ],
)
def test_a_slip_is_mended(plan, script):
    source = procedure('Go through stock.csv in order, and send "Order ITEM" for each.', *TOOLS)
    assert plan(source, [script, SEND]).out == ORDERS


def test_an_order_that_the_prose_gives_is_kept(plan):
    prose = 'Go through stock.csv in order, by increasing stock, and send "Order ITEM" for each.'
    script = SEND.replace("in stock", 'in sorted(stock, key=lambda row: row["left"])')
    assert plan(procedure(prose, *TOOLS), script).out == "Order nuts\nOrder tea\n"


def test_a_placeholder_in_a_plain_text_is_kept(plan):
    write("form.txt", "Buy {item}")
    script = """
        for row in stock:
            send_message(f"{row['left']}: " + read_file("form.txt").replace("{item}", row["item"]))
        """
    source = procedure("For each row of stock.csv, fill in form.txt and send it.", *TOOLS)
    assert plan(source, script).out == "4: Buy tea\n2: Buy nuts\n"


def test_an_answer_that_is_also_sent_is_printed_once(plan):
    prose = 'For each row of stock.csv, send "Order ITEM". Answer "N rows".'
    script = f'{SEND}\nsend_message(f"{{len(stock)}} rows")\nreturn f"{{len(stock)}} rows"'
    assert plan(procedure(prose, *TOOLS), script).out == f"{ORDERS}2 rows\n"


def test_a_file_that_is_loaded_and_written_whole_is_only_added_to(plan):
    write("log.txt", "old\n")
    script = 'write_file("log.txt", load("log.txt") + [row["item"] for row in stock])'
    source = procedure("Add the item of each row of stock.csv to log.txt.", *TOOLS)
    assert plan(source, script).status == 0
    assert Path("log.txt").read_text() == "old\ntea\nnuts\n"


def test_an_answer_that_the_prose_hints_at_is_kept(plan):
    prose = 'How many rows has stock.csv? Send "Order ITEM" for each.'
    script = f'{SEND}\nreturn f"{{len(stock)}} rows"'
    assert plan(procedure(prose, *TOOLS), script).out == f"{ORDERS}2 rows\n"


def test_the_input_is_no_wording(plan):
    source = procedure("Make a list for {{input}}: add each item of stock.csv to a.txt.", *TOOLS)
    script = 'append_file("a.txt", [input] + [row["item"] for row in stock])'
    assert plan(source, script, args=["Al"]).status == 0
    assert Path("a.txt").read_text() == "Al\ntea\nnuts\n"


@pytest.mark.parametrize(
    "script",
    [
        'log = load("log.txt", mode="a")\nfor row in stock:\n    log.append(row["item"])',
        """xs = [row["item"] for row in stock]\nappend_file("log.txt", f"{'\\n'.join(xs)}")""",
    ],
)
def test_pythons_own_ways_to_add_lines_are_mended(plan, script):
    write("log.txt", "old\n")
    source = procedure("Add the item of each row of stock.csv to log.txt.", *TOOLS)
    assert plan(source, script).status == 0
    assert Path("log.txt").read_text() == "old\ntea\nnuts\n"


def test_a_bare_wording_is_never_the_answer(plan):
    prose = 'Answer "Low: ITEM" for the first row of stock.csv with fewer than 3 left.'
    script = """
        for row in stock:
            if row["left"] < 3:
                return f"Low: {row['item']}"
        return "Low: ITEM"
        """
    assert plan(procedure(prose, *TOOLS), script).out == "Low: nuts\n"


def test_a_fixed_answer_in_capitals_is_kept(plan):
    prose = 'Count the rows of stock.csv with none left. Answer "ALL CLEAR", or else "N out".'
    script = """
        out = [row for row in stock if row["left"] == 0]
        if not out:
            return "ALL CLEAR"
        return f"{len(out)} out"
        """
    assert plan(procedure(prose, *TOOLS), script).out == "ALL CLEAR\n"


def test_the_input_is_filled_into_a_plain_string(plan):
    source = procedure('Count the rows of stock.csv whose item is "{{input}}".', *TOOLS)
    script = 'return sum(row["item"] == "{input}" for row in stock)'
    assert plan(source, script, args=["tea"]).out == "1\n"


def test_a_list_is_not_joined_where_the_answer_is_a_list(plan):
    source = "# root\n## use: read_file\n## output: [str]\n\nReturn each item of stock.csv.\n"
    script = 'return "\\n".join(row["item"] for row in stock)'
    assert json.loads(plan(source, script).out) == ["tea", "nuts"]
