"""A run uses NAME.flows.py for as long as it matches the prose."""

import ast
import shutil
from pathlib import Path

import pytest
from compiling import COUNT, COUNTS, compile_with
from conftest import ROOT, code, mentals, write
from hypothesis import given
from hypothesis import strategies as st
from programs import needs
from scripted import bash, done

import mentals as package
from mentals.compiler.file_text import HEADER, entries_in, function_text, is_edited, with_entries

FLOWS = Path("a.flows.py")


@pytest.fixture
def compiled(stage):
    assert compile_with(stage, COUNT, COUNTS).status == 0
    write("b.txt", "x\ny")


def edit(old, new):
    FLOWS.write_text(FLOWS.read_text().replace(old, new))


def test_changed_words_are_interpreted_with_a_notice(compiled, stage):
    write("a.gen", "Help.\n/// A comment.\n" + COUNT.replace("\n", " \r\n"))
    assert mentals("compile", "a.gen", "--check").status == 0
    stage(COUNT.replace("lines", "words"), done("by the model"))
    result = mentals("a.gen", "b.txt")
    assert result.out == "by the model\n"
    assert "`root` or a callee has changed, so it is interpreted" in result.err
    assert mentals("compile", "a.gen", "--check").status == 1


def test_a_changed_callee_makes_its_caller_stale(stage):
    source = "# root\n## use: job\nAnswer with twice what job gives.\n"
    compile_with(stage, source + code("job", "echo 2"), "return 2 * int(job())")
    assert mentals("a.gen").out == "4\n"
    write("a.gen", source + code("job", "echo two"))
    assert "`root`" in mentals("compile", "a.gen", "--check").err


def test_check_fails_without_the_file():
    result = mentals("compile", write("a.gen", COUNT), "--check")
    assert result.status == 1
    assert "needs no --check" in result.err


def test_interpret_ignores_even_a_broken_file(compiled, stage):
    edit("return", "return (")
    assert "a.flows.py:" in mentals("a.gen", "b.txt").err
    stage(COUNT, *[done("by the model")] * 4)
    assert mentals("a.gen", "b.txt", "--interpret").out == "by the model\n"
    assert mentals("a.gen", "--attach", "b.txt").out == "by the model\n"
    assert package.load("a.gen", interpret=True).run_sync("b.txt").output == "by the model"
    write("t.csv", "input,n\nb.txt,by the model\n")
    assert "1/1" in mentals("eval", "a.gen", "t.csv", "--expect", "n", "--interpret").out


def test_a_flow_can_call_nothing_that_its_prose_could_not(compiled):
    edit("    return", "    write_file('made', '')\n    return")
    result = mentals("a.gen", "b.txt")
    assert result.status == 2
    assert "`write_file` is not defined" in result.err


def test_an_error_names_its_line_in_the_flows(compiled):
    line = len(FLOWS.read_text().splitlines())
    result = mentals("a.gen", "absent.txt")
    assert result.status == 1
    assert f"in root (a.flows.py:{line})" in result.err


def test_a_person_may_add_imports_constants_and_helpers(compiled):
    edit("len(read_file", "scaled(read_file")
    shared = "import math\nN: int = 10\ndef scaled(lines):\n    return math.floor(N * len(lines))\n"
    FLOWS.write_bytes(f"{FLOWS.read_text()}\n{shared}".replace("\n", "\r\n").encode("utf-16"))
    assert mentals("a.gen", "b.txt").out == "20\n"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format 1", "format 2", "upgrade mentals"),
        ("# mentals flows", "# flows", "is missing"),
        ("def root():", "def root(input):", "malformed"),
        ("# ruff: noqa", "read_file('x')", "would never run"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_an_error(compiled, old, new, words):
    edit(old, new)
    result = mentals("a.gen", "b.txt")
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize(
    ("old", "new"),
    [("@made", "# Mine.\n@made"), ("root():", "root():\n    # Mine."), ("())", "())  # Mine.")],
)
def test_a_persons_comment_is_an_edit_that_is_kept(compiled, stage, old, new):
    edit(old, new)
    assert "kept as a comment" in compile_with(stage, f"{COUNT}Be exact.", COUNTS).err
    assert "# Mine." in FLOWS.read_text()


def test_the_journal_holds_the_flow(stage):
    source = "# root\n## use: user_input\nAsk for a number, and double it."
    compile_with(stage, source, 'return 2 * int(user_input("Number?"))')
    assert mentals("a.gen", "--record", "j.jsonl").status == 75
    FLOWS.unlink()
    assert mentals("resume", "j.jsonl", "--answer", "4").out == "8\n"
    assert "root (compiled)" in mentals("show", "j.jsonl").out


def test_an_imported_agent_and_a_link_bring_their_flows(compiled):
    write(
        "bin/use.gen", "# root\n## run: flow\n## use: ../a.gen\n```python\nreturn a('b.txt')\n```"
    )
    assert mentals("bin/use.gen").out == "2\n"
    Path("bin/count").symlink_to("../a.gen")
    assert mentals("bin/count", "b.txt").out == "2\n"


def test_a_recording_of_the_prose_is_stale_for_a_flow_that_asks(stage):
    source = "# root\n## use: send_message\nSend a joke."
    stage(source, done("ok"))
    write("a.test.toml", "[a]\n")
    assert mentals("test", "--update").status == 0
    stage(source, '```python\nsend_message(ask("Tell a joke."))\n```', "A joke.")
    assert mentals("compile", "a.gen").status == 0
    assert "+## run: compiled" in mentals("test").out
    assert mentals("test", "--interpret").status == 0


@needs("bwrap")
@pytest.mark.parametrize("exists", [True, False])
def test_a_sandboxed_agent_can_neither_change_nor_make_its_flows(stage, exists):
    if exists:
        write(FLOWS, HEADER)
    plant = bash("rm -rf a.flows.py; echo planted > a.flows.py")
    stage("# root\n## use: execute_bash_command\nGo.", plant, done())
    assert mentals("a.gen", "--sandbox").status == 0
    assert FLOWS.read_text() == HEADER if exists else not FLOWS.exists()


def test_the_stored_sample_is_current():
    for name in ("flows-1.gen", "flows-1.flows.py"):
        shutil.copy(ROOT / "tests/samples" / name, name)
    assert mentals("compile", "flows-1.gen", "--check").status == 0
    assert mentals("flows-1.gen", "--times", "3").out == "[3, 6]\n"


TEXT = st.text(st.sampled_from([*"a é\n\t\r\f#\\'\0", "\u2028"]))


@given(prose=TEXT, lines=st.lists(st.sampled_from(["", " ", "    a", "\tb", "# c"])))
def test_code_comes_back_from_the_file_as_it_was(prose, lines):
    text = '# a\nif input:\n    x = """' + "\n".join(lines) + '"""\nreturn x  # b'
    stored = with_entries(HEADER, {"a": function_text("a", "0", prose, text)})
    entry = entries_in(stored)["a"]
    assert ast.dump(ast.parse("\n".join(each.text for each in entry.code))) == ast.dump(
        ast.parse(text)
    )
    assert not is_edited(entry)
    assert with_entries(stored, {"a": None}) == HEADER
