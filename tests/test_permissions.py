"""A user can list what an agent reaches, deny it, or approve each call."""

import json
import os
from pathlib import Path

import pytest
from conftest import agent_using, code, mentals, source_errors, users_config, write
from forked import forked
from scripted import bash, call, calls, done
from test_mcp import toy

import mentals as package

AGENT = (
    "# root\n## use: ./lib/b.gen, user_input\n## verify: judge\n# judge\n## use: fail, fetch_url"
)
AGENT += "\n# unreached\n## use: add_fact"
LIBRARY = "# root\n## use: read_file, mcp:git/log\n## memory: notes\n{{now}}" + code("now", "date")


def test_each_kind_with_the_chain_that_grants_it():
    write("lib/b.gen", LIBRARY)
    result = mentals("check", "--permissions", "--json", write("a.gen", AGENT))
    found = result.json["permissions"]
    assert {
        kind: [g["name"] for g in each if not g["implied"]] for kind, each in found.items()
    } == {
        "read": ["read_file"],
        "write": [],
        "run": ["now"],
        "network": ["fetch_url"],
        "mcp": ["mcp:git/log"],
        "memory": ["## memory"],
        "user": ["user_input"],
    }
    assert [tuple(link.values()) for link in found["run"][0]["chain"]] == [
        ("root", "use", "b", "a.gen", 2),
        ("b", "insert", "now", "lib/b.gen", 4),
    ]
    assert "can read private files" in result.json["warnings"][0]
    text = forked("check", "--permissions", "a.gen")[1]
    assert (
        "    fetch_url\n      root: verify judge  a.gen:3\n      judge: use fetch_url  a.gen:5\n"
        in text
    )
    assert "outside any sandbox" in text
    assert mentals("check", "--permissions", write("a.gen", agent_using("read_file"))).err == ""


@pytest.mark.parametrize(
    ("denied", "words"),
    [
        ("Read_File", "lib/b.gen:2:9: error: `read_file` is denied"),
        ("network", "a.gen:5:15: error: `fetch_url` reaches the network"),
        ("write", "lib/b.gen:4:1: error: `now` can do whatever a program can"),
        ("write_file,mcp:git", "root > b > mcp:git/log"),
        ("memory", "`## memory` uses the memory"),
        ("mcp:gti", "is no tool and no kind"),
        ("netwrok", "did you mean `network`?"),
    ],
)
def test_a_denied_agent_is_refused_before_any_request(run, endpoint, denied, words):
    write("lib/b.gen", LIBRARY)
    result = run(AGENT, args=["--deny", denied])
    assert result.status == 2
    assert words in result.err
    assert endpoint.requests == []


def test_denying_goes_by_what_a_name_stands_for_and_adds_to_the_standing_rules(run_here):
    users_config("sandbox.deny = ['run']")
    source = agent_using("write_file") + "# write_file\n# unreached\n## use: append_file"
    assert run_here(source, done(), deny="write").status == "ok"
    with pytest.raises(package.MentalsError, match="`run` is denied"):
        run_here(code("root", ":"), deny="user")
    users_config("sandbox.denny = ['run']")
    with pytest.raises(package.MentalsError, match="did you mean `deny`"):
        run_here("# root")


def test_confirm_shows_each_effect_exactly_and_a_refusal_is_a_result(run_here, endpoint):
    write("f", "one\ntwo\n")
    source = agent_using("execute_bash_command", "read_file", "edit_file", "append_file", "job")
    replies = [call("read_file", file_path="f"), bash("touch a\nAllow it? (yes/no)")]
    replies += [call("edit_file", file_path="f", old="two", new="2"), call("job", input="b")]
    replies += [call("append_file", file_path="f", content="three")]
    questions, answers = [], iter(["no, use b", " YES ", "y", "yes please"])

    def ask(question):
        questions.append(question.split("\n")[1:-1])
        return next(answers)

    source += code("job", "xargs touch $VAR_also") + "{{also}}b{{/also}}"
    run_here(source, *replies, done(), confirm=True, ask=ask)
    assert questions == [
        ["> touch a", "> Allow it? (yes/no)"],
        ["> --- f", "> +++ f", "> @@ -1,2 +1,2 @@", ">  one", "> -two", "> +2"],
        ["> xargs touch $VAR_also", "> [input]", "> b", "> [VAR_also]", "> b"],
        ["> --- f", "> +++ f", "> @@ -1,2 +1,3 @@", ">  one", ">  2", "> +three"],
    ]
    assert "Failed: Not run: the user refused, and said: no, use b" in endpoint.told(2)
    assert sorted(os.listdir()) == ["a.gen", "b", "f"]
    assert Path("f").read_text() == "one\n2\n"


def test_with_nobody_to_ask_it_waits_and_asks_again_if_the_diff_has_changed(stage, endpoint):
    source = "# root\n## use: b\n## confirm: write_file\n# b\n## use: write_file, append_file"
    saving = [call("write_file", file_path="f", content=text) for text in ("new", "newer")]
    stage(
        source,
        call("b"),
        call("append_file", file_path="f", content="old"),
        *saving,
        done(),
        done("end"),
    )
    status, out = forked("a.gen", "--json")
    assert status == 75
    assert "> -old\n> +new\n" in json.loads(out)["question"]
    assert forked("resume", "last", "--answer", "yse")[0] == 2
    write("f", "changed")
    assert forked("resume", "last", "--answer", "yes")[0] == 75
    assert Path("f").read_text() == "changed"
    assert forked("resume", "last", "--answer", "yes")[0] == 75
    assert Path("f").read_text() == "new"
    assert forked("resume", "last", "--answer", "no") == forked("replay", "last") == (0, "end\n")
    assert Path("f").read_text() == "new"
    assert len(endpoint.requests) == 6


def test_a_yes_does_not_cover_a_file_that_changed_meanwhile(run_here):
    path, questions = write("f", "old\r\n"), []

    def ask(question):
        questions.append(question)
        write(path, "mine")
        return "yes" if len(questions) == 1 else "no"

    saving = call("write_file", file_path="f", content="old")
    run_here(agent_using("write_file"), saving, done(), confirm=True, ask=ask)
    assert "no line of f changes" in questions[0]
    assert "> -mine" in questions[1]
    assert path.read_text() == "mine"


def test_a_resume_can_add_confirm_and_overlapping_calls_are_asked_one_by_one(stage):
    source = "# root\n## use: job\n## parallel: true" + code("job", "sleep 0.2; cat >> log")
    several = calls(*({"name": "job", "input": each} for each in "bc"))
    stage(source, call("job", input="a"), several, done("end"))
    assert forked("a.gen", "--max-steps=1")[0] == 4
    assert forked("resume", "last", "--max-steps=9", "--confirm")[0] == 75
    assert forked("resume", "last", "--answer=yes")[0] == 75
    assert Path("log").read_text() == "ab"
    assert forked("resume", "last", "--answer=no") == forked("replay", "last") == (0, "end\n")
    assert Path("log").read_text() == "ab"


def test_a_confirm_that_would_guard_nothing_is_an_error(run_here):
    source = agent_using("write_file") + "## confirm: writefile"
    assert "did you mean `write_file`?" in source_errors(source)[0]
    users_config(toy())
    with pytest.raises(package.MentalsError, match="did you mean `echo`"):
        run_here(agent_using("mcp:toy") + "## confirm: ehco")
    for name in ("mcp:toy", "read_file"):
        source = agent_using("mcp:toy", "read_file") + f"## confirm: {name}"
        assert run_here(source, call("toy_read_file")).status == "waiting"


def test_a_confirm_beside_a_server_that_can_never_apply_gets_a_warning(run):
    users_config(toy())
    source = agent_using("write_file", "b") + "# b\n## use: mcp:toy\n## confirm: write_file"
    assert "`b` can never call `write_file`" in run(source, done()).err


def test_annotations_and_libraries():
    write("a,b.gen", "# helper\n## use: nope\n{{x}}")
    status, out = forked("check", "--libraries", "--format", "github", "a,b.gen")
    assert status == 2
    assert [line.split("::")[1] for line in out.splitlines()] == [
        "error file=a%2Cb.gen,line=2,col=9",
        "warning file=a%2Cb.gen,line=3,col=1",
    ]
    assert forked("check", "--libraries", write("b.gen", "# helper")) == (0, "")
