"""The tools and the prompts help a model through much text."""

import json
from pathlib import Path

import pytest
from conftest import agent_using, mentals, write
from hypothesis import given
from hypothesis import strategies as st
from scripted import call, calls, done, native, refusal

from mentals.tools.builtin.editing import _all_places, _replaced

READER = agent_using("read_file")
FULL = refusal(400, "too much", code="context_length_exceeded")


def read(name):
    return call("read_file", file_path=name)


def test_lines_are_numbered_on_request(use):
    write("f", "a\r\n\r\nc\r\nd")
    assert use("read_file", file_path="f", offset=2, line_numbers=True) == "2\t\n3\tc\n4\td"
    assert use("read_file", file_path="f", line_numbers="false") == "a\n\nc\nd"


def test_a_huge_line_can_be_read_in_pieces(use, monkeypatch):
    monkeypatch.setenv("MENTALS_TOOL_OUTPUT", "1000")
    line = "".join(f"{number:04}é" for number in range(500))
    write("f", f"first\n{line}\nlast")
    assert "pass offset 2 and column 1" in use("read_file", file_path="f", offset=2)
    pieces = [use("read_file", file_path="f", offset=2, column=n) for n in (1, 1001, 2001, 3001)]
    assert pieces[0].endswith("pass column 1001 to read on]")
    assert "".join(piece.partition("\n")[0] for piece in pieces[:3]) == line
    assert use("read_file", file_path="f", limit=1, column=1).startswith("first\n[the file goes on")
    assert pieces[3] == "[line 2 has no column 3001]"


def test_a_search_shows_context_and_ignores_case_on_request(use):
    write("a", "1\n2\nStraße\n4\nSTRASSE\n6\n7\n8\nstrasse")
    write("b", "1\nstrasse")
    assert use("search_files", pattern="strasse") == "a:9:strasse\nb:2:strasse"
    found = use("search_files", pattern="strasse", ignore_case=True, context=1)
    assert found.split() == [
        *("a-2-2", "a:3:Straße", "a-4-4", "a:5:STRASSE", "a-6-6", "--"),
        *("a-8-8", "a:9:strasse", "--", "b-1-1", "b:2:strasse"),
    ]


def test_an_edit_replaces_all_on_request_and_keeps_line_ends(use):
    write("f", "x = 1\r\ny = x\nx\r\n")
    assert "pass replace_all" in use("edit_file", file_path="f", old="x", new="z")
    edited = use("edit_file", file_path="f", old="x", new="a\nb", replace_all=True)
    assert edited == "edited f at line 1 and in 2 more places"
    assert Path("f").read_bytes() == b"a\r\nb = 1\r\ny = a\nb\na\r\nb\r\n"
    assert "is not in f" in use("edit_file", file_path="f", old="q", new="z", replace_all=True)


@given(
    st.lists(st.sampled_from(["a", "b", "\n", "\r\n"]), max_size=12),
    st.text("ab\n", min_size=1, max_size=3),
)
def test_replacing_all_agrees_with_pythons_own_replace(pieces, old):
    text = "".join(pieces)
    plain = text.replace("\r\n", "\n")
    edited = _replaced(text, _all_places(plain, old), old, "x\ny")
    assert edited.replace("\r\n", "\n") == plain.replace(old, "x\ny")


@pytest.mark.parametrize(
    ("text", "old", "shown"),
    [
        (
            "if a:\n\treturn b\n",
            "if a:\n    return b",
            r'Line 2 differs invisibly: the file has "\treturn b"',
        ),
        ("total = a\xa0+ b\n", "total = a + b", r"a\u00a0+ b"),
        ("one \ntwo\n", "one\ntwo", 'the file has "one "'),
        ("say(“hello”)\n", 'say("hello")', r"\u201chello"),
    ],
)
def test_an_edit_points_out_an_invisible_difference(use, text, old, shown):
    write("f", text)
    assert shown in use("edit_file", file_path="f", old=old, new="new")


def test_a_command_has_its_own_timeout_within_the_users(use, monkeypatch):
    assert "after 0.2 s" in use(
        "execute_bash_command", command="echo so far; sleep 30", timeout=0.2
    )
    monkeypatch.setenv("MENTALS_TOOL_TIMEOUT", "0.3")
    assert "after 0.3 s" in use("execute_bash_command", command="sleep 30", timeout=100)


def test_a_flow_may_pass_the_further_arguments():
    source = "# root\n## run: flow\n## use: execute_bash_command, search_files\n```python\n"
    source += 'execute_bash_command("echo Hi > f", timeout=20)\n'
    source += 'return search_files("hi", "f", ignore_case=True)\n```'
    assert mentals(write("a.gen", source)).out == "f:1:Hi\n"


def test_a_small_model_is_spared_those_arguments(run_here, endpoint):
    run_here(READER, json.dumps({"name": "finish", "answer": "ok"}), protocol="schema")
    assert b"line_numbers" not in endpoint.bodies[0]


def test_several_results_each_name_their_call(run_here, endpoint):
    write("a", "one"), write("b", "two")
    run_here(READER, calls(*({"name": "read_file", "file_path": name} for name in "ab")), done())
    assert 'read_file, call 2 of 2, with {"file_path": "b"}:\ntwo' in endpoint.told()


@pytest.mark.parametrize("protocol", ["text", "tools", "schema"])
def test_the_model_is_told_of_a_repeated_call(run_here, endpoint, protocol):
    write("a", "one")
    ask = native("read_file", file_path="a") if protocol == "tools" else read("a")
    run_here(
        READER,
        ask,
        ask,
        call("finish", answer="") if protocol == "schema" else done(),
        protocol=protocol,
    )
    words = "done this 2 times" if protocol == "schema" else "same result"
    assert words not in endpoint.told(1)
    assert words in endpoint.told(2)


@pytest.fixture
def three_reads():
    for name in "abc":
        write(name, f"{name * 3} " * 500)
    return read("a"), read("b"), read("c")


def test_a_full_context_is_summarised_in_a_step_that_a_resume_keeps(run, endpoint, three_reads):
    replies = *three_reads, FULL, "a and b hold letters.", done("ok")
    stopped = run(READER, *replies, args=["the input", "--max-steps=4", "--json"])
    assert stopped.status == 4
    assert "replaced by a summary" in stopped.json["warnings"][0]
    assert "aaa " * 500 in endpoint.told()
    assert "ccc" not in endpoint.told()
    assert mentals("resume", "last", "--max-steps=5").out == "ok\n"
    sent = endpoint.text()
    assert all(each in sent for each in ("Do the work.", "the input", "a and b hold letters."))
    assert "ccc " * 500 in sent
    assert "aaa" not in sent
    assert mentals("replay", "last").out == "ok\n"
    assert mentals("rerun", "last").out == "ok\n"


def test_a_summary_keeps_the_notes_and_stays_in_a_thread(run, endpoint, three_reads):
    source = agent_using("read_file", "memory")
    note = call("memory", keyword="k", content="kept note")
    run(source, note, *three_reads, FULL, "The gist.", done(), args=["--thread=t"])
    run(source, done(), args=["more", "--thread=t"])
    assert "The gist." in endpoint.text()
    assert endpoint.text().count("kept note") == 1


@pytest.mark.parametrize("summary", [[""], [FULL] * 3, [refusal(400)], ["long " * 2000]])
def test_without_a_usable_summary_the_old_turns_are_shortened(
    run_here, endpoint, three_reads, summary
):
    result = run_here(READER, *three_reads, FULL, *summary, done("ok"))
    assert result.output == "ok"
    assert "characters cut" in endpoint.text()
    assert "are left out" in result.warnings[0]
