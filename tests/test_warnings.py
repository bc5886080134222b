"""Nothing is dropped silently: each loss is a warning on stderr, in `--json` and in the API."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, code, installed, mentals, users_config, write
from programs import needs
from scripted import bash, call, done, python, refusal

import mentals as package

HELPED = "# root\n## use: helper\nLead."
FAILING_HELPER = HELPED + code("helper", "echo 'no such table' >&2; exit 3")
REVIEW = "# root\nReview this:\n{{diff}}"
TOY_SERVER = f"""[mcp.toy]
command = {json.dumps(sys.executable)}
args = [{json.dumps(str(ROOT / "tests/mcp_server.py"))}, "toy"]
"""


def closing_line(result):
    return result.err.splitlines()[-1]


def test_a_clean_run_has_no_warnings(run):
    result = run("# root\nGreet.", done(), args=["--json"])
    assert result.json["warnings"] == []
    assert "warning" not in result.err


def test_a_helper_that_fails_is_a_warning_though_root_returns(run):
    result = run(FAILING_HELPER, call("helper"), done(), args=["--json"])
    assert result.json["status"] == "ok"
    assert result.json["warnings"] == [
        "`helper` failed, and `root` went on: no such table [exit status 3]"
    ]
    assert "· 1 warning ·" in closing_line(result)


def test_quiet_hides_no_warning(run):
    assert "`helper` failed" in run(FAILING_HELPER, call("helper"), done(), args=["-q"]).err


def test_quiet_never_hides_that_text_is_not_sent(run):
    result = run("# root\nGreet.\n# extra\nBe brief.", done(), args=["-q", "--json"])
    assert result.err.count("nothing reaches `extra`") == 1
    (warning,) = result.json["warnings"]
    assert warning.startswith("a.gen:3:3: nothing reaches `extra`")


def test_a_verifier_that_can_never_reject_is_a_warning(run):
    source = "# root\n## verify: critic\nGreet.\n# critic\nJudge it."
    (warning,) = run(source, done(), done(), args=["--json"]).json["warnings"]
    assert "accepts every answer" in warning


def test_an_attachment_in_windows_1252_is_told_to_the_model_and_the_user(run, endpoint):
    write("note.txt", "Grüße".encode("cp1252"))
    result = run("# root\nRead it.", done(), args=["--json", "--attach", "note.txt"])
    assert result.json["warnings"] == ["the attachment note.txt: not UTF-8: read as Windows-1252"]
    assert "Grüße\n\n[not UTF-8: read as Windows-1252]" in endpoint.text()


def test_a_memory_from_windows_1252_is_recalled_with_the_remark(run_here, endpoint):
    mentals("memory", "add", "c", write("note.txt", "Grüße from Ann".encode("cp1252")))
    run_here("# root\n## memory: c\nWho is Ann?", done())
    assert "note.txt) [not UTF-8: read as Windows-1252]" in endpoint.told()


def test_a_checkouts_choice_is_named_on_stderr(endpoint):
    write("config.toml", f'[llm]\nmodel = "m"\nendpoint = "{endpoint.url}"')
    endpoint.script.append(done())
    first_line = mentals(write("a.gen", "# root\nGreet.")).err.splitlines()[0]
    assert "config.toml" in first_line
    assert endpoint.url in first_line


def test_confirm_names_a_checkouts_interpreter(run):
    write("config.toml", f"[python]\ninterpreter = {json.dumps(sys.executable)}")
    result = run(code("root", "print(1)", language="python"), args=["--confirm", "--json"])
    assert f"[run by] {sys.executable} (from config.toml)" in result.json["question"]


def test_the_api_gives_the_warnings(run_here):
    (warning,) = run_here(FAILING_HELPER, call("helper"), done()).warnings
    assert "`helper` failed" in warning


def test_an_unknown_outcome_is_a_warning(run):
    killed = run(agent_using("execute_bash_command"), bash("kill -9 $PPID"), done())
    assert killed.status == -9
    result = mentals("resume", "last", "--json").json
    assert result["status"] == "ok"
    assert result["warnings"] == [
        "execute_bash_command was under way, and is not repeated: outcome unknown"
    ]


def test_warnings_outlast_a_resume_and_come_once(stage):
    stage(FAILING_HELPER + "\n{{input}}", call("helper"), refusal(401), done())
    first = installed("a.gen", "--json", "-", piped=b"Gr\xfc\xdfe").json["warnings"]
    assert len(first) == 2
    assert mentals("resume", "last", "--json").json["warnings"] == first
    assert sorted(mentals("replay", "last", "--json").json["warnings"]) == sorted(first)


def test_data_left_on_stdin_is_a_warning(run):
    (warning,) = run("# root\nGreet.", done(), args=["--json"], piped="a diff").json["warnings"]
    assert "stdin was left unread" in warning


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        (agent_using("execute_bash_command"), bash("seq 2000")),
        (agent_using("execute_python_script"), python("print('x' * 2000)")),
        (HELPED + code("helper", "seq 2000"), call("helper")),
        (HELPED + code("helper", "echo [$(seq -s, 2000)]", "output: [int]"), call("helper")),
    ],
    ids=["bash", "kernel", "code", "typed code"],
)
def test_a_result_that_is_cut_is_told_to_the_model_and_the_user(run, endpoint, source, reply):
    result = run(source, reply, done(), args=["--json"], env={"MENTALS_TOOL_OUTPUT": "500"})
    assert "characters cut" in endpoint.told()
    (warning,) = result.json["warnings"]
    assert "did not read all of it" in warning
    assert "part of a result is unread" in closing_line(result)


@pytest.mark.parametrize(
    ("source", "replies"),
    [
        (code("root", r"printf 'Gr\374\337e'"), []),
        (REVIEW + code("diff", r"printf 'Gr\374\337e'"), [done()]),
        (agent_using("execute_bash_command"), [bash(r"printf 'Gr\374\337e'"), done()]),
    ],
    ids=["root", "insertion", "command"],
)
def test_output_that_is_not_utf_8_is_a_warning(run, source, replies):
    (warning,) = run(source, *replies, args=["--json"]).json["warnings"]
    assert "bytes that are not UTF-8" in warning


def test_a_real_replacement_character_is_no_warning(run):
    result = run(code("root", "echo 'a\ufffdb'"), args=["--json"]).json
    assert result["output"] == "a\ufffdb"
    assert result["warnings"] == []


def test_an_insertion_with_nothing_but_an_error_fails(run, endpoint):
    result = run(REVIEW + code("diff", "cat missing.diff | head"))
    assert result.status == 1
    assert "missing.diff: No such file" in result.err
    assert endpoint.requests == []


def test_an_insertion_that_is_only_empty_goes_on(run):
    assert run(REVIEW + code("diff", "true"), done()).status == 0


def test_an_error_beside_the_output_of_an_insertion_is_a_warning(run, endpoint):
    write("one.diff", "+ a line")
    result = run(REVIEW + code("diff", "cat one.diff missing.diff | head"), done(), args=["-q"])
    assert "+ a line" in endpoint.told()
    assert "missing.diff: No such file" in result.err


def test_a_verifier_that_prints_nothing_but_an_error_is_a_warning(run):
    source = "# root\n## verify: tests\nMend it." + code("tests", "pytset -q | tail -5")
    (warning,) = run(source, done(), args=["--json"]).json["warnings"]
    assert "pytset: command not found" in warning


def test_a_file_that_a_command_showed_only_in_part_is_not_overwritten(run_here, endpoint):
    write("long.txt", "a line\n" * 1000)
    replies = bash("cat ./long.txt"), call("write_file", file_path="long.txt", content="short")
    source = agent_using("execute_bash_command", "write_file")
    run_here(source, *replies, done(), tool_output=500)
    assert "Use edit_file" in endpoint.told()
    assert Path("long.txt").read_text() == "a line\n" * 1000


def test_called_code_with_nothing_but_an_error_tells_the_model(run, endpoint):
    run(HELPED + code("helper", "cat missing.diff | head"), call("helper"), done())
    assert "missing.diff: No such file" in endpoint.told()


def test_the_stderr_of_a_code_root_is_shown_as_text(run):
    result = run(code("root", r"echo out; printf 'half way\n::error::\033[2J\n' >&2"))
    assert result.out == "out\n"
    assert "half way\n  | ::error::\\x1b[2J\n" in result.err


def test_rules_in_windows_1252_are_told_to_the_model_and_the_user(run, endpoint):
    write("rules.md", "Grüße".encode("cp1252"))
    result = run("# root\nGreet.", done(), args=["--json", "--instructions", "rules.md"])
    assert result.json["warnings"] == ["rules.md is not UTF-8, and was read as Windows-1252"]
    assert "Grüße\n\n[not UTF-8: read as Windows-1252]" in endpoint.text()


def test_an_unknown_argument_is_a_failed_result_that_names_it(use):
    write("src/a.py", "needle")
    result = use("search_files", pattern="needle", directory="src")
    assert result.startswith("Failed: search_files has no argument `directory`.")
    assert "`pattern`, `path`" in result


def test_a_function_is_not_called_without_an_argument_that_it_lacks(stage, endpoint):
    deleted = []

    def delete(table: str) -> None:
        deleted.append(table)

    stage(agent_using("delete"), call("delete", table="all", dry_run=True), done())
    package.load("a.gen", tools=[delete]).run_sync()
    assert deleted == []
    assert "no argument `dry_run`" in endpoint.told()


def test_fail_counts_whatever_else_it_is_given(run):
    assert run(agent_using("fail"), call("fail", message="a key", line=3)).status == 1


def test_an_mcp_tool_is_not_called_with_an_argument_that_it_lacks(run_here, endpoint):
    users_config(TOY_SERVER)
    run_here(agent_using("mcp:toy"), call("echo", arguments={"name": "Ann", "loud": 1}), done())
    assert "echo has no argument `loud`" in endpoint.told()


@pytest.mark.parametrize(
    ("texts", "data", "told"),
    [
        (["Found 1 row."], {"rows": [7]}, 'Found 1 row.\n{"rows": [7]}'),
        (['{\n "rows": [7]}'], {"rows": [7]}, '{\n "rows": [7]}'),
        (["seven"], {"result": "seven"}, "seven"),
        (["7", "8"], {"result": [7, 8]}, "7\n8"),
        ([], {"rows": [7]}, '{"rows": [7]}'),
    ],
)
def test_structured_content_reaches_the_model_once(run_here, endpoint, texts, data, told):
    users_config(TOY_SERVER)
    content = [{"type": "text", "text": text} for text in texts]
    reply = call("give", result={"content": content, "structuredContent": data})
    run_here(agent_using("mcp:toy"), reply, done())
    assert endpoint.told() == f"Result of give:\n{told}"


@needs("git")
def test_a_command_gets_no_editor(use, monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "sleep 60;")
    subprocess.run(["git", "init", "-q"], check=True)
    command = "git -c user.name=a -c user.email=a@example.com commit --allow-empty"
    result = use("execute_bash_command", {"tool_timeout": 20}, command=command)
    assert result.startswith("Failed: ")
    assert "using either -m or -F" in result
