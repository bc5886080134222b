"""A plan searches and edits files, and changes none that the prose spares."""

from pathlib import Path

import pytest
from conftest import write
from plans import procedure
from scripted import done

TOOLS = "read_file", "search_files", "edit_file"
PROSE = 'In each file of signs, change "$5 (net)" to "$6", except in old.txt. Answer "N files".'
SCRIPT = """
    files = [it for it in search_files("$5 (net)", "signs") if it["file_name"] != "old.txt"]
    for file in files:
        for line in file["lines"]:
            edit_file(file["path"], "$5 (net)", "$6")
    return f"{len(files)} files"
    """
SIGNS = {
    "signs/a.txt": b"Tea $5 (net)\r\nPie $5 (net)\r\n",
    "signs/b.txt": b"Jam $5 net\n",
    "signs/old.txt": b"Tea was $5 (net) then\n",
    "ledger.txt": b"Tea $5 (net)\n",
}


@pytest.fixture(autouse=True)
def signs(folder):
    for path, data in SIGNS.items():
        write(path, data)


def changed():
    now = {path: Path(path).read_bytes() for path in SIGNS}
    return {path: data for path, data in now.items() if data != SIGNS[path]}


@pytest.mark.parametrize(
    "sparing",
    [", except in old.txt", ", except in signs/old.txt", ". signs/old.txt stays as it is"],
)
def test_a_text_is_found_as_it_is_spelled_and_replaced_in_place(plan, sparing):
    prose = PROSE.replace(", except in old.txt", sparing)
    assert plan(procedure(prose, *TOOLS), SCRIPT).out == "1 files\n"
    assert changed() == {"signs/a.txt": b"Tea $6\r\nPie $6\r\n"}


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ('!= "old.txt"', '!= "x/old.txt"', "it edits signs/old.txt"),
        ('file["path"]', '"ledger.txt"', "it edits ledger.txt"),
        ('"$5 (net)", "$6"', '"5", "6"', "in 2 places"),
        ('edit_file(file["path"], "$5 (net)", "$6")', '"$6"', "it leaves out: In each file"),
    ],
)
def test_a_draft_that_edits_wrongly_changes_nothing(plan, right, wrong, fault):
    drafts = [SCRIPT.replace(right, wrong), *["1 +"] * 4]
    assert fault in plan(procedure(PROSE, *TOOLS), drafts, done(), args=["-d"]).err
    assert changed() == {}


def test_a_file_with_nothing_to_replace_keeps_its_text(plan):
    prose = 'Count the lines of ledger.txt. Replace "Gin" with "Rum" in signs/b.txt.'
    script = """
        if search_files("Gin", "signs/b.txt"):
            edit_file("signs/b.txt", "Gin", "Rum")
        return len(ledger)
        """
    assert plan(procedure(prose, *TOOLS, "write_file"), script).out == "1\n"
    assert changed() == {}


def test_a_search_by_a_pattern_goes_step_by_step(plan):
    source = procedure("Count the lines in each file of signs that fit the regex `a+`.", *TOOLS)
    assert plan(source, "", done()).out == "done\n"


def edit(plan, prose, script, files, *tools, is_dropped=False):
    for path, text in files.items():
        write(path, text)
    source = procedure(f"Go through the steps in order. {prose}", *TOOLS, "list_files", *tools)
    replies = ([script] * 5, done()) if is_dropped else (script,)
    result = plan(source, *replies, args=["-d"])
    return result, [Path(path).read_text() for path in files]


@pytest.mark.parametrize(
    ("row", "before", "after"),
    [
        ("a,b\nb,a\na,b", "1 a\n", "1 b\n"),
        ("buy milk,got milk", "buy milk powder\nbuy milk\n", "buy milk powder\ngot milk\n"),
        ("2.5,3", "tea 2.50, pie 12.5, jam 2.5.\n", "tea 2.50, pie 12.5, jam 3.\n"),
        ("", "kept\n", "kept\n"),
    ],
)
def test_each_row_of_a_table_makes_its_edit(plan, row, before, after):
    prose = "For each row of fixes.csv, replace old with new in b.txt. Save the result to b.txt."
    script = 'for row in fixes:\n    edit_file("b.txt", row["old"], row["new"])'
    files = {"fixes.csv": f"old,new\n{row or 'x,x'}\n", "b.txt": before}
    assert edit(plan, prose, script, files, "write_file")[1][1] == after


def test_a_line_is_added_to_a_file_that_was_edited(plan):
    prose = 'In log.txt, replace every "open" with "shut". Then write "Checked" to log.txt.'
    script = 'edit_file("log.txt", "open", "shut")\nappend_file("log.txt", "Checked")'
    _, texts = edit(plan, prose, script, {"log.txt": "a open\nb open\n"}, "write_file")
    assert texts == ["a shut\nb shut\nChecked\n"]


@pytest.mark.parametrize(
    "script",
    [
        'for file in docs:\n    edit_file(file["file_name"], "Acme", "Apex")',
        'old = "Acme"\nfor file in search_files(old, "docs"):\n    edit_file(file, old, "Apex")',
    ],
)
def test_a_folder_is_edited_in_any_case_without_its_hidden_files(plan, script):
    prose = 'In each file of docs, replace "Acme" with "Apex", ignoring case. Skip docs/data.txt.'
    names = "a.txt", "10:30:00.txt", ".a.txt", ".old/a.txt"
    files = {f"docs/{name}": "Acme or ACME.\n" for name in names} | {"docs/b.txt": "None.\n"}
    result, texts = edit(plan, prose, script, files)
    assert texts == [*["Apex or Apex.\n"] * 2, *["Acme or ACME.\n"] * 2, "None.\n"], result.err


def test_a_path_that_is_spelled_out_is_not_taken_for_a_file_of_a_folder(plan):
    prose = 'Count the files in docs. Replace "v1" with "v2" in index.txt.'
    script = 'edit_file("index.txt", "v1", "v2")\nreturn len(docs)'
    _, texts = edit(plan, prose, script, {"index.txt": "v1\n", "docs/index.txt": "v1\n"})
    assert texts == ["v2\n", "v1\n"]


@pytest.mark.parametrize(
    ("prose", "script", "fault"),
    [
        (
            'In each file of docs, replace "open" with "shut", but do not touch docs/old.',
            'for file in docs:\n    edit_file(file["path"], "open", "shut")',
            "it edits docs/old/a.txt",
        ),
        (
            'In each file of docs, replace "open" with "shut".',
            'for file in docs:\n    edit_file(file["file_name"], "open", "shut")',
            "a.txt may be docs/a.txt or docs/old/a.txt",
        ),
        (
            'In each line of docs/a.txt that starts with "Al", replace "open" with "shut".',
            'if "Al" in read_file("docs/a.txt"):\n    edit_file("docs/a.txt", "open", "shut")',
            "in 2 places",
        ),
    ],
)
def test_an_edit_that_would_reach_too_far_is_not_made(plan, prose, script, fault):
    files = dict.fromkeys(["docs/a.txt", "docs/old/a.txt"], "Al is open\nBo is open\n")
    result, texts = edit(plan, prose, script, files, is_dropped=True)
    assert fault in result.err
    assert texts == list(files.values())
