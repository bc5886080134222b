"""Text comes back as it was written, and a change of a file leaves its other bytes alone."""

import asyncio
import codecs
from pathlib import Path

import pytest
from conftest import agent_using, exported, memory, write, write_rows
from families import file_tools
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from scripted import call, done

from mentals.base import documents
from mentals.base.attachments import attach
from mentals.base.documents import LEGACY_REMARK
from mentals.tools.builtin.editing import Editing
from mentals.tools.builtin.file_search import FileSearch
from mentals.tools.builtin.files import Files

TOOLS = agent_using("read_file", "write_file", "append_file", "edit_file", "search_files")
WARNING = "f is not UTF-8, and is read as Windows-1252"
CYRILLIC = "Привет, мир\n".encode("cp1251")
DAMAGED = "ok ✓\nplain\n".encode() + b"bad \xff\n"
FORMS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "cp1252"),
]
ENDS = ["\n", "\r\n", "\r"]
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def lines_in(encoding):
    characters = st.characters(codec=encoding, exclude_characters="\0\r\n\ufeff")
    return st.text(characters, min_size=1, max_size=20)


LINES = st.lists(lines_in("utf-8"), min_size=1, max_size=8)


@st.composite
def saved_files(draw):
    """Draw a byte order mark, an encoding, and lines that each have their own line end."""
    mark, encoding = draw(st.sampled_from(FORMS))
    ends = st.sampled_from(draw(st.lists(st.sampled_from(ENDS), min_size=1, max_size=3)))
    lines = draw(st.lists(st.builds(str.__add__, lines_in(encoding), ends), max_size=8))
    return mark, encoding, [f"é {draw(ends)}", *lines]


def files(room=30_000):
    return file_tools(Files, room)


@in_one_folder
@given(LINES)
def test_any_utf8_comes_back_from_reading_searching_and_attaching(lines):
    text = "start\n" + "\n".join(lines)
    write("f", text)
    assert asyncio.run(files().read_file("f")).text == text
    assert attach(Path("f"), str).data == text
    hits = asyncio.run(file_tools(FileSearch).search_files("^", "f")).text
    assert hits == "\n".join(f"f:{at}:{line}" for at, line in enumerate(text.split("\n"), 1))


@settings(in_one_folder, max_examples=3)
@given(st.lists(lines_in("utf-8"), min_size=60, max_size=60))
def test_any_utf8_comes_back_from_the_memory(lines):
    texts = [f"<{line}>" for line in lines]
    for number, text in enumerate(texts):
        write(f"notes/{number}.txt", text)
    memory("add", "c", "notes")
    assert sorted(entry["item"]["text"] for entry in exported()[1]) == sorted(texts)


@in_one_folder
@given(saved_files())
def test_a_read_and_a_write_leave_every_byte(saved):
    mark, encoding, lines = saved
    path = write("f", data := mark + "".join(lines).encode(encoding))
    text = asyncio.run(files().read_file("f")).text.removesuffix(LEGACY_REMARK)
    asyncio.run(files().write_file("f", text))
    assert path.read_bytes() == data


@in_one_folder
@given(saved_files(), st.integers(1, 9), st.sampled_from(["edit", "long edit", "write"]))
def test_changing_one_line_leaves_every_other_byte(saved, at, way):
    mark, encoding, lines = saved
    lines.insert(at, "<old line>" + lines[0][2:])
    text = "".join(lines)
    assume(text.count("<old line>") == 1)
    path = write("f", mark + text.encode(encoding))
    seen = documents.unix_line_ends(text)
    old = "<old line>" if way == "edit" else seen
    new = old.replace("<old line>", "<new line>")
    if way == "write":
        asyncio.run(files().write_file("f", new))
    else:
        asyncio.run(file_tools(Editing).edit_file("f", old, new))
    assert path.read_bytes() == mark + text.replace("<old line>", "<new line>").encode(encoding)


@in_one_folder
@given(st.lists(st.text("ab✓", max_size=9), min_size=1), st.booleans(), st.integers(9, 30))
def test_reading_on_from_each_named_line_gives_the_whole_file(lines, ends_in_lf, room):
    write("f", text := "\n".join(lines) + ("\n" if ends_in_lf else "a")[: 10 - len(lines[-1])])
    assume(len(text.rpartition("\n")[2]) <= room)
    whole, offset = "", 1
    while not (outcome := asyncio.run(files(room).read_file("f", offset))).excerpt.is_last:
        part, _, remark = outcome.text.partition("[")
        whole, offset = whole + part, int(remark.split("offset ")[1].split()[0])
    assert whole + outcome.text == text


@pytest.mark.parametrize("text", ["ok ✓", "v1→v2"])
def test_short_utf8_is_read_and_edited_as_utf8(run, endpoint, text):
    path = write("f", f"{text}\nplain\n")
    edit = call("edit_file", file_path="f", old="plain", new="café")
    result = run(TOOLS, call("read_file", file_path="f"), edit, done(), args=["--json"])
    assert f"{text}\nplain" in endpoint.text()
    assert path.read_bytes() == f"{text}\ncafé\n".encode()
    assert result.json["warnings"] == []


@pytest.mark.parametrize("data", [CYRILLIC + b"plain\n", DAMAGED, b"plain \x81\n"])
@pytest.mark.parametrize(
    "reply",
    [
        call("read_file", file_path="f"),
        call("search_files", pattern="мир"),
        call("edit_file", file_path="f", old="plain", new="x"),
        call("edit_file", file_path="f", old="мир", new="x"),
        call("append_file", file_path="f", content="x"),
        call("write_file", file_path="f", content="x"),
    ],
)
def test_whatever_reads_windows_1252_tells_the_model_and_the_user(run_here, endpoint, data, reply):
    write("f", data)
    result = run_here(TOOLS, reply, done())
    assert LEGACY_REMARK in endpoint.told()
    assert result.warnings == [WARNING]


def test_a_streamed_file_is_decoded_like_a_small_one(use, monkeypatch):
    monkeypatch.setattr(documents, "WHOLE_FILE_BYTES", 10)
    data = b"plain line\n" * 5 + "café\n".encode("cp1252")
    path = write("f", data)
    assert use("read_file", file_path="f", offset=6) == f"café\n{LEGACY_REMARK}"
    use("append_file", file_path="f", content="thé\n")
    assert path.read_bytes() == data + "thé\n".encode("cp1252")


@pytest.mark.parametrize(("data", "text"), [(b"caf\xe9\nplain\n", "日本"), (DAMAGED, "café")])
@pytest.mark.parametrize("tool", ["edit_file", "append_file", "write_file"])
def test_a_file_never_gets_a_second_encoding(use, data, text, tool):
    path = write("f", data)
    arguments = {"old": "plain", "new": text} if tool == "edit_file" else {"content": text}
    assert "cannot hold" in use(tool, file_path="f", **arguments)
    assert path.read_bytes() == data


def test_an_edit_of_a_damaged_file_may_repeat_what_it_saw(use):
    path = write("f", DAMAGED)
    use("edit_file", file_path="f", old="ok âœ“", new="fine âœ“")
    assert path.read_bytes() == DAMAGED.replace(b"ok", b"fine")


def test_an_edit_of_damaged_utf16_is_refused(use):
    path = write("f", data := "one\ntwo\n".encode("utf-16") + b"x")
    assert "is damaged" in use("edit_file", file_path="f", old="one", new="1")
    assert path.read_bytes() == data


def test_overwriting_keeps_the_mark_and_the_line_ends(run):
    path = write("f", "one\r\ntwo\r\n".encode("utf-8-sig"))
    overwrite = call("write_file", file_path="f", content="one\r\n2 é\nthree\n")
    run(TOOLS, call("read_file", file_path="f"), overwrite, done())
    assert path.read_bytes() == "one\r\n2 é\r\nthree\r\n".encode("utf-8-sig")


def test_unchanged_lines_keep_their_ends_between_changes(use):
    path = write("f", "a\r\n\nb\n\r\nc\r\nd\r\n")
    use("write_file", file_path="f", content="new\n\na\n\nb\n\nd\nlast\n")
    assert path.read_bytes() == b"new\r\n\r\na\r\n\nb\n\r\nd\r\nlast\r\n"


@pytest.mark.parametrize("data", [CYRILLIC, DAMAGED])
def test_adding_to_the_memory_warns_of_windows_1252_even_when_quiet(data):
    write("f", data)
    assert WARNING in memory("add", "c", "f", "-q").err
    assert WARNING in memory("add", "c", "f", "-q").err


def test_quiet_adding_counts_the_files_that_it_skips():
    write("notes/report.zip", b"PK\0")
    write("notes/~$report.docx", b"\3Ann\0")
    assert "skipped 2 files" in memory("add", "c", "notes", "-q").err


def store_as_first_release(path, rating, garble=lambda text: text, forget=()):
    """Fill `c` as that release did: with a bare digest, and the text as it had decoded it."""
    memory("add", "draft", path)
    if forget:
        memory("forget", "draft", *forget)
    header, entries = exported("draft")
    for file in header["files"]:
        file["digest"] = file["digest"].rpartition(":")[2]
    for entry in entries:
        entry["item"]["text"] = garble(entry["item"]["text"])
        entry["rating"] = rating
    memory("import", "c", write_rows("old.export", header, *entries))


def as_windows_1252(text):
    return text.encode().decode("cp1252")


def test_garbled_text_is_repaired_when_its_unchanged_file_is_added_again():
    store_as_first_release(write("a.md", "# A\nok ✓\n# B\nplain"), 2, as_windows_1252)
    assert "1 file updated" in memory("add", "c", "a.md").err
    ratings = {entry["item"]["text"]: entry.get("rating") for entry in exported()[1]}
    assert ratings == {"# A\nok ✓": None, "# B\nplain": 2}
    assert "1 file unchanged" in memory("add", "c", "a.md").err


@pytest.mark.parametrize("garble", [str, as_windows_1252])
def test_rows_of_an_unchanged_file_keep_their_ratings_and_stay_forgotten(garble):
    rows = write("a.jsonl", '{"id": 1, "text": "private"}\n{"id": 2, "text": "ok ✓"}\n')
    store_as_first_release(rows, 2, garble, forget=["--id", 1])
    memory("add", "c", rows)
    (entry,) = exported()[1]
    assert entry["item"]["text"] == "ok ✓"
    assert entry["rating"] == 2


def test_a_file_that_was_decoded_correctly_is_not_embedded_again(vectors):
    store_as_first_release(write("a.txt", "Grüße"), 1)
    entries = exported()[1]
    assert "1 file unchanged" in memory("add", "c", "a.txt").err
    assert exported()[1] == entries
