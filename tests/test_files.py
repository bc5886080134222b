"""These tests cover the tools `read_file`, `write_file` and `append_file`."""

import os
import resource
from pathlib import Path

import pytest
from conftest import agent_using, write
from scripted import call, done

FILES = agent_using("read_file", "write_file", "append_file")


@pytest.fixture
def use(run_here, endpoint):
    """Call one tool, and return what the model is told."""

    def go(name, file_path, settings=None, **arguments):
        reply = call(name, file_path=str(file_path), **arguments)
        assert run_here(FILES, reply, done(), **settings or {}).status == "ok"
        return endpoint.told().removeprefix(f"Result of {name}:\n")

    return go


def test_compat_the_file_tools_by_their_names(run, endpoint, folder):
    result = run(
        FILES,
        call("write_file", file_path="new/deep/f.txt", content="one\r\ntwo é"),
        call("append_file", file_path="new/deep/f.txt", content="three\n"),
        call("read_file", file_path="new/deep/f.txt"),
        done(),
    )
    assert result.status == 0
    assert Path("new/deep/f.txt").read_bytes() == "one\r\ntwo é\r\nthree\r\n".encode()
    assert endpoint.told().endswith("one\ntwo é\nthree\n")
    assert sorted(path.name for path in folder.rglob("*")) == ["a.gen", "deep", "f.txt", "new"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"offset": 2, "limit": "2"}, "2\n3\n[the file goes on after line 3]"),
        ({"offset": 4, "limit": 1}, "4\n"),
        ({"offset": 0, "limit": ""}, "1\n2\n3\n4\n"),
        ({"offset": 9}, "[the file has no line 9]"),
        ({"offset": "top"}, "Failed: bad value for `offset`: Expected `int | null`, got `str`"),
    ],
)
def test_offset_and_limit_count_lines(use, arguments, told):
    assert use("read_file", write("f", "1\n2\n3\n4\n"), **arguments) == told


def test_a_large_file_is_cut_and_can_be_read_in_parts(use):
    write("f", "".join(f"line {number} é\n" for number in range(1, 700_001)))
    told = use("read_file", "f")
    assert told.startswith("line 1 é\n")
    assert told.endswith("line 2592 é\n[cut short after line 2592: pass offset 2593 to read on]")
    assert use("read_file", "f", offset=650_000, limit=1).startswith("line 650000 é\n[the file")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_keeps_its_encoding(use, encoding):
    mark = "\ufeff" if "16" in encoding else ""
    path = write("f", f"{mark}Café crème\r\nthé".encode(encoding))
    assert use("read_file", path).startswith("Café crème\nthé")
    use("append_file", path, content="5 €\n")
    assert path.read_bytes() == f"{mark}Café crème\r\nthé\r\n5 €\r\n".encode(encoding)


def test_what_an_encoding_cannot_hold_is_not_appended(use):
    path = write("f", "Café crème\n".encode("cp1252"))
    assert "cannot hold '总'" in use("append_file", path, content="总")
    assert path.read_bytes() == "Café crème\n".encode("cp1252")


def test_writing_keeps_the_mode_and_follows_a_link(use):
    write("real", "old").chmod(0o750)
    Path("link").symlink_to("real")
    use("write_file", "link", content="new")
    assert Path("link").is_symlink()
    assert Path("real").read_text() == "new"
    assert Path("real").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("tool", ["read_file", "write_file", "append_file"])
def test_only_regular_files_are_touched(use, tool):
    os.mkfifo("pipe")
    Path("loop").symlink_to("loop")
    for path, words in [("pipe", "pipe"), (".", "a folder"), ("loop", "links"), ("a\0", "null")]:
        told = use(tool, path, **({} if tool == "read_file" else {"content": "x"}))
        assert told.startswith("Failed: ")
        assert words in told


def test_reading_says_what_is_wrong(use):
    assert "No such file" in use("read_file", "missing")
    assert "binary file of 6 bytes" in use("read_file", write("f", b"\x89PNG\0\0"))
    assert use("read_file", write("f", "")) == "[the file is empty]"


def test_a_write_that_runs_out_of_room_leaves_the_file_as_it_was(run, endpoint, folder):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    write("f", "precious\n")
    replies = [
        call(tool, file_path="f", content="x" * 2000) for tool in ("write_file", "append_file")
    ]
    no_bytecode = {"PYTHONDONTWRITEBYTECODE": "1"}
    options = {"args": ["--no-record"], "preexec_fn": small_disk, "env": no_bytecode}
    assert run(FILES, *replies, done(), **options).status == 0
    assert endpoint.text().count("Failed: File too large") == 2
    assert Path("f").read_text() == "precious\n"
    assert sorted(os.listdir(folder)) == ["a.gen", "f"]


def test_a_charset_that_the_text_names_is_not_believed(use):
    text = '<meta charset="windows-1252">\nCafé\n'
    assert use("read_file", write("f", text)) == text
