"""The command reads its arguments and stdin, and keeps to its streams and exit statuses."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, agent_using, code, finish, installed, mentals, start, write
from scripted import HANG, call, done, refusal

PLAIN = "# root\nAnswer."
GATE = "# root\n## input: a diff\n## use: user_input\nReview it."
SENDER = agent_using("send_message", "user_input")
TONED = "Talks.\n{{tone}}dry{{/tone}}{{user_name}}{{/user_name}}{{model}}m{{/model}}\n" + SENDER
TONED += "{{tone}} {{user_name}} {{model}} {{extra}}"


def say(text):
    return call("send_message", message=text)


def ask(text="Name?"):
    return call("user_input", prompt=text)


def test_compat_send_message_and_the_answer_alone_reach_stdout(run):
    result = run(SENDER, say("one\n\n"), say("[b]\x1b[1m :smile:"), done("\n \n  two \n\nend  \n"))
    assert result.status == 0
    assert result.out == "one\n[b]\x1b[1m :smile:\n  two \n\nend\n"
    assert "\x1b" not in result.err


def test_an_answer_equal_to_the_last_message_is_printed_once_and_quiet_is_quiet(run):
    result = run(SENDER, say("é"), say("é"), done("é"), args=["-q"], env={"LC_ALL": "C"})
    assert result.out == "é\né\n"
    assert result.err == ""


def test_compat_debug_shows_every_step(run):
    source = "# root\n## use: helper\nGo.\n# helper\n## use: send_message\nHelp."
    replies = [call("helper", input="in"), say("hi"), done("out"), done()]
    result = run(source, *replies, args=["--debug", "--input", "x"])
    assert result.out == "hi\ndone\n"
    for words in [
        "[depth 1] root: reply 1",
        "[depth 2] helper: call send_message",
        "│ sent",
        "│ out",
    ]:
        assert words in result.err


def test_a_shebang_runs_a_file_of_any_name(stage, endpoint):
    stage("", done())
    write("bin/review", f"#!/usr/bin/env mentals\n{PLAIN}").chmod(0o755)
    ran = subprocess.run(["bin/review", "two", "-q", "words", "--", "-5"], capture_output=True)
    assert ran.returncode == 0
    assert ran.stdout == b"done\n"
    assert endpoint.told().endswith("two words -5")


@pytest.mark.parametrize(
    "args", [["run", "check"], ["--max-steps", "3", "-q", "run", "check"], ["--", "A.GEN"]]
)
def test_what_is_a_file_and_what_a_command(stage, args):
    stage("", done())
    write("check", PLAIN)
    write("A.GEN", PLAIN)
    assert installed(*args).out == "done\n"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "Usage: mentals FILE"),
        (["chekc", "a.gen"], "did you mean `check`?"),
        (["a"], "mentals a.gen"),
        (["missing.gen"], "cannot read missing.gen: No such file"),
        (["./"], "Is a directory"),
        (["-d"], "Missing argument"),
        (["a.gen", "--max", "3"], "No such option"),
        (["--jsno", "a.gen", "hello"], "--json"),
        (["a.gen", "--model"], "requires an argument"),
        (["a.gen", "--max-steps", "0"], "bad value `0` for --max-steps"),
        (["a.gen", "--timeout", "nan"], "number of seconds"),
        (["a.gen", "--protocol", "xml"], "text, tools or schema"),
        (["a.gen", "--endpoint", "localhost:80"], "a URL such as"),
        (["a.gen", "--max-cost", "1", "--user-name", "x", "--extra", "y"], "prices"),
        (["a.gen", "--var", "tone"], "NAME=VALUE"),
        (["a.gen", "--var", "toen=x"], "did you mean `tone`?"),
        (["a.gen"], "--var user_name=VALUE"),
    ],
)
def test_usage_errors_are_named(stage, args, words):
    stage(TONED)
    result = installed(*args)
    assert result.status == 2
    assert result.out == ""
    assert words in result.err


def test_variables_are_flags_but_a_built_in_option_wins(stage, endpoint):
    stage(TONED, done())
    args = ["--tone", "warm", "a.gen", "--user-name=Ann", "--model", "big", "--var", "extra=a=b"]
    result = installed(*args)
    assert endpoint.told().endswith("warm Ann m a=b")
    assert endpoint.requests[0]["model"] == "big"
    assert "unknown variable" not in result.err


def test_an_agent_has_help_of_its_own():
    result = installed(write("a.gen", TONED), "--help")
    assert result.status == 0
    for words in [
        "Talks.",
        "--tone VALUE",
        "default: dry",
        "required",
        "--var model=",
        "user_input",
    ]:
        assert words in result.out


@pytest.mark.parametrize("args", [["--help"], ["--version"], ["a.gen", "-h"], ["check", "a.gen"]])
def test_commands_that_ask_no_model_load_nothing_heavy(args):
    write("a.gen", PLAIN)
    result = installed(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert result.status == 0
    assert "click" in loaded
    assert not loaded & {"openai", "asyncio", "rich", "mentals.core", "jupyter_client", "numpy"}


def test_a_run_loads_only_what_it_uses(run):
    result = run(agent_using("execute_python_script"), done(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "openai" in loaded
    assert not loaded & {"jupyter_client", "numpy", "xllamacpp", "rich.console", "psutil"}
    optional = {"mcp", "ddgs", "html_to_markdown", "wcmatch", "pypdf", "yaml", "filetype"}
    optional |= {"opentelemetry.sdk", "mentals.imports", "mentals.journal.rerun", "genai_prices"}
    assert not loaded & {
        *optional,
        "jsonschema",
        "mentals.tools.builtin.web",
        "mentals.tools.builtin.editing",
    }


def test_json_is_one_object_however_the_run_ends(run):
    result = run(SENDER, say("hi"), done("bye"), args=["--json"]).json
    assert result.pop("usage").items() >= {"steps": 2, "input_tokens": 200, "cost": None}.items()
    assert result.pop("run")
    assert result.pop("warnings") == []
    assert result == {"status": "ok", "output": "bye", "messages": ["hi"], "error": None}
    result = run(SENDER, say("hi"), refusal(401, "who?"), args=["--json"])
    assert result.status == 3
    assert result.json["status"] == "endpoint"
    assert result.json["messages"] == ["hi"]
    assert "who?" in result.json["error"]
    for args in (["--json", "missing.gen"], ["a.gen", "--json", "--nope"]):
        result = installed(*args)
        assert result.status == 2
        assert result.json["status"] == "invalid"
        assert result.json["output"] is None


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\r"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")]
)
def test_stdin_is_the_input_as_people_save_it(run, endpoint, encoding, end):
    run(GATE, done(), piped=f"+café{end}-thé{end}".encode(encoding))
    assert endpoint.told().endswith("Input (a diff):\n+café\n-thé")


def test_a_dash_stands_for_stdin_and_bad_bytes_get_a_warning(run, endpoint):
    result = run(PLAIN, done(), args=["mind", "this", "-"], piped=b"caf\xc3\xa9\r\n\xff\n")
    assert endpoint.told().endswith("mind this\n\ncafé\r\n\ufffd")
    assert "not UTF-8" in result.err


@pytest.mark.parametrize(("args", "piped"), [([], None), ([], " \n"), (["be strict", "-"], "")])
def test_a_gate_without_input_does_not_pass(run, args, piped):
    result = run(GATE, args=args, piped=piped)
    assert result.status == 2
    assert "needs an input" in result.err


def test_an_input_past_the_limit_is_refused_without_reading_on(run):
    with open("/dev/zero", "rb") as endless:
        result = run(GATE, stdin=endless)
    assert result.status == 2
    assert "limit of 20 MB" in result.err


@pytest.fixture
def open_pipe():
    ends = os.pipe()
    yield ends
    for end in ends:
        os.close(end)


def test_an_idle_pipe_is_left_alone_and_waiting_data_gets_a_warning(run, open_pipe):
    assert "unread" not in run(PLAIN, done(), stdin=open_pipe[0]).err
    os.write(open_pipe[1], b"mine")
    assert "left unread" in run(GATE, done(), args=["words"], stdin=open_pipe[0]).err
    assert os.read(open_pipe[0], 9) == b"mine"


def test_the_timeout_covers_waiting_for_the_input(run, open_pipe):
    assert run(GATE, args=["--timeout", "0.2"], stdin=open_pipe[0]).status == 4


def test_compat_user_input_takes_one_line_of_a_pipe_for_each_question(run, endpoint, open_pipe):
    os.write(open_pipe[1], "Zoë\r\n\nthird\n".encode())
    assert run(SENDER, ask(), ask(), done(), stdin=open_pipe[0]).out == "done\n"
    assert endpoint.told(1).endswith(":\nZoë")
    assert os.read(open_pipe[0], 9) == b"third\n"


def test_with_nobody_to_ask_the_status_is_75(run, open_pipe):
    for source, options in [
        (SENDER, {}),
        (GATE, {"piped": "a\nb"}),
        (SENDER, {"stdin": open_pipe[0]}),
    ]:
        result = run(source, ask("Which city?"), **options)
        assert result.status == 75
        assert "Which city?" in result.err


def test_a_closed_stdout_is_141(stage, endpoint):
    stage(SENDER, say("one"))
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = finish(start("a.gen", "-q", stdout=write_end))
    os.close(write_end)
    assert result.status == 141
    assert result.err == ""
    assert len(endpoint.requests) == 1


def test_closed_stdin_and_stderr_do_no_harm(stage):
    stage(SENDER, say("one"), done())
    ran = subprocess.run(["bash", "-c", "mentals a.gen <&- 2>&-"], capture_output=True)
    assert ran.returncode == 0
    assert ran.stdout == b"one\ndone\n"


def test_ctrl_c_stops_a_request(stage, endpoint):
    stage(PLAIN, HANG)
    process = start("a.gen")
    assert endpoint.asked.wait(60)
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.status == 130
    assert "interrupted\n  in root (a.gen:1)" in result.err


def complete(line):
    words = line.split(" ")
    script = 'eval "$(mentals completion bash)"; compopt() { echo "$2"; }; COMP_WORDS=("$@");'
    script += 'COMP_CWORD=$(($# - 1)); _mentals_completion mentals; echo "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-c", script, "bash", *words], text=True).split()


def test_completion_in_a_real_bash():
    write("a.gen", TONED)
    assert complete("mentals ch") == ["chat", "check"]
    assert complete("mentals ./a") == ["default"]
    assert complete("mentals --max-s") == ["--max-steps"]
    assert complete("mentals a.gen --to") == ["--tone"]
    assert complete("mentals a.gen --protocol t") == ["text", "tools"]
    assert complete("mentals check --g") == ["--graph"]


def test_python_dash_m_is_the_same_command():
    version = subprocess.check_output([sys.executable, "-m", "mentals", "--version"])
    assert version == subprocess.check_output([Path(COMMAND), "--version"])


def test_a_cost_limit_without_prices_stops_only_what_asks_a_model(run):
    write("config.toml", "[limits]\nmax_cost = 1")
    assert run(code("root", "echo free")).out == "free\n"
    assert mentals("runs").status == 0
    assert run("# root").status == 2


def test_a_subcommands_switch_may_stand_before_it():
    write("a.gen", "# root")
    assert mentals("--graph", "check", "a.gen").out.startswith("flowchart")
    assert mentals("--json", "threads", "show", "none").out == ""
