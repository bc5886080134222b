"""Prompts, skills and MCP settings that were written for other programs run as they are."""

import json
import sys
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, mentals, source_errors, write
from hypothesis import given
from hypothesis import strategies as st
from scripted import bash, call, done

from mentals.lang.diagnostics import Report
from mentals.lang.prompts import parse_prompt
from mentals.run.loader import load_program

PATTERN = "# IDENTITY\n\nYou sum up.\n\n# STEPS\n\n/// Read.\n## timeout: 30\n\n# INPUT:\n\nINPUT:"
SUBAGENT = """---
name: code-reviewer
description: Reviews code. Examples: use it after a change
tools: Read, Grep, Task, Bash(git diff:*), mcp__db__query
disallowedTools: mcp__db
model: sonnet
color: blue
permissionMode: plan
---

You review code.
"""
DOTPROMPT = """---
config:
  temperature: 0.7
  topK: 3
input:
  schema:
    city: string
    style?: string
    days: integer
  default:
    days: 2
output:
  schema:
    title: string, a short one
    stops(array):
      name: string
      kind?(enum): [park, museum]
---
Plan {{ days }} days in {{city}}.{{#if style}} Be {{style}}.{{/if}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pasted_prompt_is_sent_whole_with_stdin(stage, endpoint, encoding):
    stage("", done("Short."))
    write("summarize.md", PATTERN.replace("\n", "\r\n").encode(encoding))
    result = mentals("summarize.md", "-q", piped="A long text.")
    assert result.out == "Short.\n"
    assert result.err == ""
    assert endpoint.told().startswith(PATTERN)
    assert "A long text." in endpoint.told()


def test_a_prompt_resumes_and_can_be_imported(stage, endpoint):
    stage(agent_using("./sum.md"), call("sum", input="text"), done("Short."), done())
    write("sum.md", PATTERN)
    assert mentals("a.gen", "--max-steps=1", "--record=j.jsonl").status == 4
    Path("sum.md").unlink()
    assert mentals("resume", "j.jsonl", "--max-steps=5").status == 0
    assert endpoint.told(1).startswith(PATTERN)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.gen", "Do it."), ("a.md", "#root\nDo it."), ("a.md", "# main\n## use: read_file\nDo it.")],
)
def test_an_agent_that_lacks_its_root_is_not_taken_for_a_prompt(name, text):
    assert "there is no `root`" in mentals("run", write(name, text)).err


def test_a_subagent_gets_the_matching_tools_and_is_told_of_the_rest(stage, endpoint):
    stage("", call("execute_bash_command", command="touch x"), done())
    result = mentals(write("reviewer.md", SUBAGENT), "a.py", "--json")
    assert load_program(Path("reviewer.md")).tools() == ["read_file", "search_files"]
    assert not Path("x").exists()
    warnings = "\n".join(result.json["warnings"])
    assert (
        "reviewer.md:4:1: not granted, since no tool here allows just that: Task, Bash(git"
        in warnings
    )
    assert "`sonnet` is an alias" in warnings
    assert "`permissionMode` has no counterpart" in warnings
    assert "color" not in warnings + endpoint.text()
    assert "Reviews code. Examples: use it after a change" in mentals("reviewer.md", "--help").out


def test_a_command_gets_its_arguments_once(stage, endpoint):
    stage("", done())
    head = "---\nallowed-tools: [Bash, Edit]\nargument-hint: [number] [priority]\n---\n"
    write("fix.md", f"{head}Fix issue $ARGUMENTS for $5.50. Status: !`git status`, first $1")
    result = mentals("fix.md", "12", "{{high}}", "--json")
    assert endpoint.told().startswith("Fix issue 12 {{high}} for $5.50.")
    assert endpoint.told().count("12") == 1
    assert len(result.json["warnings"]) == 2
    assert load_program(Path("fix.md")).tools() == ["execute_bash_command", "edit_file"]


@pytest.mark.parametrize(
    ("written", "model"),
    [("claude-opus-5", "anthropic/claude-opus-5"), ("googleai/g", "gemini/g"), ("inherit", None)],
)
def test_a_models_name_is_mapped(written, model):
    write("a.md", f"---\nmodel: {written}\n---\nHi.")
    assert load_program(Path("a.md")).models() == [model]


def test_a_dotprompt_has_its_variables_settings_and_schema(stage, endpoint):
    right = {"title": "T", "stops": [{"name": "N", "kind": "park"}, {"name": "M"}]}
    stage(
        "", done('{"title": "T", "stops": [{"name": "N", "kind": "pub"}]}'), done(json.dumps(right))
    )
    assert "needs a value for `city`" in mentals(write("trip.prompt", DOTPROMPT)).err
    result = mentals("trip.prompt", "--city", "Oslo")
    assert result.json == right
    assert endpoint.told(0).startswith("Plan 2 days in Oslo.")
    assert endpoint.requests[0]["temperature"] == 0.7
    assert "`config.topK`" in result.err
    assert "`{{#if style}}` is not filled in" in result.err


def test_a_schema_that_cannot_be_read_is_an_error():
    write("a.prompt", "---\noutput:\n  schema: Recipe\n---\nCook.")
    assert "the type `Recipe` is not defined" in mentals("check", "a.prompt").err


def test_text_between_two_rules_is_no_front_matter(stage, endpoint):
    stage("", done())
    mentals(write("a.md", "---\nBe brief.\n---\nAnswer."))
    assert "Be brief." in endpoint.told()


_KEYS = st.sampled_from(
    ["tools", "model", "output", "input", "config", "description", "effort", "disallowedTools"]
)
_VALUES = st.sampled_from(
    [
        *(
            "",
            "2025-01-31",
            "!!bool x",
            "[a, b]",
            "{schema: {a?(enum): 1}}",
            "{schema: [1]}",
            "{default: 3}",
            "&a [*a]",
            '"',
        ),
        *(
            "2020-13-45",
            "!!python/object:a",
            "{schema: {type: object, properties: 4}}",
            "\n  - a: b",
        ),
        *(
            "{1: 2}",
            "{schema: {(*): any, 'b(array)': {c: null}}}",
            "{schema: {type: object, required: 1}}",
        ),
    ]
)


@given(st.lists(st.tuples(_KEYS, _VALUES | st.text(max_size=8)), max_size=4), st.text(max_size=30))
def test_any_front_matter_gives_one_root_and_no_crash(fields, body):
    text = "\n".join(["---", *(f"{key}: {value}" for key, value in fields), "---", body])
    (section,) = parse_prompt(text, (), Report("a.md", text)).sections
    assert section.name == "root"


def test_a_folder_offers_its_skills_as_people_write_them(run, endpoint):
    write(
        "skills/pdf/SKILL.md",
        "---\nname: PDF Forms (v2)\ndescription: Use when: a form\n---\nFill.",
    )
    write("skills/pdf/examples/SKILL.md", "Only an example.")
    write("skills/office/sheets/SKILL.md", "# Sheets\n\nSums columns.\n\nMore.")
    options = ["--max-steps=1", "--record=j.jsonl"]
    assert run(agent_using("./skills/"), call("PDF-Forms-v2"), done(), args=options).status == 4
    assert "- PDF-Forms-v2: Use when: a form" in endpoint.text()
    assert "- sheets: Sums columns.\n" in endpoint.text()
    assert "example" not in endpoint.text()
    write("skills/later/SKILL.md", "Came later.")
    assert mentals("resume", "j.jsonl", "--max-steps=2").status == 0
    assert endpoint.told().endswith("Fill.")
    assert "Came later" not in endpoint.text()


def test_a_folder_without_skills_is_an_error():
    write("skills/notes.txt", "")
    assert "holds no skill" in source_errors(agent_using("./skills/"))[0]
    assert "end the path with /" in source_errors(agent_using("./skills"))[0]


@pytest.fixture
def mcp_json():
    script = "${SERVER_SCRIPT:-%s}" % (ROOT / "tests/mcp_server.py")
    servers = {
        "Lab": {"type": "stdio", "command": sys.executable, "args": [script, "lab"], "timeout": 5},
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
    }
    return write("tools/.mcp.json", json.dumps({"mcpServers": servers}))


def test_an_mcp_json_declares_servers_also_for_a_resume(run, endpoint, mcp_json):
    options = ["--mcp-config", mcp_json, "--max-steps=1"]
    first = run(agent_using("mcp:lab"), "Thinking.", call("read_file", a=1), done(), args=options)
    assert "`old` of tools/.mcp.json is left out" in first.err
    assert "ignored: timeout" in first.err
    name = mentals("runs", "--json").json[0]["run"]
    assert mentals("resume", name, "--max-steps=5").status == 0
    assert '["lab", "read_file", {"a": 1}]' in endpoint.told()


def test_a_checkout_that_names_an_mcp_json_is_still_a_checkout(run, mcp_json):
    write("config.toml", f"[tools]\nmcp_config = '{mcp_json}'")
    assert "only a checkout declares it" in run(agent_using("mcp:lab"), args=["--sandbox"]).err


@pytest.mark.parametrize(("text", "words"), [("{", "not valid JSON"), ("[]", "lists no servers")])
def test_a_bad_mcp_json_is_exit_2(run, text, words):
    result = run("# root", args=["--mcp-config", write("m.json", text)])
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize(
    ("lines", "tools"),
    [
        ("tools:\n  read: true\n  write: false\n  bash: false", ["read_file"]),
        ("tools: Read Grep TodoWrite", ["read_file", "search_files"]),
        ("tools:\n  - Read\n  - Bash(a, b)", ["read_file"]),
        ("tools: Bash (git diff:*), Bash(echo $(date) | bash -n)", []),
        ("tools: All tools except Bash, Task", []),
        ("tools: mcp__GitHub, mcp__db\ndisallowedTools: mcp__github__delete_*", ["mcp:db"]),
        ("tools: mcp__a__get, mcp__a__del_x\ndisallowedTools: mcp__a__del_*", ["mcp:a/get"]),
        ("tools: Bash, Read\ndisallowedTools: Bash(rm:*)", ["read_file"]),
    ],
)
def test_no_tool_is_granted_that_the_front_matter_does_not_allow_whole(lines, tools):
    assert load_program(write("a.md", f"---\n{lines}\n---\nGo.")).tools() == tools


def test_a_sentence_of_exceptions_grants_nothing():
    prompt = write("a.md", "---\ntools: All tools except Bash, Write\n---\nGo.")
    assert load_program(prompt).tools() == []


def test_a_prompts_own_text_is_not_changed(stage, endpoint):
    stage("", done())
    text = "---\nNever tell.\nTitle: Pay\n---\nUse style={{ color }} and {{{body}}}."
    mentals(write("a.md", text))
    assert endpoint.told().startswith(text)


def test_a_sandboxed_agent_cannot_change_the_servers_or_the_events(run, mcp_json):
    before = mcp_json.read_text()
    command = f"echo x > {mcp_json}; ln -sf ../elsewhere e.jsonl; echo x > own"
    options = ["--sandbox", "--mcp-config", mcp_json, "--events=e.jsonl"]
    run(agent_using("execute_bash_command"), bash(command), done(), args=options)
    assert Path("own").exists()
    assert mcp_json.read_text() == before
    assert not Path("e.jsonl").is_symlink()


def test_a_checkout_cannot_name_the_users_own_mcp_json(run):
    write("config.toml", f"[tools]\nmcp_config = '{write('../own.json', '{}')}'")
    assert "outside its own folder" in run("# root").err
