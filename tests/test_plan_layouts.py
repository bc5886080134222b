"""A plan reads the layouts in which people keep records, and damages none of them."""

from pathlib import Path

import pytest
from conftest import write
from plans import Names, procedure

from mentals.planner.library.parsing import plan_parse
from mentals.planner.spoken_layouts import spoken_layout

TOOLS = "list_files", "read_file", "write_file"
SUM = 'return sum(row["left"] for row in stock)'
MARKDOWN = "| item | left |\n|---|--:|\n| a \\| b | 2 |\n| tea | 4 |\n"
pytestmark = pytest.mark.usefixtures("folder")


def total_of(name):
    return procedure(f"Answer with the total of what is left in {name}.", *TOOLS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("stock.md", MARKDOWN),
        ("stock.md", f"# Stock\n\n```\n{MARKDOWN}```\n"),
        ("stock.md", f"{MARKDOWN}| **Total** | 6 |\n"),
        ("stock.txt", "item       left\n---------  ----\ngreen tea  2\nnuts       4\n"),
        ("stock.ini", "; May\n[tea]\nleft = 2\n\n[nuts]\nleft = 4\n"),
        ("stock.yaml", "- item: tea\n  left: 2\n- item: nuts\n  left: 4\n"),
        ("stock.csv", "item,left,counted?\ntea,2,yes\nnuts,4,no\n"),
        ("stock.csv", "item,left,in\na,2,EUR\nb,9.00,EUR\nc,(5.00),EUR\nTotal,6,EUR\n"),
        ("stock.csv", "item,left\ntea,2\nnuts,4\nTotal,=SUM(B2:B3)\n"),
    ],
)
def test_records_have_their_named_fields(plan, endpoint, name, text):
    write(name, text)
    assert plan(total_of(name), SUM).out == "6\n"
    assert '"left": 2' in endpoint.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("tea +8\nnuts -2\n", '"+8"'),
        ("tea - £2\nnuts - £4\n", '"£2"'),
        ("tea:2\nnuts:4\n", "2"),
        ("# in kg\ntea: 2\nnuts.big: 4\n", "2"),
        ("tea 1.5\nnuts 1.50\nrice 3\n", "1.5"),
    ],
)
def test_rows_are_split_however_their_amounts_are_spelled(plan, text, first):
    write("stock.txt", text)
    names = Names(f'"tea" is the item, {first} is the left')
    assert plan(total_of("stock.txt"), [names, SUM, SUM]).out == "6\n"


def test_a_row_called_total_that_is_no_sum_is_refused(plan):
    write("stock.csv", "brand,left\nShell,2\nEsso,3\nTotal,9\n")
    result = plan(total_of("stock.csv"), "")
    assert result.status == 1
    assert "is not the sum of the others" in result.err
    prose = "stock.csv has no total row. Answer with the sum of what is left."
    assert plan(procedure(prose, *TOOLS), SUM).out == "14\n"


@pytest.mark.parametrize(
    "text",
    [
        "Opening balance  100\n-----\nrent  -50\nfood  -20\n",
        "# Monday\nAnn 5\nBo 7\n# Tuesday\nAnn 2\n",
        f"{MARKDOWN}## Sold\n| oil | 1 |\n",
        '[a]\nhost = "x"\n[b]\nhost = "y"\n',
        "[DEFAULT]\nport = 1\n[b]\nhost = y\n",
    ],
)
def test_no_line_is_lost_to_a_layout_that_nearly_fits(text):
    layout = spoken_layout([text], ".txt", "Go through a.txt.", False)
    assert len(plan_parse(text, *layout)) == len(text.splitlines())


def test_settings_keep_their_section_and_comments(plan):
    write("app.ini", "; limits\n[app]\nruns = 3\nname = x\n")
    prose = "Read app.ini, and count one more of its runs. Save app.ini."
    assert (
        plan(procedure(prose, *TOOLS), 'app["runs"] += 1\nwrite_file("app.ini", app)').status == 0
    )
    assert Path("app.ini").read_text() == "; limits\n[app]\nruns = 4\nname = x\n"


def test_blank_lines_count_towards_a_line_number(plan):
    write("notes.txt", "first one\n\n\nan ERROR\n")
    source = procedure("Answer with the line number of each ERROR in notes.txt.", *TOOLS)
    script = 'return [n for n, line in enumerate(notes, 1) if "ERROR" in line]'
    assert plan(source, script).out == "4\n"


@pytest.mark.parametrize("files", ["a CSV file", "a stock.csv"])
def test_other_files_in_a_folder_are_passed_over(plan, files):
    for shop in "ab":
        write(f"shops/{shop}/stock.csv", "item,left\ntea,2\n")
    write("shops/a/README.md", "Ask Kim.\n")
    prose = f"Each shop in the folder shops has {files}. Answer with the number of shops."
    assert plan(procedure(prose, *TOOLS), "return len(shops)").out == "2\n"


def test_a_file_that_the_input_names_may_lead_to_others(plan):
    write("a.txt", "word: red\nnext: b.txt\n")
    write("b.txt", "word: hot\nnext: END\n")
    prose = 'Read {{input}}, and follow each "next" until "END". Answer with the last word.'
    script = """
        name = input
        while name != "END":
            card = load(name)
            name = card["next"]
        return card["word"]
        """
    assert plan(procedure(prose, "read_file"), script, args=["a.txt"]).out == "hot\n"
