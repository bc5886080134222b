"""A plan finds every row of a table, and writes rows in the format that their file has."""

from pathlib import Path

import pytest
from conftest import write
from plans import procedure

from mentals.planner.library.parsing import plan_parse
from mentals.planner.spoken_layouts import spoken_layout

TOOLS = "read_file", "write_file"
LOW = '[row for row in stock if row["left"] < 5]'


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("a.csv", 'id,item\n1,bolt\n2,"big nail\n3,nut\n4,"a, b"\n', 4),
        ("a.csv", 'id,item\n1,"two\nlines"\n2,nut\n', 2),
        ("a.csv", "Item,Price ($),No.\nnut,1,2\ntea,3,4\n", 2),
        ("a.csv", "Shop,Sold,\nOslo,1,\nRome,2,\n", 2),
        ("a.csv", "item,left\nnut,1\ntea,2\nTotal,3\n", 2),
        ("a.csv", "email\nal@x.org\nbo@x.org\n", 2),
        ("a.csv", "item,left\n", 0),
        ("a.csv", "Stock in May\nitem,left\nnut,1\ntea,2\n", 2),
        ("a.csv", "Stock;;\n;;\nitem;left;bin\nnut;1;A\n", 1),
        ("a.csv", "Name,City\nAnn,London\nBo,Oslo\n", 2),
        ("a.csv", "Fruit,Colour\nApple,Red\n", 1),
        ("a.csv", "nut,A17\ntea,B2\n", 2),
        ("a.txt", "apples\nmilk, eggs\nrolls, 2\n", 3),
        ("a.txt", "milk, eggs, bread\n", 1),
    ],
)
def test_rows_are_counted_as_a_person_would(name, text, count):
    layout = spoken_layout([text], Path(name).suffix, f"Count the lines of {name}.", False)
    assert len(plan_parse(text, *layout)) == count


@pytest.mark.parametrize("text", ["Ann,London\nBo,Oslo\n", "Phone\nLaptop\n"])
def test_the_prose_may_say_that_there_is_no_header(text):
    layout = spoken_layout([text], ".csv", "Count the rows of a.csv, which has no header.", False)
    assert len(plan_parse(text, *layout)) == 2


def test_a_comma_in_each_number_makes_no_columns(plan):
    write("sales.txt", "1,200\n3,400\n")
    source = procedure("Answer with the sum of sales.txt.", "read_file")
    assert plan(source, "return sum(sales)").out == "4600\n"


@pytest.mark.parametrize("tools", [TOOLS, (*TOOLS, "append_file")])
@pytest.mark.parametrize(
    ("script", "old", "new"),
    [
        (f'append_file("low.csv", {LOW})', "left;item\n0;oil\n", "2;nut\n4;tea\n"),
        (f'for row in {LOW}:\n    append_file("low.csv", row)', "", "item,left\nnut,2\ntea,4\n"),
        (
            f'for row in {LOW}:\n    append_file("low.csv", [row["item"], row["left"]])',
            "net;0,5\noil;1,5\n",
            "nut;2\ntea;4\n",
        ),
    ],
)
def test_rows_that_are_added_follow_the_table(plan, tools, script, old, new):
    write("stock.csv", "item,left\nnut,2\nrice,9\ntea,4\n")
    if old:
        write("low.csv", old)
    source = procedure("Add each row of stock.csv with fewer than 5 left to low.csv.", *tools)
    assert plan(source, script).status == 0
    assert Path("low.csv").read_text() == old + new


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("item;left\nnut;2,5\nrice;9\n", "item;left\nnut;2,5\n"),
        ("item,left\nrice,9\n", "item,left\n"),
        ("May\nnote,left,note\na,2,b\nc,9,d\n", "May\nnote,left,note\na,2,b\n"),
    ],
)
def test_a_table_that_is_written_back_keeps_its_form(plan, before, after):
    write("stock.csv", before)
    prose = "Read stock.csv. Overwrite stock.csv with the rows that have fewer than 5 left."
    assert plan(procedure(prose, *TOOLS), f'write_file("stock.csv", {LOW})').status == 0
    assert Path("stock.csv").read_text() == after


@pytest.mark.parametrize(
    ("prose", "rows"), [("the sum of what is left", "stock"), ("its total row", "stock[-1:]")]
)
def test_a_row_of_totals_is_data_only_where_the_prose_speaks_of_it(plan, prose, rows):
    write("stock.csv", "item,left\nnut,1\ntea,2\nTotal,3\n")
    source = procedure(f"Go through stock.csv. Answer with {prose}.", *TOOLS)
    assert plan(source, f'return sum(row["left"] for row in {rows})').out == "3\n"


def test_a_row_of_totals_is_not_lost_in_a_rewrite(plan):
    text = "item,left\n" + "nut,2\n" * 5 + "Total,10\n"
    write("stock.csv", text)
    prose = "Read stock.csv. Overwrite stock.csv with the rows that have fewer than 5 left."
    result = plan(procedure(prose, *TOOLS), [f'write_file("stock.csv", {LOW})'] * 5)
    assert "would lose its row of totals" in result.err
    assert Path("stock.csv").read_text() == text


def test_a_tsv_file_gets_tabs(plan):
    write("stock.csv", 'item,left\n"nut, small",2\n')
    prose = "Write the rows of stock.csv that have fewer than 5 left to low.tsv."
    assert plan(procedure(prose, *TOOLS), f'write_file("low.tsv", {LOW})').status == 0
    assert Path("low.tsv").read_text() == "item\tleft\nnut, small\t2\n"


def test_settings_that_are_written_back_keep_their_comments(plan):
    write("conf.txt", "# limits\nruns = 3\n\nname = x\n")
    prose = "Read conf.txt, and count one more of its runs. Save conf.txt."
    script = 'conf["runs"] += 1\nwrite_file("conf.txt", conf)'
    assert plan(procedure(prose, *TOOLS), script).status == 0
    assert Path("conf.txt").read_text() == "# limits\nruns = 4\n\nname = x\n"
