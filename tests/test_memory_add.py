"""These tests cover `mentals memory add`, `list` and `forget`."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest
from conftest import exported, finish, found, memory, mentals, start, write, write_rows
from hypothesis import given
from hypothesis import strategies as st
from media import pdf

from mentals.memory.jsonl import parse_json_lines
from mentals.memory.passages import split_markdown, split_text


def texts(collection="c"):
    return sorted(entry["item"]["text"] for entry in exported(collection)[1])


def test_each_kind_of_file_is_found_with_its_source(store, folder):
    write("d/a.txt", "The boiler is serviced in May.")
    write(
        "d/sub/b.MD",
        "# Trips\n## Lisbon\nWe took the tram.\n```\n# no heading\n```\n## Oslo\nSnow.",
    )
    write("d/c.pdf", pdf("Cover", "The warranty lasts nine years"))
    row = {
        "id": 7,
        "text": "Bring the kayak",
        "source": "chat",
        "author": "Ann",
        "time": "2021-03-04",
    }
    write_rows("d/e.jsonl", row, {"id": "07", "question": "Gate code?", "answer": 4412})
    write("d/photo.png", b"\x89PNG\0")
    write("d/.env", "hidden")
    result = memory("add", "c", "d")
    assert result.out == ""
    assert "4 files added, 1 file skipped" in result.err

    queries = "boiler\nlisbon\n\nwarranty\nkayak\ngate code\nhidden\n"
    lines = memory("search", "c", "-", "-k", 1, piped=queries).out.splitlines()
    (boiler,), (lisbon,), blank, (warranty,), (kayak,), (gate,), hidden = map(json.loads, lines)
    assert boiler["source"] == str(folder / "d/a.txt")
    assert blank == []
    assert hidden == []
    assert lisbon["title"] == "b > Trips > Lisbon"
    assert "Snow" not in lisbon["text"]
    assert warranty["page"] == 2
    assert warranty["text"] == "The warranty lasts nine years"
    assert kayak.items() >= row.items()
    assert gate["id"] == "07"
    assert gate["text"] == "Q: Gate code?\nA: 4412"


def test_a_changed_file_is_replaced_and_an_unchanged_one_costs_nothing(store, vectors):
    write_rows("a.jsonl", "red apples", "green pears")
    memory("add", "c", "a.jsonl")
    os.symlink("a.jsonl", "link.jsonl")
    assert "1 file unchanged" in memory("add", "c", "link.jsonl", "./a.jsonl").err
    write_rows("a.jsonl", "blue plums", "green pears")
    memory("add", "c", "a.jsonl")
    assert vectors.embedded == ["red apples", "green pears", "blue plums"]
    assert [(e["number"], e["item"]["text"]) for e in exported()[1]] == [
        (2, "green pears"),
        (3, "blue plums"),
    ]
    assert "red apples" not in found("red apples")


def test_a_folder_forgets_the_files_that_have_left_it_and_no_others(store):
    for name in ("d/kept", "d/sub/gone", "d/broken", "d2/other"):
        write(f"{name}.txt", name)
    memory("add", "c", "d", "d2")
    for name in ("d/sub/gone", "d2/other"):
        os.remove(f"{name}.txt")
    write("d/broken.txt", b"\0\1\2\xff\0")
    assert mentals("memory", "add", "c", "d").status == 2
    assert texts() == ["d/broken", "d/kept", "d2/other"]


def test_a_file_outlasts_a_link_to_it_but_not_a_folder_in_its_place():
    write("real/x.txt", "kept")
    write("links/y.txt", "replaced")
    os.symlink("../real/x.txt", "links/x.txt")
    for folder in ("links", "real", "links"):
        memory("add", "c", folder)
    for name in ("links/x.txt", "links/y.txt"):
        os.remove(name)
    os.mkdir("links/y.txt")
    memory("add", "c", "links")
    assert texts() == ["kept"]


def test_headings_and_fences():
    text = "# Learning C#\n````\n```\n# code\n````\n## Next ##\nMore."
    assert [item.title for item in split_markdown(text, "f")] == [
        "f > Learning C#",
        "f > Learning C# > Next",
    ]


def test_an_id_counts_within_its_file(store):
    write_rows("a.jsonl", {"id": 1, "text": "tea in the morning"})
    write_rows("b.jsonl", {"id": 1, "text": "tea at night"})
    memory("add", "c", "a.jsonl", "b.jsonl")
    assert found("tea", "id") == [1, 1]
    assert "2 memories" in mentals("memory", "forget", "c", "--id", "1").err
    memory("forget", "c", "a.jsonl", "--id", "1")
    assert found("tea") == ["tea at night"]


def test_list_and_forget(store, folder):
    write("d/a.txt", "alpha")
    write_rows("b.jsonl", {"text": "beta", "source": "mail"}, "gamma", "delta")
    memory("add", "c", "d", "b.jsonl")
    assert memory("list").out == "c\t4\t0\t2\tnone\n"
    assert memory("list", "c", "--json").json[0] == {"path": str(folder / "b.jsonl"), "items": 3}
    for args in ([], ["nowhere"], ["--number", "99"], ["d", "--all"], [""]):
        assert mentals("memory", "forget", "c", *args).status == 2
    memory("forget", "c", "d", "mail", "--number", 3)
    assert texts() == ["delta"]
    assert "1 file added" in memory("add", "c", "d").err
    memory("forget", "c", "--all")
    assert memory("list", "--json").json == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.txt", None, "No such file"),
        ("x.txt", b"\0\1\xff\0\0", "not text"),
        ("x.pdf", b"%PDF-1.4 cut", "damaged"),
        ("x.pdf", pdf(""), "no text"),
        ("x.jsonl", '{"text": "a"}\n\n{"text": ', "line 3"),
        ("x.jsonl", '{"body": "a"}', "needs `text`"),
        ("x.jsonl", '{"text": "a", "id": [1]}', "`id` must be"),
        ("x.jsonl", '{"text": "a", "id": 1}\n{"text": "b", "id": 1}', "also that of line 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_and_the_rest_are_added(name, content, cause):
    if content:
        write(name, content)
    result = mentals("memory", "add", "c", name, write("good.txt", "good"))
    assert result.status == 2
    assert name in result.err
    assert cause in result.err
    assert texts() == ["good"]


def test_a_pipe_and_a_huge_file_are_refused_at_once():
    os.mkfifo("pipe.txt")
    os.truncate(write("huge.txt", ""), 2**30)
    result = mentals("memory", "add", "c", ".")
    assert result.status == 2
    assert "regular file" in result.err
    assert "100 MB" in result.err


def test_a_file_as_people_save_it_gives_the_same_items():
    clean = (
        '{"text": "café au lait", "time": "2024-03-25"}\n{"text": "thé", "time": "2024-04-03"}\n'
    )
    forms = [
        clean.encode(),
        clean.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        clean.replace("\n", "\r").encode("utf-16"),
        clean.replace('"text"', '"Text "').encode("cp1252"),
        clean.replace("2024-03-25", "25/03/2024").replace("2024-04-03", "03/04/2024").encode(),
        clean.replace("2024-03-25", "3/25/24").replace("2024-04-03", "4/3/24").encode(),
        clean.replace("2024-03-25", "25 March 2024").replace("2024-04-03", "3.4.2024").encode(),
    ]
    forms += [
        clean.replace("2024-03-25", "1711324800").replace('"2024-04-03"', "1712102400000").encode()
    ]
    names = [write(f"{at}.jsonl", form) for at, form in enumerate(forms)]
    lines = memory("add", "c", *names).err.splitlines()
    warnings = [line for line in lines if "warning" in line]
    assert warnings == ["mentals: warning: 3.jsonl is not UTF-8, and is read as Windows-1252"]
    items = [(entry["item"]["text"], entry["item"]["day"]) for entry in exported()[1]]
    assert items == [("café au lait", "2024-03-25"), ("thé", "2024-04-03")] * len(forms)


def test_an_ambiguous_date_is_not_guessed():
    result = memory("add", "c", write_rows("a.jsonl", {"text": "x", "time": "03/04/2024"}))
    assert "`03/04/2024`, is ambiguous" in result.err
    assert exported()[1][0]["item"] == {"text": "x", "time": "03/04/2024"}


def test_a_key_in_a_file_is_not_stored():
    key = "sk-live-1234567890"
    memory("add", "c", write("a.txt", f"the key is {key}"), env={"MENTALS_API_KEY": key})
    assert texts() == ["the key is [hidden key]"]


def test_a_file_whose_name_is_not_utf8():
    write(Path("d", os.fsdecode(b"caf\xe9.txt")), "espresso")
    memory("add", "c", "d")
    assert "1 file unchanged" in memory("add", "c", "d").err
    assert found("espresso", "source")[0].endswith("caf\\xe9.txt")


def test_eight_processes_lose_nothing(store, vectors):
    names = [[f"w{writer}f{file}" for file in range(5)] for writer in range(8)]
    paths = [[write(f"{name}.txt", f"common {name}") for name in each] for each in names]
    shared = write("shared.txt", "common to all")
    writers = [start("memory", "add", "c", shared, *each) for each in paths]
    assert [finish(writer).status for writer in writers] == [0] * 8
    expected = ["common to all", *(f"common {name}" for each in names for name in each)]
    assert sorted(found("common", k=100)) == sorted(expected)


def test_a_kill_while_embedding_leaves_the_old_file(store, vectors):
    memory("add", "c", write_rows("a.jsonl", "the old text"))
    write_rows("a.jsonl", *(f"new row{number}" for number in range(100)))
    embed, reached = vectors.embed, threading.Event()

    def stall(request):
        if len(vectors.embedded) > 50:
            reached.set()
            vectors.closing.wait()
        return embed(request)

    vectors.embed = stall
    adding = start("memory", "add", "c", "a.jsonl")
    assert reached.wait(60)
    adding.kill()
    finish(adding)
    vectors.embed = embed
    assert texts() == ["the old text"]
    memory("add", "c", "a.jsonl")
    assert len(texts()) == 100


def test_a_kill_while_writing_leaves_whole_files(store):
    names = [write_rows(f"{at}.jsonl", *(f"row {at}x{n}" for n in range(1500))) for at in range(8)]
    adding = start("memory", "add", "c", *names)
    while b"added 1.jsonl" not in (line := adding.stderr.readline()):
        assert line
    threading.Event().wait(0.06)
    adding.kill()
    assert finish(adding).status == -signal.SIGKILL
    files = memory("list", "c", "--json").json
    assert {file["items"] for file in files} == {1500}
    assert memory("list", "--json").json[0]["items"] == len(texts()) == 1500 * len(files)


@given(st.lists(st.sampled_from(["# H", "## é", "```", "", "word " * 90, "中文" * 500, " "])))
def test_passages_lose_no_text(lines):
    text = "\n".join(lines)
    for cut in (split_text, split_markdown):
        pieces = [item.text for item in cut(text, "title")]
        assert "".join("".join(pieces).split()) == "".join(text.split())
        assert all(0 < len(piece) <= 800 for piece in pieces)


def test_passages_lose_no_text_between_windows():
    words = [f"w{number}" for number in range(40_000)]
    assert " ".join(item.text for item in split_text(" ".join(words), "")).split() == words


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just([])
KEYS = st.sampled_from(["text", "id", "time", "author", "source", "question", "answer"])


@given(st.lists(st.dictionaries(KEYS, VALUES).map(json.dumps) | st.text(), max_size=3))
def test_json_lines_give_items_or_name_the_line(lines):
    try:
        runs = parse_json_lines("\n".join(lines), str, lambda _: None)
    except ValueError as error:
        assert str(error).startswith("line ")
    else:
        assert all(item.text.strip() and item.terms() is not None for run in runs for item in run)
