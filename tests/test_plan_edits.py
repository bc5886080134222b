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
