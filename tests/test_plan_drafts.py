"""A script runs only if it passes the checks, and a second draft does the same in dry runs."""

from pathlib import Path

import pytest
from conftest import mentals, write
from plans import procedure
from scripted import done

from mentals.planner.planning import MOST_DRAFTS

TOOLS = "list_files", "read_file", "write_file", "append_file", "send_message"
STOCK = procedure(
    'For each row of stock.csv with fewer than 5 left, send "Order ITEM". Answer "N short".', *TOOLS
)
SCRIPT = """\
short = [row for row in stock if row["left"] < 5]
for row in short:
    send_message(f"Order {row['item']}")
return f"{len(short)} short"
"""
OUTPUT = "Order nuts\nOrder tea\n2 short\n"
TABLE = "item,left\nnuts,2\nrice,9\ntea,4\noil,5\nsalt,7\n"


@pytest.fixture(autouse=True)
def stock(folder):
    write("stock.csv", TABLE)


@pytest.fixture
def faults(plan, endpoint):
    """Return what is reported of a first draft, when no later one is of any use."""

    def go(source, script):
        result = plan(source, [script, *["1 +"] * (MOST_DRAFTS - 2)], args=["-d"])
        assert result.status == 1
        assert result.out == ""
        return result.err

    return go


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ('return f"', '    return f"', "it answers in the first round of a loop"),
        ("    send_message", "    pass\nsend_message", "only for the last `row`"),
        (
            "    send_message",
            '    left = row["left"]\nsend_message(left)\nsend_message',
            "the last `left`",
        ),
        ("return", 'if not stock:\n    return f"{n} short"\nreturn', "`n`, which it never sets"),
        ('if row["left"]', 'if stock[0]["left"]', "every item of a list to the same test"),
    ],
)
def test_a_draft_with_a_broken_loop_is_dropped(faults, right, wrong, fault):
    assert fault in faults(STOCK, SCRIPT.replace(right, wrong))


def test_a_command_is_not_run_again_for_a_count(faults):
    prose = "For each row of stock.csv, run `sh buy.sh ITEM`. Answer how many worked."
    call = "run(f\"sh buy.sh {row['item']}\")"
    script = f"for row in stock:\n    {call}\nreturn sum({call}.ok for row in stock)"
    assert "twice for each item" in faults(procedure(prose, *TOOLS, "execute_bash_command"), script)


def outvoted(wrong, right):
    return [wrong, right, right, right]


def test_drafts_that_are_written_differently_may_agree(plan):
    other = """
        count = 0
        for row in stock:
            if row["left"] <= 4:
                count += 1
                send_message("Order " + row["item"])
        return f"{count} short"
        """
    assert plan(STOCK, [SCRIPT, other]).out == OUTPUT


def test_a_draft_that_passes_every_check_is_outvoted_by_three(plan, endpoint):
    result = plan(STOCK, outvoted(SCRIPT.replace("<", "<="), SCRIPT), args=["-d"])
    assert result.out == OUTPUT
    assert "one would print `Order oil`" in result.err
    assert [each["seed"] for each in endpoint.requests] == [0, 0, 1, 1]
    assert [each["temperature"] > 0 for each in endpoint.requests] == [False, False, True, True]


def test_drafts_that_follow_the_same_examples_do_not_outvote_one_that_does_not(plan, endpoint):
    wrong = SCRIPT.replace("<", "<=")
    assert plan(STOCK, [wrong, SCRIPT, wrong, SCRIPT, SCRIPT, SCRIPT]).out == OUTPUT
    first, second, third = (each["messages"] for each in endpoint.requests[:3])
    assert first == third != second


def test_drafts_that_follow_the_same_examples_suffice_if_no_other_passes(plan):
    assert plan(STOCK, [SCRIPT, "1 +", SCRIPT, "1 +", SCRIPT, "1 +"]).out == OUTPUT


def test_two_drafts_do_not_outvote_one(plan):
    result = plan(STOCK, [SCRIPT.replace("<", "<="), SCRIPT, SCRIPT, "1 +", "1 +", "1 +"])
    assert (result.status, result.out) == (1, "")


def misreadings():
    """Return as many different drafts as it takes to show that none can win."""
    return [SCRIPT.replace("len(short)", f"len(short) + {n + 1}") for n in range(4)]


def test_a_long_procedure_whose_drafts_all_differ_fails_with_no_effect(plan):
    for script, cause in [(misreadings(), "its drafts differ"), ("", "an earlier run")]:
        result = plan(STOCK, script)
        assert result.status == 1
        assert result.out == ""
        assert cause in result.err
    assert mentals("replay", "last").status == 1


def test_a_difference_between_drafts_shows_no_part_of_a_secret(plan, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", secret := "tok-" + "0123456789abcdef" * 6)
    write("stock.csv", TABLE.replace("oil", secret))
    result = plan(STOCK, outvoted(SCRIPT.replace("<", "<="), SCRIPT), args=["-d"])
    assert "one would print `Order " in result.err
    assert secret[:12] not in result.err


def test_the_refusal_names_a_setting_that_lifts_it(plan, run, monkeypatch):
    assert "MENTALS_PLAN=false" in plan(STOCK, misreadings()).err
    monkeypatch.setenv("MENTALS_PLAN", "false")
    assert run(STOCK, done("0 short")).out == "0 short\n"


def test_a_short_procedure_whose_drafts_all_differ_goes_step_by_step(plan):
    write("stock.csv", "item,left\nrice,9\n")
    assert plan(STOCK, misreadings(), done("0 short")).out == "0 short\n"


@pytest.mark.parametrize(
    "prose", ["Ask me for a number until I say 0.", "Send each of the numbers from 1 to 30."]
)
def test_a_loop_of_unknown_length_without_a_plan_is_refused(faults, prose):
    assert "no plan for it" in faults(procedure(prose, "user_input", "send_message"), "1 +")


def test_drafts_that_come_to_differ_on_new_data_are_written_anew(plan):
    write("stock.csv", TABLE.replace("oil,5\n", ""))
    assert plan(STOCK, [SCRIPT.replace("<", "<="), SCRIPT]).out == OUTPUT
    write("stock.csv", TABLE)
    assert plan(STOCK, SCRIPT).out == OUTPUT


def test_wording_that_the_prose_leaves_open_may_differ_but_its_values_may_not(plan):
    source = procedure("Tell me how many rows the file stock.csv has.", *TOOLS)
    scripts = [
        'return f"Rows: {len(stock) + 1}"',
        'return f"There are {len(stock)} rows."',
        'send_message(f"Rows: {len(stock)}")',
        'return f"{len(stock)} in all"',
    ]
    assert plan(source, scripts).out == "There are 5 rows.\n"


def test_drafts_are_compared_on_what_a_command_might_print(plan):
    write("load.sh", "echo 80")
    prose = 'For each row of stock.csv, run `sh load.sh ITEM`. At 80 or more, send "Full".'
    script = """
        for row in stock:
            if run(f"sh load.sh {row['item']}").output >= 80:
                send_message("Full")
        """
    source = procedure(prose, *TOOLS, "execute_bash_command")
    assert plan(source, outvoted(script.replace(">=", ">"), script)).out == "Full\n" * 5


def test_drafts_are_compared_on_what_a_person_might_answer(plan):
    prose = "For each row of stock.csv, ask me whether to keep it. Answer with the number kept."
    script = """
        kept = 0
        for row in stock:
            if user_input("Keep it?") != "yes":
                continue
            kept += 1
        return kept
        """
    other = 'return len([row for row in stock if confirm("Keep this?")])'
    scripts = [script.replace("continue", "break"), script, other, other]
    result = plan(procedure(prose, *TOOLS, "user_input"), scripts, args=["-d"])
    assert result.status == 75
    assert result.err.count("two drafts of the plan differ") == 1


def test_a_choice_agrees_with_a_yes_or_no_about_the_same_thing(plan):
    prose = "Decide whether each item of stock.csv is sweet or not. Answer with how many are."
    judged = 'return sum(1 for row in stock if judge("Is it sweet?", row["item"]))'
    chosen = judged.replace("judge", "choose").replace('"])', '"], ["not", "sweet"]) == "sweet"')
    assert plan(procedure(prose, *TOOLS), [judged, chosen], "yes", *["no"] * 4).out == "1\n"


LOW = '[row["item"] for row in stock if row["left"] < 5]'


@pytest.mark.parametrize(
    ("prose", "script", "wrong"),
    [
        (
            "For each row of stock.csv, tell me whether it is low (under 5) or fine.",
            'return [row["item"] + (" low" if row["left"] < 5 else " fine") for row in stock]',
            ("<", ">"),
        ),
        (
            "Tell me whether the total of stock.csv is above 20.",
            'return "Yes" if sum(row["left"] for row in stock) > 20 else "No"',
            (">", "<"),
        ),
        (
            "Write each item of stock.csv with fewer than 5 left to out.txt, and then fail.",
            f'write_file("out.txt", {LOW})\nfail("some are low")',
            ("<", ">"),
        ),
        (
            "If any row of stock.csv has more than 50 left, write each such item to out.txt.",
            f'many = {LOW.replace("< 5", "> 50")}\nif many:\n    write_file("out.txt", many)',
            ("if many", "if stock"),
        ),
        (
            "Run `sh get.sh`, which prints a name and a limit. Count stock.csv's rows below it.",
            'name, limit = run("sh get.sh").output.split()\n'
            'return len([row for row in load("stock.csv") if row["left"] < limit])',
            ("<", ">"),
        ),
        (
            "Decide whether each item of stock.csv is sweet. Ask me to go on, and name them.",
            'if confirm("Go on?"):\n'
            '    return [row["item"] for row in stock if judge("Sweet?", row["item"])]',
            ('"Sweet?", row["item"]', '"Sweet?", row["left"]'),
        ),
    ],
)
def test_drafts_that_differ_in_one_thing_do_not_agree(plan, prose, script, wrong):
    write("out.txt", "old\n")
    write("get.sh", "echo nuts 5")
    runner = ["execute_bash_command"] if "run(" in script else []
    source = procedure(prose, *TOOLS, *runner, "fail", "user_input")
    result = plan(source, outvoted(script.replace(*wrong), script), args=["-d"])
    assert result.err.count("two drafts of the plan differ") == 1


def test_a_plan_that_stops_early_leaves_its_later_files_alone(plan):
    write("out.txt", "old\n")
    prose = 'If stock.csv has a row under 5, answer "Stop". Write each item to out.txt.'
    script = f'if {LOW}:\n    return "Stop"\nwrite_file("out.txt", [row["item"] for row in stock])'
    assert plan(procedure(prose, *TOOLS), script).out == "Stop\n"
    assert Path("out.txt").read_text() == "old\n"


def test_a_refusal_for_a_missing_file_ends_when_the_file_is_there(plan):
    source = procedure("For each item of stock.csv, send the text of its file.", *TOOLS)
    script = 'for row in stock:\n    send_message(read_file(row["item"] + ".txt"))'
    assert "No such file" in plan(source, [script] * 5).err
    for item in ("nuts", "rice", "tea", "oil", "salt"):
        write(f"{item}.txt", "ok")
    assert plan(source, script).out == "ok\n" * 5


def test_a_draft_that_crashes_is_followed_by_a_new_one_from_other_examples(plan, endpoint):
    assert plan(STOCK, [SCRIPT.replace("len(short)", "len(low)"), SCRIPT, SCRIPT]).out == OUTPUT
    first, second, third = (each["messages"] for each in endpoint.requests)
    assert first == third != second
    assert first[-1] == second[-1]


def test_a_sentence_that_was_left_out_is_shown_to_the_next_draft(plan, endpoint):
    assert plan(STOCK, [*SCRIPT.replace("return", "|return").split("|"), SCRIPT]).out == OUTPUT
    start = endpoint.requests[1]["messages"][-1]["content"]
    assert start.endswith(')\n# Answer "N short".\n')


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("< 5", "< 50", "it leaves out 5"),
        ('row["left"]', "row[0]", "KeyError"),
        ("Order {", "Buy {", "it never gives `Order ITEM`"),
        ("Order {", "Order ITEM {", "it never gives `Order ITEM`"),
        ('f"Order', 'f" Order', "a stray space"),
        ("return", "print('x')\nreturn", "it uses `print`"),
        ("return", "return 0\nreturn", "it answers before its last steps"),
        ("return", "eval(short[0]['item'])\nreturn", "it uses `eval`"),
        ("'item']}\")", "'item']}\", loud=True)", "TypeError"),
        ("return", "list_files(stock[0])\nreturn", "TypeError"),
        ("return", "judge(short == [])\nreturn", "a judgement without a question"),
        ("return", "fee = 15\nreturn", "it never uses `fee`"),
        ("return", "while True:\n    pass\nreturn", "a loop that never ends"),
        ("return", "try:\n    1 / 0\nexcept:\n    pass\nreturn", "it would hide an error"),
        ("return", "plan_layouts.clear()\nreturn", "it uses `plan_layouts`"),
        ("return", 'write_file("stock.csv", "")\nreturn', "it writes to stock.csv"),
        ("return", 'run("rm stock.csv")\nreturn', "a command that the prose does not give"),
        ("< 5", '< 5 and "nu" in row["item"]', "to tell what a text means"),
    ],
)
def test_a_wrong_draft_has_no_effect(faults, right, wrong, fault):
    assert fault in faults(STOCK, SCRIPT.replace(right, wrong))
    assert Path("stock.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("prose", "script", "fault"),
    [
        (
            "Write each item of stock.csv to out.txt, most left first.",
            'write_file("out.txt", sorted(row["item"] for row in stock))',
            "no amount to sort by",
        ),
        (
            "Write each item of stock.csv to out.txt, alphabetically.",
            'write_file("out.txt", [row["item"] for row in stock])',
            "it leaves out: Write",
        ),
        (
            'For each row of stock.csv, write an "item left" line to out.txt.',
            'write_file("out.txt", [row["item"] for row in stock])',
            "it writes no line like `item left`",
        ),
        (
            "An item's note is notes/ITEM.txt. Write each item of stock.csv to out.txt.",
            'for row in stock:\n    append_file("out.txt", row["item"])\n'
            """    write_file(f"notes/{row['item']}.txt", "")""",
            "it writes to notes/",
        ),
        (
            "Add each item of stock.csv to out.txt.",
            'name = "out.txt"\nwrite_file(name, [row["item"] for row in stock])',
            "it overwrites out.txt",
        ),
        (
            'For each row of stock.csv, send "ITEM: N" with what is there, and answer the sum.',
            'total = 0\nfor row in stock:\n    total += row["left"]\n'
            """    send_message(f"{row['item']}: {total}")\nreturn total""",
            "the growing sum `total`",
        ),
        ("I would like you to count the rows of stock.csv above 500.", "return len(stock)", "500"),
        ("Count the dear rows (left above 500) of stock.csv.", "return len(stock)", "out 500"),
        ('Count the rows of stock.csv. Answer "Error 404".', 'stock\nreturn "Error 5"', "never"),
        (
            "Look into stock.csv and count its rows. Write the count to out.txt.",
            'write_file("out.txt", len(stock))\nwrite_file("stock.csv", "")',
            "it writes to stock.csv",
        ),
        (
            "Add up the prices of each row of stock.csv.",
            'return sum([*(row["left"] for row in stock), "$5", "£5"])',
            "another unit of currency",
        ),
        (
            "Each unit in stock.csv costs 2 euros. Answer with the total.",
            'return sum(row["left"] * 1 for row in stock)',
            "it leaves out 2",
        ),
        (
            'Write each row of stock.csv to out.txt, as in a line like "figs: 12".',
            """write_file("out.txt", [f"{row['item']}: {row['left']} left" for row in stock])""",
            "it writes no line like `figs: 12`",
        ),
        (
            'Go through the rows of stock.csv, and answer "Items: N".',
            'items = [row["item"] for row in stock]\nreturn f"Items: {items}"',
            "it gives no number in `Items: N`",
        ),
        (
            'Add up the rows of stock.csv, and answer "In stock: TOTAL".',
            'stock\nreturn "In stock: TOTAL"',
            "it never gives `In stock: TOTAL`",
        ),
        (
            "Write each item of stock.csv to out.txt.",
            'append_file("out.txt", "nuts")\nwrite_file("out.txt", [stock[1]["item"]])',
            "it overwrites what it has just written",
        ),
        (
            "Take each row of stock.csv twice, and answer how many.",
            "size = len(stock)\nfor row in list(stock):\n    stock.append(row)\nreturn size",
            "and never to `size`",
        ),
    ],
)
def test_a_draft_that_misses_what_the_prose_says_has_no_effect(faults, prose, script, fault):
    write("out.txt", "old\n")
    write("notes/nuts.txt", "got: 3\n")
    assert fault in faults(procedure(prose, *TOOLS), script)
    assert Path("out.txt").read_text() == "old\n"


@pytest.mark.parametrize(
    "command", ['f"sh a.sh {item}; rm stock.csv"', '"sh a.sh x; rm stock.csv"', "item"]
)
def test_only_the_command_of_the_prose_is_run(faults, command):
    source = procedure(
        "Run `sh a.sh ITEM` for each row of stock.csv.", *TOOLS, "execute_bash_command"
    )
    script = f"for item in [row['item'] for row in stock]:\n    run({command})"
    assert "a command that the prose does not give" in faults(source, script)


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ('return sum(1 for row in stock if user_input("Keep?") == "yes")', "it expects a yes"),
        (
            'for row in stock:\n    user_input("Keep or sell?")\n'
            'return sum(1 for row in stock if user_input("Keep or sell?") == "keep")',
            "twice for each item",
        ),
        ('return [user_input("Keep or sell?") * number(row["item"]) for row in stock]', "'nuts'"),
    ],
)
def test_a_draft_that_mishandles_a_choice_asks_nothing(faults, script, fault):
    prose = "For each row of stock.csv, ask me whether to keep or sell it. Count those I keep."
    assert fault in faults(procedure(prose, *TOOLS, "user_input"), script)


def test_a_command_that_is_only_spoken_of_is_not_run(faults):
    prose = "Run `sh a.sh ITEM` for each row of stock.csv. I will do `git push origin` myself."
    script = """for row in stock:\n    run(f"sh a.sh {row['item']}")\nrun("git push origin")"""
    source = procedure(prose, *TOOLS, "execute_bash_command")
    assert "a command that the prose does not give" in faults(source, script)


def test_a_file_that_cannot_be_read_is_not_taken_for_an_empty_one(faults):
    for name in "abcde":
        write(f"photos/{name}.jpg", b"\xff\0")
    prose = "Answer with the name of each file in the photos folder."
    script = 'for file in photos:\n    write_file(file["path"], "x")\nreturn "a.jpg"'
    assert "it writes to photos/" in faults(procedure(prose, *TOOLS), script)


def test_a_draft_that_guesses_words_is_told_to_judge(plan, endpoint):
    write("found.txt", "scarf\nphone\n")
    guess = 'for item in found:\n    if item in ["clothing"]:\n        send_message(item)'
    script = guess.replace('item in ["clothing"]', 'judge("Is this clothing?", item)')
    source = procedure("Send each line of found.txt that is clothing.", *TOOLS)
    assert plan(source, [guess, "1 +", script, script], "yes", "no").out == "scarf\n"
    assert endpoint.requests[1]["messages"][-1]["content"].endswith("so use judge.\n")


def test_a_word_that_both_the_prose_and_a_cell_have_may_be_searched_for(plan):
    source = procedure("Add up what is left in stock.csv, except for the rice.", *TOOLS)
    script = 'return sum(row["left"] for row in stock if not row["item"].startswith("rice"))'
    assert plan(source, script).out == "18\n"


def rules_of(endpoint):
    return dict(line.split(" ::= ", 1) for line in endpoint.requests[0]["grammar"].splitlines())


def test_the_grammar_holds_a_message_to_its_wording(plan, endpoint):
    plan(STOCK, SCRIPT)
    rules = rules_of(endpoint)
    assert '"send_message(" (((("f\\"" "Order " (slot) "\\"")' in rules["action"]
    assert "run(" not in rules["action"]
    assert "computed" not in rules["return"]


def test_a_typed_answer_is_shown_and_the_grammar_has_its_keys(plan, endpoint):
    source = procedure("Report the number of rows in stock.csv, and the first item.", *TOOLS)
    source = source.replace("## use", "## output: {rows: int, first: str}\n## use")
    assert plan(source, 'return {"rows": len(stock), "first": stock[0]["item"]}').status == 0
    assert '# The answer is {"rows": int' in endpoint.requests[0]["messages"][-1]["content"]
    assert '"\\"rows\\": " expression ", " "\\"first\\": "' in rules_of(endpoint)["return"]


@pytest.mark.parametrize("test", ['line.startswith("[ERROR]")', 'line[0] == "[ERROR]"'])
def test_a_draft_that_looks_in_the_wrong_part_of_a_line_is_dropped(plan, test):
    write("app.log", "09:01 [ERROR] the disk is full\n09:02 [INFO] up\n")
    source = procedure("Send each ERROR line of app.log.", *TOOLS)
    script = "for line in app:\n    if {}:\n        send_message(line)"
    right = script.format('"[ERROR]" in line')
    assert (
        plan(source, [script.format(test), right, right]).out == "09:01 [ERROR] the disk is full\n"
    )


def test_drafts_that_find_nothing_do_not_outvote_one_that_finds_something(plan):
    idle = SCRIPT.replace('row["left"] < 5', 'row["left"] * 9 < 5')
    result = plan(STOCK, [idle, SCRIPT, idle, idle, idle, idle])
    assert (result.status, result.out) == (1, "")


def test_a_series_of_files_is_numbered_as_the_prose_shows(faults):
    prose = "Write each item of stock.csv to a file: to part01.txt, part02.txt and so on."
    script = 'for n, row in enumerate(stock, 1):\n    write_file(f"part{n}.txt", row["item"])'
    assert "it never writes part01.txt" in faults(procedure(prose, *TOOLS), script)


def test_a_placeholder_without_quotation_marks_must_be_filled_in(faults):
    script = 'for item, left in stock:\n    send_message(f"ITEM ({left})")'
    source = procedure("For each row of stock.csv, send ITEM (LEFT).", *TOOLS)
    assert "it does not fill in ITEM" in faults(source, script)
