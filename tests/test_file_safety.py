"""The file tools lose nothing, and reach nothing that belongs to another run."""

import asyncio
import errno
import os
import struct
from pathlib import Path

import pytest
from conftest import agent_using, memory, mentals, write
from families import file_tools
from media import pdf
from scripted import call, done

from mentals.base.folders import prompts_folder, state_folder
from mentals.tools.builtin.files import Files
from mentals.tools.filesystem import writing

TOOLS = agent_using(
    "read_file", "write_file", "edit_file", "list_files", "search_files", "user_input"
)
LONG = "".join(f"line {number:04} of the diff\n" for number in range(1, 3001))
LINES_THAT_FIT = 30_000 // len("line 0001 of the diff\n")
READ = call("read_file", file_path="f")
OVERWRITE = call("write_file", file_path="f", content="repaired\n")
CHANGES = [
    ("write_file", {"content": "new text\n"}),
    ("edit_file", {"old": "old", "new": "new text"}),
]


def test_a_long_file_gives_its_first_lines_and_the_run_says_so(run, endpoint):
    write("f", LONG)
    result = run(TOOLS, READ, done(), args=["--json"])
    shown = "".join(LONG.splitlines(keepends=True)[:LINES_THAT_FIT])
    remark = f"[cut short after line {LINES_THAT_FIT}: pass offset {LINES_THAT_FIT + 1} to read on]"
    assert endpoint.told().endswith(f"\n{shown}{remark}")
    assert result.json["warnings"] == ["the model read only part of f, and left the rest unread"]


def test_a_file_that_was_read_to_its_end_may_be_overwritten(run):
    path = write("f", LONG)
    reads = [
        call("read_file", file_path="f", offset=1 + LINES_THAT_FIT * part) for part in range(3)
    ]
    result = run(TOOLS, *reads, OVERWRITE, done(), args=["--json"])
    assert path.read_text() == "repaired\n"
    assert result.json["warnings"] == []


def test_a_line_over_the_limit_is_cut_and_says_so(run_here, endpoint):
    write("f", "a" * 300_000 + "z\nnext\n")
    result = run_here(TOOLS, READ, done(), tool_output=100)
    assert "a\n[... 299,901 characters cut ...]\na" in endpoint.told()
    assert endpoint.told().endswith("column 1]\n[cut short after line 1: pass offset 2 to read on]")
    assert "was too long" in result.warnings[0]


def test_a_long_pdf_is_read_by_lines_too(use):
    write("f", pdf("first page", "second page"))
    told = use("read_file", {"tool_output": 25}, file_path="f")
    assert told == "[page 1]\nfirst page\n\n[cut short after line 3: pass offset 4 to read on]"


def test_every_reader_warns_of_a_page_without_text(run):
    write("f", pdf("first page", ""))
    warning = "has 1 page without text"
    assert warning in run(TOOLS, READ, done()).err
    assert warning in run(TOOLS, done(), args=["--attach", "f"]).err
    assert warning in memory("add", "c", "f", "-q").err


@pytest.mark.parametrize("tool", ["list_files", "search_files"])
def test_a_listing_that_stops_at_the_limit_warns(run_here, tool):
    for number in range(20):
        write(f"f{number}", "*\n")
    result = run_here(TOOLS, call(tool, pattern="*"), done(), tool_output=30)
    assert "was too long" in result.warnings[0]


def test_a_search_names_what_it_cannot_read(run_here, endpoint):
    os.symlink(write(state_folder() / "private", "needle"), "link")
    result = run_here(TOOLS, call("search_files", pattern="needle"), done())
    assert endpoint.told().endswith("matches]\n[not searched, since they cannot be read] link")
    assert result.warnings == ["a search left out what it cannot read: link"]


def test_searching_a_named_binary_file_fails(use):
    write("f", b"needle\0")
    assert use("search_files", pattern="needle", path="f").startswith("Failed: f is a binary")


@pytest.mark.parametrize("name", ["f", "./sub/../f", "soft", "hard", "{}/f"])
def test_a_partly_read_file_is_not_overwritten(run, endpoint, folder, name):
    path = write("f", LONG)
    os.mkdir("sub")
    os.symlink("f", "soft")
    os.link("f", "hard")
    run(TOOLS, READ, call("write_file", file_path=name.format(folder), content="x"), done())
    assert "Use edit_file" in endpoint.told()
    assert path.read_text() == LONG


def test_a_file_read_from_an_offset_is_not_overwritten(run):
    path = write("f", "1\n2\n3\n")
    run(TOOLS, call("read_file", file_path="f", offset=2), OVERWRITE, done())
    assert path.read_text() == "1\n2\n3\n"


def test_a_partial_read_is_remembered_after_a_resume(run, endpoint):
    path = write("f", LONG)
    assert run(TOOLS, READ, call("user_input", prompt="Go on?"), OVERWRITE, done()).status == 75
    assert mentals("resume", "last", "--answer", "yes").status == 0
    assert "Use edit_file" in endpoint.told()
    assert path.read_text() == LONG


@pytest.mark.parametrize(
    "remark",
    [
        "[... 1,817 characters cut ...]",
        "[cut short after line 7: pass offset 8 to read on]",
        "[the file goes on after line 3]",
        "[not UTF-8: read as Windows-1252]",
    ],
)
@pytest.mark.parametrize("tool", ["write_file", "append_file", "edit_file"])
def test_a_remark_goes_only_into_a_file_that_has_it(use, tool, remark):
    text = f"a\n{remark}\nb\n"
    arguments = {"old": "old", "new": text} if tool == "edit_file" else {"content": text}
    path = write("f", "old\n")
    assert "is a tool's remark" in use(tool, file_path="f", **arguments)
    assert path.read_text() == "old\n"
    write("f", f"old\n{remark}\n")
    assert not use(tool, file_path="f", **arguments).startswith("Failed")


@pytest.mark.parametrize("content", ["my notes\n", '{"text": "a row"}\n', b"\0\1", "\n\nnotes"])
def test_an_export_does_not_overwrite_another_kind_of_file(content):
    memory("add", "c", write("a.txt", "text"))
    data = write("notes.txt", content).read_bytes()
    result = mentals("memory", "export", "c", "notes.txt")
    assert result.status == 2
    assert "notes.txt is not an export" in result.err
    assert Path("notes.txt").read_bytes() == data


def test_an_export_overwrites_an_empty_file_or_an_export():
    memory("add", "c", write("a.txt", "first"))
    memory("export", "c", write("out", ""))
    memory("add", "c", write("b.txt", "second"))
    memory("export", "c", "out")
    assert "second" in Path("out").read_text()


def test_an_image_does_not_overwrite_a_text(use):
    write("notes.txt", "my notes")
    settings = {"model": "scripted"}
    assert "is no image" in use("generate_image", settings, prompt="cat", file_path="notes.txt")


def an_acl(user):
    """Return an ACL that lets the user read, as Linux stores it."""
    anyone = 0xFFFFFFFF
    entries = [(1, 7, anyone), (2, 4, user), (4, 5, anyone), (16, 5, anyone), (32, 0, anyone)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def attributes_of(path):
    return {name: os.getxattr(path, name) for name in os.listxattr(path)}


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except (OSError, AttributeError):
        pytest.skip("this needs a temporary folder with extended attributes and ACLs")


@pytest.mark.parametrize("has_hard_link", [False, True])
@pytest.mark.parametrize(("tool", "arguments"), CHANGES)
def test_a_change_keeps_the_owner_the_mode_and_the_links(use, tool, arguments, has_hard_link):
    path = write("f", "old\n")
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    path.chmod(0o4750)
    (os.link if has_hard_link else os.symlink)("f", "link")
    use(tool, file_path="link", **arguments)
    assert path.read_text() == "new text\n"
    assert path.samefile("link")
    assert (path.stat().st_uid, path.stat().st_gid) == owner
    assert path.stat().st_mode & 0o7777 == 0o4750


@pytest.mark.parametrize(("tool", "arguments"), CHANGES)
def test_a_change_keeps_the_attributes_and_inherits_none(use, tool, arguments):
    marked, plain = write("d/marked", "old\n"), write("d/plain", "old\n")
    set_attribute(marked, "user.origin", b"scanner")
    set_attribute(marked, "system.posix_acl_access", an_acl(0))
    set_attribute("d", "system.posix_acl_default", an_acl(0))
    for path in (marked, plain):
        before = attributes_of(path)
        use(tool, file_path=str(path), **arguments)
        assert path.read_text() == "new text\n"
        assert attributes_of(path) == before


def test_a_reader_never_sees_half_of_a_replacement(use):
    with write("f", "old\n").open() as reader:
        use("write_file", file_path="f", content="new text\n")
        assert reader.read() == "old\n"


@pytest.mark.parametrize("content", ["x", "x" * 100])
@pytest.mark.parametrize("writes_that_work", [0, 1])
def test_a_write_in_place_that_fails_loses_nothing(monkeypatch, content, writes_that_work):
    path = write("f", "precious\n")
    os.link("f", "hard")
    outcomes = iter([True] * writes_that_work + [False])

    def sync(file):
        if not next(outcomes, True):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(writing.os, "fsync", sync)
    with pytest.raises(OSError, match="No space"):
        asyncio.run(file_tools(Files, 100).write_file("f", content))
    assert path.read_text() == "precious\n"


@pytest.mark.parametrize("private", [state_folder, prompts_folder])
def test_the_file_tools_do_not_reach_what_mentals_stores(use, private):
    path = write(private() / "kept", "a secret word")
    os.symlink(private(), "link")
    for name in (str(path), os.path.relpath(path), "link/kept"):
        assert "mentals' own files" in use("read_file", file_path=name)
        assert "mentals' own files" in use("write_file", file_path=name, content="x")
        assert "mentals' own files" in use("search_files", pattern="secret", path=name)
    assert "kept" not in use("list_files", pattern="..")
    assert use("search_files", pattern="secret", path="..") == "[no line matches]"
    assert path.read_text() == "a secret word"


def test_a_state_folder_inside_the_working_folder_is_out_of_reach(use, monkeypatch, folder):
    monkeypatch.setenv("MENTALS_HOME", str(folder / "state"))
    write("state/kept", "word")
    write("statement", "word")
    assert use("search_files", pattern="word") == "statement:1:word"


@pytest.mark.parametrize("path", ["..", "../..", "../../..", "../../../..", "../../*/*/*"])
def test_a_served_task_reaches_its_own_files_and_no_other_tasks(serve, endpoint, path):
    server = serve(TOOLS, call("write_file", file_path="f", content="first task's"), done())
    server.step(server.task("one"))
    endpoint.script += [
        call("write_file", file_path="f", content="second task's"),
        call("search_files", pattern="task's", path=path),
        call("search_files", pattern="task's"),
        done(),
    ]
    server.step(server.task("two"))
    assert "first task's" not in endpoint.text()
    assert endpoint.told().endswith("f:1:second task's")
